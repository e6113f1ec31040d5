"""Stands before every route: who is asking, and how much they may send."""

import hmac
from urllib.parse import unquote

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rota.api.errors import error_response
from rota.errors import InvalidInput, RotaError, TooLarge, Unauthorized
from rota.snapshot.tree import MAX_UPLOAD_BYTES
from rota.text import format_bytes
from rota.wire import MAX_JSON_BYTES

ESCAPED_SLASH = "\0"
"""Stands for %2F, which may be part of a name, until the route is found."""
_UPLOAD_PATH = "/api/v1/code"
_PUBLIC_PATHS = ("/openapi.json", "/healthz", "/readyz")
_LOOPBACK_NAMES = ("127.0.0.1", "localhost")


class Guard:
    def __init__(self, app: ASGIApp, token: str, owner: str, *, is_private: bool) -> None:
        """`is_private` says that it listens on loopback only."""
        self._is_private = is_private
        self._app = app
        self._authorization = f"bearer {token}".encode()
        self._owner = owner

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        limit = MAX_UPLOAD_BYTES if scope["path"] == _UPLOAD_PATH else MAX_JSON_BYTES
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            _check_size(received, limit)
            return message

        try:
            headers = Headers(scope=scope)
            self._authenticate(scope["path"], headers)
            if b"%00" in scope["raw_path"] + scope["query_string"]:
                raise InvalidInput("the address holds a NUL character, which no name has")
            _check_size(int(headers.get("content-length", 0)), limit)
        except RotaError as error:
            await error_response(error)(scope, receive, send)
        else:
            await self._app(
                {**scope, "path": _path_of(scope), "user": self._owner}, receive_within_limit, send
            )

    def _authenticate(self, path: str, headers: Headers) -> None:
        # A page can point a name of its own at 127.0.0.1, but it cannot hide the name or its origin.
        is_rebound = self._is_private and headers.get("host", "").partition(":")[0] not in _LOOPBACK_NAMES
        if is_rebound or "origin" in headers:
            raise Unauthorized("this server does not answer web pages, or names that it does not listen at")
        scheme, _, token = headers.get("authorization", "").partition(" ")
        given = f"{scheme.lower()} {token.strip()}".encode()
        if path not in _PUBLIC_PATHS and not hmac.compare_digest(given, self._authorization):
            raise Unauthorized("the token is missing or wrong; send `Authorization: Bearer $(rota token)`")


def _path_of(scope: Scope) -> str:
    return unquote(scope["raw_path"].replace(b"%2F", b"%00").replace(b"%2f", b"%00"))


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"the request is larger than the limit of {format_bytes(limit)}; send less at once")
