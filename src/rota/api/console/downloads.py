"""Addresses that stand for one download, so that the browser itself can save a file of any size."""

import re
import time

from starlette.types import Scope

from rota.control.access import Caller
from rota.control.engine import Engine
from rota.errors import InvalidInput, Unauthorized

_PREFIX = "/api/v1/downloads/"
_LIFE = 60
_LABEL = "download"
# Never a task's port: its page would be shown at the console's own origin.
_DOWNLOAD = re.compile(r"/api/v1/jobs/[a-z0-9]+/(sites/[a-z0-9-]+/)?(log|(file|archive)/[a-z]+)(\?[!-~]*)?")


def address_for(engine: Engine, caller: Caller, target: str) -> str:
    if not _DOWNLOAD.fullmatch(target):
        raise InvalidInput("path: expected the address of a job's log, file or archive, with the job's id")
    return _PREFIX + engine.stores.vault.wrap([caller.credential, target, time.time() + _LIFE], _LABEL)


def unsealed(engine: Engine, scope: Scope) -> tuple[str, Scope]:
    """The credential and the request that such an address stands for. Any other request stays as it is."""
    if scope.get("method") != "GET" or not scope["path"].startswith(_PREFIX):
        return "", scope
    sealed = scope["path"].removeprefix(_PREFIX)
    credential, target, expires_at = engine.stores.vault.unwrap(sealed, _LABEL) or ("", "", 0)
    if expires_at < time.time():
        raise Unauthorized("this download has expired; begin it again")
    path, _, query = target.encode().partition(b"?")
    return credential, {**scope, "raw_path": path, "query_string": query}
