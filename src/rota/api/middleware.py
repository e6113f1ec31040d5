"""Authenticates every request, limits its size, and hands it to the console, the proxy or the routes."""

import hmac
from collections.abc import Awaitable, Callable, Set
from functools import partial
from urllib.parse import unquote

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rota.api.console import downloads, pages
from rota.api.errors import error_response
from rota.api.proxy import tickets
from rota.api.proxy.auth import PREFIXES, ProxyAuth
from rota.api.reauthorize import while_permitted
from rota.control.context import Context
from rota.control.events import ANYTHING
from rota.control.identity import tokens
from rota.control.identity.permissions import Caller, hash_of
from rota.errors import InvalidInput, RotaError, TooLarge, Unauthorized
from rota.snapshot.listing import MAX_TREE_UPLOAD_BYTES
from rota.snapshot.tree import MAX_UPLOAD_BYTES
from rota.text import format_bytes
from rota.wire import MAX_JSON_BYTES

ESCAPED_SLASH = "\0"
"""This character stands for %2F, which may be part of a name, until the route is found."""
_UPLOAD_LIMITS = {"/api/v1/code": MAX_UPLOAD_BYTES, "/api/v1/trees": MAX_TREE_UPLOAD_BYTES}
_CHECKS_PATH = "/api/v1/checks"
"""An editor posts to this path as the user types, which changes nothing."""
_MAX_PUBLIC_BYTES = 64 * 1024
SUBPROTOCOL = "rota"
_TOKEN_AS_PROTOCOL = "rota.token."
"""A page cannot set a WebSocket's headers, so it sends its token as a subprotocol."""


class AuthMiddleware:
    def __init__(
        self, app: ASGIApp, context: Context, token: str, public: Set[tuple[str, str]], *, is_private: bool
    ) -> None:
        """`public` holds the methods and paths that need no token. `is_private` means loopback only."""
        self._app, self._context = app, context
        self._owners_credential = hash_of(token)
        self._proxy = ProxyAuth(context, self._identify)
        self._public, self._is_private = public, is_private

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        label = tickets.label_in(self._context, headers.get("host", ""))
        try:
            if label:
                await self._serve_port_host(label, scope, receive, send)
            else:
                await self._serve(headers, scope, receive, send)
        except RotaError as error:
            refusal = PlainTextResponse(f"rota: {error}\n", error.status) if label else error_response(error)
            await refusal(scope, receive, send)

    async def _identify(self, credential: str, address: str) -> Caller:
        if hmac.compare_digest(credential, self._owners_credential):
            owner = self._context.options.owner
            return Caller(owner, address, is_admin=True, is_owner=True, credential=credential)
        return await run_in_threadpool(tokens.identify, self._context, credential, address)

    async def _serve_port_host(self, label: str, scope: Scope, receive: Receive, send: Send) -> None:
        if isinstance(ticket := self._proxy.ticket_of(HTTPConnection(scope), label), Response):
            await ticket(scope, receive, send)
        else:
            serve = partial(self._proxy.serve_host, ticket, scope, receive)
            await self._while_permitted(ticket.credential, scope, send, serve)

    async def _serve(self, headers: Headers, scope: Scope, receive: Receive, send: Send) -> None:
        self._refuse_other_sites(headers)
        if pages.covers(scope):
            await pages.serve(scope, receive, send)
            return
        credential, scope = downloads.resolve(self._context, scope)
        path, address = _path_of(scope), (scope.get("client") or [""])[0]
        is_public = (scope.get("method"), path) in self._public
        credential = credential or ("" if is_public else _credential_in(headers, scope))
        if scope["raw_path"].startswith(PREFIXES):
            serve = partial(self._proxy.serve_path, credential, scope, receive)
            await self._while_permitted(credential, scope, send, serve)
            return
        limit = _MAX_PUBLIC_BYTES if is_public else _UPLOAD_LIMITS.get(path, MAX_JSON_BYTES)
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            _check_size(received, limit)
            return message

        caller = Caller("", address) if is_public else await self._identify(credential, address)
        if b"%00" in scope["raw_path"] + scope["query_string"]:
            raise InvalidInput("the address holds a NUL character, which no name has")
        if scope["type"] == "websocket" and scope["query_string"]:
            raise InvalidInput("a WebSocket takes no query parameters; say it in the first message")
        _check_size(int(headers.get("content-length", 0)), limit)
        scope = {**scope, "path": path, "user": caller}
        route = partial(self._app, scope, receive_within_limit)
        if scope["type"] == "websocket":
            await self._while_permitted(credential, scope, send, route)
        else:
            await route(send)
        if credential and scope.get("method", "GET") != "GET" and path != _CHECKS_PATH:
            self._context.changes.publish([ANYTHING])

    def _refuse_other_sites(self, headers: Headers) -> None:
        """Refuses cross-site requests. This is a second defence, since no cookie authenticates a request."""
        # A page can point a name of its own at 127.0.0.1, but it cannot hide the name or its origin.
        host, origin = headers.get("host", ""), headers.get("origin")
        is_rebound = self._is_private and host.partition(":")[0] not in tickets.LOOPBACK_NAMES
        is_own = origin is None or origin.partition("://")[2] == host
        if is_rebound or not is_own:
            raise Unauthorized(
                "this server does not answer other sites' pages, or names that are not its own"
            )

    async def _while_permitted(
        self, credential: str, scope: Scope, send: Send, serve: Callable[[Send], Awaitable[None]]
    ) -> None:
        await while_permitted(partial(self._identify, credential, ""), scope, send, serve)


def _credential_in(headers: Headers, scope: Scope) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    for protocol in [each for each in scope.get("subprotocols", ()) if each.startswith(_TOKEN_AS_PROTOCOL)]:
        scheme, token = "bearer", protocol.removeprefix(_TOKEN_AS_PROTOCOL)
        scope["subprotocols"].remove(protocol)
    if scheme.lower() != "bearer" or not (token := token.strip()):
        raise Unauthorized(
            "no token was sent; sign in with `rota login`, or send `Authorization: Bearer TOKEN`"
        )
    return hash_of(token)


def _path_of(scope: Scope) -> str:
    return unquote(scope["raw_path"].replace(b"%2F", b"%00").replace(b"%2f", b"%00"))


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"the request is larger than the limit of {format_bytes(limit)}; send less at once")
