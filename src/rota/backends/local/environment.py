"""What a local task inherits from its submitter, or else from its account or the server."""

import os
import re
from collections.abc import Mapping

from rota.backends.local.accounts import Account
from rota.backends.peers import RANK_VARIABLES
from rota.spec.checks import CLIENT_VARIABLES
from rota.wire import UMASK_VARIABLE

_BASE_VARIABLES = ("PATH", "HOME", "USER", "LANG", "TMPDIR")


def umask_of(inherited: Mapping[str, str]) -> int:
    written = inherited.get(UMASK_VARIABLE, "")
    return int(written, 8) if re.fullmatch("[0-7]{3}", written) else 0o022


def base_environment(inherited: Mapping[str, str] | None, user: Account | None) -> dict[str, str]:
    if user:
        shared = {name: os.environ[name] for name in ("PATH", "LANG") if name in os.environ}
        return shared | {"HOME": user["home"], "USER": user["name"], "LOGNAME": user["name"]}
    if inherited is None:
        return {name: os.environ[name] for name in _BASE_VARIABLES if name in os.environ}
    # A job that was submitted from inside a task must not take on that task's identity.
    return {
        name: value
        for name, value in inherited.items()
        if name in CLIENT_VARIABLES or not (name.startswith("ROTA_") or name in RANK_VARIABLES)
    }
