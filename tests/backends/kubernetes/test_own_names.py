"""Rota's own files in a pod, which hold keys and variables, must never pass for a task's outputs."""

import re
from pathlib import Path

from rota.backends import kubernetes
from rota.backends.kubernetes.render.names import OWN_NAMES
from rota.backends.kubernetes.render.scripts import LAST_MEMBER


def test_every_name_that_the_scripts_use_beside_the_working_folder_is_listed():
    sources = [path for kind in ("*.py", "*.sh") for path in Path(kubernetes.__file__).parent.rglob(kind)]
    text = "".join(path.read_text() for path in sources)
    used = set(re.findall(r"(?:(?<![\w.])/rota|HOME\})/([\w.-]+)", text)) - {"gate-", "."}
    assert {"ssh", "log", "hostfile"} <= used
    assert (used | {LAST_MEMBER}) - OWN_NAMES == set()
