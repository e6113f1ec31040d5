"""Provides the files in `startup`, which each Python of a task runs first, and keeps them on its path."""

import os
import re
import shlex
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from rota.backends.commands import Command, with_scripts_changed
from rota.spec.references.assignments import assigned_values, reads

FOLDER = os.path.join(os.path.dirname(__file__), "startup")
_FOR_BASH = "_rota_bash_env.sh"
_RUN_ARGUMENTS = 'exec "$@"'
_FOR_PODS = (
    "sitecustomize.py",
    *(f"_rota_{name}.py" for name in ("adapting", "frameworks", "launchers", "children")),
    _FOR_BASH,
)
FOR_GROUPS = (*_FOR_PODS, "_rota_gpus.py")
"""Every local task needs these files. The rest are for tasks that inherit a submitter's environment."""


@cache
def source_of(name: str) -> str:
    """Returns a file's text, for tasks that cannot read the folder."""
    return Path(FOLDER, name).read_text()


def writing_script() -> str:
    """Returns lines of shell that write a pod's files into the current folder."""
    return "".join(f"printf %s {shlex.quote(source_of(name))} >{name}\n" for name in _FOR_PODS)


def first_on(search_path: str | None, folder: str) -> str:
    others = search_path.split(os.pathsep) if search_path else []
    return os.pathsep.join([folder, *(entry for entry in others if entry != folder)])


def keeping_variables(environment: Mapping[str, str], folder: str) -> dict[str, str]:
    """With these, bash and Python put `folder` back on a PYTHONPATH that was replaced. See also task.sh."""
    own = environment.get("BASH_ENV", "")
    return {
        "ROTA_PYTHONPATH": folder,
        # Bash expands this value as if it stood in double quotes.
        "BASH_ENV": re.sub(r'[$`"\\]', r"\\\g<0>", f"{folder}/{_FOR_BASH}"),
        **({"ROTA_BASH_ENV": own} if own and not own.endswith(_FOR_BASH) else {}),
    }


def keeping_command(command: Command) -> Command:
    """Returns the command with Rota's folder in each of its assignments to PYTHONPATH, for any shell."""
    script, arguments, env = with_scripts_changed(command, _keeping)
    if any(word.endswith(".sh") for word in arguments[:2]):
        # Bash then sees the script's name, and warns if another shell would run it and lose the folder.
        before = (script or "").removesuffix(_RUN_ARGUMENTS)
        script = f"{before}: {shlex.join(arguments[:2])}; {_RUN_ARGUMENTS}"
    return Command(script, arguments, env)


def _keeping(script: str) -> str:
    # A script that reads the variable either extends it, or takes its own value for the name of a folder.
    if "PYTHONPATH=" not in script or reads(script, "PYTHONPATH"):
        return script
    pieces, done = [], 0
    for start, end in assigned_values(script, "PYTHONPATH"):
        is_empty = script[start:end] in ("", "''", '""')
        pieces += [script[done:start], '"${ROTA_PYTHONPATH-}"', "" if is_empty else ":"]
        done = start
    return "".join([*pieces, script[done:]])
