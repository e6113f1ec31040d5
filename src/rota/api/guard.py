"""Stands before every route: who is asking, and how much they may send."""

import hmac
from collections.abc import Collection
from urllib.parse import unquote

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rota.api.errors import error_response
from rota.control.access import Caller, identify
from rota.control.engine import Engine
from rota.errors import InvalidInput, RotaError, TooLarge, Unauthorized
from rota.snapshot.tree import MAX_UPLOAD_BYTES
from rota.text import format_bytes
from rota.wire import MAX_JSON_BYTES

ESCAPED_SLASH = "\0"
"""Stands for %2F, which may be part of a name, until the route is found."""
_UPLOAD_PATH = "/api/v1/code"
_MAX_PUBLIC_BYTES = 64 * 1024
_LOOPBACK_NAMES = ("127.0.0.1", "localhost")


class Guard:
    def __init__(
        self,
        app: ASGIApp,
        engine: Engine,
        token: str,
        public: Collection[tuple[str, str]],
        *,
        is_private: bool,
    ) -> None:
        """`public` holds methods and paths. `is_private` says that it listens on loopback only."""
        self._app, self._engine, self._token = app, engine, token.encode()
        self._public, self._is_private = public, is_private

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, address = _path_of(scope), (scope.get("client") or [""])[0]
        is_public = (scope["method"], path) in self._public
        limit = (
            _MAX_PUBLIC_BYTES if is_public else MAX_UPLOAD_BYTES if path == _UPLOAD_PATH else MAX_JSON_BYTES
        )
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            _check_size(received, limit)
            return message

        try:
            headers = Headers(scope=scope)
            self._refuse_pages(headers)
            caller = Caller("", address) if is_public else await self._authenticate(headers, address)
            if b"%00" in scope["raw_path"] + scope["query_string"]:
                raise InvalidInput("the address holds a NUL character, which no name has")
            _check_size(int(headers.get("content-length", 0)), limit)
        except RotaError as error:
            await error_response(error)(scope, receive, send)
        else:
            await self._app({**scope, "path": path, "user": caller}, receive_within_limit, send)

    def _refuse_pages(self, headers: Headers) -> None:
        # A page can point a name of its own at 127.0.0.1, but it cannot hide the name or its origin.
        is_rebound = self._is_private and headers.get("host", "").partition(":")[0] not in _LOOPBACK_NAMES
        if is_rebound or "origin" in headers:
            raise Unauthorized("this server does not answer web pages, or names that it does not listen at")

    async def _authenticate(self, headers: Headers, address: str) -> Caller:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not (token := token.strip()):
            raise Unauthorized(
                "no token was sent; sign in with `rota login`, or send `Authorization: Bearer TOKEN`"
            )
        if hmac.compare_digest(token.encode(), self._token):
            return Caller(self._engine.options.owner, address, is_admin=True, is_owner=True)
        return await run_in_threadpool(self._look_up, token, address)

    def _look_up(self, token: str, address: str) -> Caller:
        with self._engine.stores.database.read() as connection:
            return identify(connection, token, self._engine.options.owner, address)


def _path_of(scope: Scope) -> str:
    return unquote(scope["raw_path"].replace(b"%2F", b"%00").replace(b"%2f", b"%00"))


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"the request is larger than the limit of {format_bytes(limit)}; send less at once")
