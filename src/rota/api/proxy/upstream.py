"""Passes a request on to a task's port and the answer back, a piece at a time."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Send

from rota.api.racing import until_one_ends
from rota.backends.visits import PIECE
from rota.control import entering
from rota.control.engine import Engine
from rota.control.entering import Place
from rota.errors import Unavailable
from rota.lifecycle.model import RunKey

Headers = list[tuple[bytes, bytes]]

_OF_ONE_HOP = {
    *(b"connection", b"keep-alive", b"proxy-authorization", b"proxy-connection", b"te", b"trailer"),
    *(b"transfer-encoding", b"upgrade", b"expect"),
}
_KEPT_FOR, _MOST_KEPT = 30.0, 16
_TIME_TO_CONNECT = 30.0
_MAX_HEAD_BYTES = 256 * 1024


class Silent(Unavailable):
    def __init__(self, place: Place) -> None:
        super().__init__(
            f"nothing answers at {place.label} of job {place.job.id}; it may still be starting, "
            f"or listen elsewhere than on {place.port}: see `rota logs {place.job.id}`"
        )


async def reach(engine: Engine, place: Place) -> socket.socket:
    try:
        async with asyncio.timeout(_TIME_TO_CONNECT):
            return await engine.backend.connect(place.job, place.task, place.port)
    except OSError:
        raise Silent(place) from None


async def note_use(engine: Engine, place: Place) -> None:
    if entering.is_use_news(place.job):
        with suppress(Unavailable):
            await run_in_threadpool(entering.note_use, engine, place.job.id)


def end_to_end(headers: Headers) -> Headers:
    listed = {
        each.strip() for name, value in headers if name == b"connection" for each in value.lower().split(b",")
    }
    # The length frames the body, so no header can have it left out.
    dropped = _OF_ONE_HOP | listed - {b"content-length", b"host"}
    return [(name, value) for name, value in headers if name not in dropped]


class _Answer:
    def __init__(self) -> None:
        self.status, self.received = 0, 0
        self.headers: Headers = []
        self.pieces: list[bytes] = []
        self.is_whole = self.keeps_alive = self.is_begun = False
        self._parser = HttpResponseParser(self)

    @property
    def has_a_length(self) -> bool:
        return any(name in (b"content-length", b"transfer-encoding") for name, _ in self.headers)

    def feed(self, data: bytes) -> None:
        self.received += len(data)
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            raise ConnectionError from None
        if not self.status and self.received > _MAX_HEAD_BYTES:
            raise ConnectionError

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:
            self.headers.append((name.lower(), value))

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) < 200:
            self.headers = []
        elif not self.status:
            self.status, self.keeps_alive = status, self._parser.should_keep_alive()

    def on_body(self, data: bytes) -> None:
        if not self.is_whole:
            self.pieces.append(data)

    def on_message_complete(self) -> None:
        self.is_whole = bool(self.status)


class Upstream:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._idle: dict[tuple[RunKey, int], dict[socket.socket, asyncio.TimerHandle]] = {}

    async def exchange(
        self,
        place: Place,
        line: bytes,
        headers: Headers,
        receive: Receive,
        send: Send,
        amend: Callable[[Headers], Headers],
    ) -> None:
        """`line` is the method and the target. `amend` makes the answer's headers safe."""
        names = dict(headers)
        is_chunked = b"transfer-encoding" in names
        has_body = is_chunked or names.get(b"content-length", b"0") != b"0"
        fields = [*end_to_end(headers), *[(b"transfer-encoding", b"chunked")] * is_chunked]
        head = b"%s HTTP/1.1\r\n%s\r\n" % (line, b"".join(b"%s: %s\r\n" % each for each in fields))
        key = place.job.key_of(place.task), place.port
        # A connection that was kept may have been closed just now, and a body cannot be sent twice.
        kept = None if has_body or not line.startswith((b"GET ", b"HEAD ")) else self._take(key)
        while True:
            sock, answer, is_sent = kept or await reach(self._engine, place), _Answer(), asyncio.Event()
            try:
                with suppress(OSError):
                    await until_one_ends(
                        _read_answer(sock, answer, send, amend, is_head=line.startswith(b"HEAD ")),
                        _write_request(
                            sock, head, receive, is_sent, is_chunked=is_chunked, has_body=has_body
                        ),
                    )
            finally:
                if answer.is_whole and answer.keeps_alive and is_sent.is_set():
                    self._keep(key, sock)
                else:
                    sock.close()
            if answer.is_begun:
                return
            if answer.received or kept is None:
                raise Silent(place)
            kept = None

    def _take(self, key: tuple[RunKey, int]) -> socket.socket | None:
        if not (idle := self._idle.get(key)):
            return None
        sock = next(reversed(idle))
        self._forget(key, sock).cancel()
        return sock

    def _keep(self, key: tuple[RunKey, int], sock: socket.socket) -> None:
        def close() -> None:
            self._forget(key, sock)
            sock.close()

        if len(idle := self._idle.setdefault(key, {})) < _MOST_KEPT:
            idle[sock] = asyncio.get_running_loop().call_later(_KEPT_FOR, close)
        else:
            sock.close()

    def _forget(self, key: tuple[RunKey, int], sock: socket.socket) -> asyncio.TimerHandle:
        timer = self._idle[key].pop(sock)
        if not self._idle[key]:
            del self._idle[key]
        return timer


async def _write_request(
    sock: socket.socket,
    head: bytes,
    receive: Receive,
    is_sent: asyncio.Event,
    *,
    is_chunked: bool,
    has_body: bool,
) -> None:
    """It returns once the visitor has left."""
    loop = asyncio.get_running_loop()
    # A task may answer and hang up before it has read all.
    with suppress(OSError):
        await loop.sock_sendall(sock, head)
        while has_body:
            if (message := await receive())["type"] == "http.disconnect":
                return
            data, has_body = message.get("body", b""), message.get("more_body", False)
            if is_chunked:
                data = b"%x\r\n%s\r\n" % (len(data), data) * bool(data) + b"0\r\n\r\n" * (not has_body)
            await loop.sock_sendall(sock, data)
        is_sent.set()
    while (await receive())["type"] != "http.disconnect":
        pass


async def _read_answer(
    sock: socket.socket, answer: _Answer, send: Send, amend: Callable[[Headers], Headers], *, is_head: bool
) -> None:
    loop = asyncio.get_running_loop()
    while not answer.is_whole:
        if data := await loop.sock_recv(sock, PIECE):
            answer.feed(data)
        elif answer.status and not answer.has_a_length:
            answer.is_whole, answer.keeps_alive = True, False
        else:
            raise ConnectionError
        if answer.status and not answer.is_begun:
            answer.is_begun = True
            await send(
                {
                    "type": "http.response.start",
                    "status": answer.status,
                    "headers": amend(end_to_end(answer.headers)),
                }
            )
            answer.is_whole |= is_head
        if answer.is_begun:
            body, answer.pieces = b"".join(answer.pieces), []
            await send({"type": "http.response.body", "body": body, "more_body": not answer.is_whole})
        # Neither side need ever wait, and there are others to serve.
        await asyncio.sleep(0)
