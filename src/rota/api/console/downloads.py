"""Makes short-lived URLs for single downloads, so that the browser itself can save a file of any size."""

import re
import time

from starlette.types import Scope

from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.errors import InvalidInput, Unauthorized

_PREFIX = "/api/v1/downloads/"
_LIFETIME = 60
_LABEL = "download"
# A task's port is never a download, since its page would be shown at the console's own origin.
_DOWNLOAD = re.compile(r"/api/v1/jobs/[a-z0-9]+/(sites/[a-z0-9-]+/)?(log|(file|archive)/[a-z]+)(\?[!-~]*)?")


def address_for(context: Context, caller: Caller, target: str) -> str:
    if not _DOWNLOAD.fullmatch(target):
        raise InvalidInput("path: expected the address of a job's log, file or archive, with the job's id")
    return _PREFIX + context.stores.vault.wrap([caller.credential, target, time.time() + _LIFETIME], _LABEL)


def resolve(context: Context, scope: Scope) -> tuple[str, Scope]:
    """Returns the credential and request that a download's URL stands for, or any other request as it is."""
    if scope.get("method") != "GET" or not scope["path"].startswith(_PREFIX):
        return "", scope
    encoded = scope["path"].removeprefix(_PREFIX)
    credential, target, expires_at = context.stores.vault.unwrap(encoded, _LABEL) or ("", "", 0)
    if expires_at < time.time():
        raise Unauthorized("this download has expired; begin it again")
    path, _, query = target.encode().partition(b"?")
    return credential, {**scope, "raw_path": path, "query_string": query}
