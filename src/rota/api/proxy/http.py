import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Send

from rota.aio import race
from rota.backends.capabilities import Exec
from rota.control.context import Context
from rota.control.jobs import exec
from rota.control.jobs.exec import PortTarget
from rota.errors import Unavailable
from rota.http_connection import Headers, HttpConnection
from rota.lifecycle.model import RunKey

_HOP_BY_HOP = {
    *(b"connection", b"keep-alive", b"proxy-authorization", b"proxy-connection", b"te", b"trailer"),
    *(b"transfer-encoding", b"upgrade", b"expect"),
}
_IDLE_TIMEOUT, _MAX_IDLE = 30.0, 16
_CONNECT_TIMEOUT = 30.0
_Port = tuple[RunKey, int]


class UpstreamUnavailable(Unavailable):
    def __init__(self, target: PortTarget) -> None:
        super().__init__(
            f"nothing answers at {target.label} of job {target.job.id}; it may still be starting, "
            f"or listen elsewhere than on {target.port}: see `rota logs {target.job.id}`"
        )


class Request(NamedTuple):
    method: bytes
    path: bytes
    """The path includes the query."""
    headers: Headers
    sanitise: Callable[[Headers], Headers]
    """This function makes the response's headers safe for the origin that serves them."""

    @property
    def has_body(self) -> bool:
        headers = dict(self.headers)
        return b"transfer-encoding" in headers or headers.get(b"content-length", b"0") != b"0"


async def open_socket(context: Context, target: PortTarget) -> socket.socket:
    try:
        async with asyncio.timeout(_CONNECT_TIMEOUT):
            return await context.backends.of(target.job, Exec).connect(target.job, target.task, target.port)
    except OSError:
        raise UpstreamUnavailable(target) from None


async def note_use(context: Context, target: PortTarget) -> None:
    if exec.should_note_use(target.job):
        with suppress(Unavailable):
            await run_in_threadpool(exec.note_use, context, target.job.id)


def end_to_end(headers: Headers) -> Headers:
    """Returns the headers that a proxy passes on."""
    options = b",".join(value for name, value in headers if name == b"connection")
    listed = {each.strip() for each in options.lower().split(b",")}
    # The length frames the body, so only a transfer encoding, which overrides it, can remove it.
    dropped = _HOP_BY_HOP | listed - {b"content-length", b"host"}
    if b"transfer-encoding" in dict(headers):
        dropped.add(b"content-length")
    return [(name, value) for name, value in headers if name not in dropped]


class Upstream:
    """Forwards requests to tasks, and keeps a few idle connections to each port."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._idle: dict[_Port, dict[HttpConnection, asyncio.TimerHandle]] = {}

    async def forward(self, target: PortTarget, request: Request, receive: Receive, send: Send) -> None:
        key = target.job.key_of(target.task), target.port
        # The task may have closed an idle connection, so only a request that can be repeated gets one.
        if request.method in (b"GET", b"HEAD") and not request.has_body and key in self._idle:
            idle = self._take(key, next(reversed(self._idle[key])))
            if await self._exchange(key, idle, request, receive, send):
                return
        connection = HttpConnection(await open_socket(self._context, target))
        if not await self._exchange(key, connection, request, receive, send):
            raise UpstreamUnavailable(target)

    async def _exchange(
        self, key: _Port, connection: HttpConnection, request: Request, receive: Receive, send: Send
    ) -> bool:
        """Returns whether the task began a response."""
        has_begun = False

        async def relay_response() -> None:
            nonlocal has_begun
            status, headers = await connection.read_head()
            has_begun, headers = True, request.sanitise(end_to_end(headers))
            await send({"type": "http.response.start", "status": status, "headers": headers})
            while data := await connection.read_body():
                await send({"type": "http.response.body", "body": data, "more_body": True})
            await send({"type": "http.response.body"})

        # An HTTP/1.0 client may send no Host, which HTTP/1.1 requires.
        headers, given = end_to_end(request.headers), dict(request.headers)
        if b"host" not in given:
            headers.append((b"host", b"localhost"))
        if b"transfer-encoding" in given:
            headers.append((b"transfer-encoding", b"chunked"))
        try:
            with suppress(OSError):
                await connection.send_head(request.method, request.path, headers)
                await race(relay_response(), _relay_body(connection, request, receive))
        finally:
            self._release(key, connection)
        return has_begun

    def _release(self, key: _Port, connection: HttpConnection) -> None:
        if connection.reset() and len(idle := self._idle.setdefault(key, {})) < _MAX_IDLE:
            loop = asyncio.get_running_loop()
            idle[connection] = loop.call_later(_IDLE_TIMEOUT, lambda: self._take(key, connection).close())
        else:
            connection.close()

    def _take(self, key: _Port, connection: HttpConnection) -> HttpConnection:
        self._idle[key].pop(connection).cancel()
        if not self._idle[key]:
            del self._idle[key]
        return connection


async def _relay_body(connection: HttpConnection, request: Request, receive: Receive) -> None:
    """Sends the request's body to the task, and returns once the client has left."""
    # A task may respond and hang up before it has read the whole body.
    with suppress(OSError):
        if not (more := request.has_body):
            await connection.send_body(b"", more=False)
        while more:
            if (message := await receive())["type"] == "http.disconnect":
                return
            more = message.get("more_body", False)
            await connection.send_body(message.get("body", b""), more=more)
    while (await receive())["type"] != "http.disconnect":
        pass
