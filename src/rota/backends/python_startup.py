"""The modules in `startup`, which each Python of a task runs as it starts."""

import os
from functools import cache
from pathlib import Path

FOLDER = os.path.join(os.path.dirname(__file__), "startup")
FOR_GROUPS = ("sitecustomize", "_rota_frameworks", "_rota_gpus")
"""The modules that every task needs. The rest is for tasks that inherit a submitter's environment."""


@cache
def source_of(module: str) -> str:
    """For tasks that cannot read the folder."""
    return Path(FOLDER, f"{module}.py").read_text()


def first_on(search_path: str | None, folder: str) -> str:
    """Returns a PYTHONPATH that starts with `folder`."""
    others = search_path.split(os.pathsep) if search_path else []
    return os.pathsep.join([folder, *(entry for entry in others if entry != folder)])
