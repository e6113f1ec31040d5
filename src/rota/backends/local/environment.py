"""Works out what a local task inherits from its submitter, or else from its account or the server."""

import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

from rota.backends.local.accounts import Account
from rota.inherited import BYTES_VARIABLE, is_launcher_variable, is_task_variable
from rota.wire import UMASK_VARIABLE

_BASE_VARIABLES = ("PATH", "HOME", "USER", "LANG", "TMPDIR")
_IS_UTF_8 = sys.getfilesystemencoding() == "utf-8"


def umask_of(inherited: Mapping[str, str]) -> int:
    written = inherited.get(UMASK_VARIABLE, "")
    return int(written, 8) if re.fullmatch("[0-7]{3}", written) else 0o022


def base_environment(inherited: Mapping[str, str] | None, user: Account | None) -> dict[str, str]:
    """The result may hold the submitter's conditions, which the supervisor takes out."""
    if user:
        shared = {name: os.environ[name] for name in ("PATH", "LANG") if name in os.environ}
        return shared | {"HOME": user["home"], "USER": user["name"], "LOGNAME": user["name"]}
    if inherited is None:
        return {name: os.environ[name] for name in _BASE_VARIABLES if name in os.environ}
    variables = {name: value for name, value in inherited.items() if _is_handed_down(name)}
    if not _IS_UTF_8:
        variables = {os.fsdecode(key.encode()): os.fsdecode(text.encode()) for key, text in variables.items()}
    for written in inherited.get(BYTES_VARIABLE, "").split():
        with suppress(ValueError):
            name, value = os.fsdecode(bytes.fromhex(written)).split("=", 1)
            if name and "\0" not in name + value and _is_handed_down(name):
                variables[name] = value
    return variables


@lru_cache(maxsize=4096)
def _is_handed_down(name: str) -> bool:
    """A job that was submitted from inside a task, or under a launcher, must not take on that identity."""
    is_an_identity = is_task_variable(name) or is_launcher_variable(name)
    return not is_an_identity and name not in (UMASK_VARIABLE, BYTES_VARIABLE)
