"""Carries many streams over one TLS connection. Each has its own window, so a stalled one blocks no other.

A frame's header is a kind, a stream's number and a length. The site that dialled uses odd stream numbers.
"""

import asyncio
import json
import struct
import time
from collections import deque
from collections.abc import Callable
from enum import IntEnum
from typing import Any, Self, cast

from rota.aio import race
from rota.errors import RotaError

MAX_MESSAGE_BYTES = 4 * 1024**2
MAX_STREAMS = 256
"""The peer may have this many streams open at once."""
IDLE_TIMEOUT = 30.0
"""A link that carries nothing for this long, not even a ping, is dead."""
CHUNK = 256 * 1024
_HEADER = struct.Struct(">BII")
_FIRST_WINDOW, _WIDE_WINDOW = 64 * 1024, 2 * 1024**2
_MAX_UNSENT = 64 * 1024**2
_SMALL_CHUNK = 16 * 1024


class _Frame(IntEnum):
    OPEN = 1
    DATA = 2
    END = 3
    RESET = 4
    CREDIT = 5
    PING = 6


class Refusal(RotaError):
    """This site refuses a peer, which gets only the reason code. The message is for the site's audit log."""

    def __init__(self, reason: str, message: str = "") -> None:
        super().__init__(message or reason.replace("_", " "))
        self.reason = reason


class Stream:
    def __init__(self, link: "MuxConnection", number: int) -> None:
        self.link, self.number = link, number
        # One growing buffer would be copied again and again, into fresh pages.
        self._chunks = deque[bytearray]()
        self._may_send = self._may_receive = _FIRST_WINDOW
        self._uncredited = 0
        self._has_ended = self._is_finished = self.is_broken = False
        self._readable, self._writable = asyncio.Event(), asyncio.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        """Ends the stream. After an error it resets it, so the peer knows that the data is incomplete."""
        if kind is None:
            self.finish()
        if self.link.streams.pop(self.number, None) and not (self._is_finished and self._has_ended):
            self.link.send(_Frame.RESET, self.number)

    def widen_window(self) -> None:
        """Lets the peer send in bulk. Call it only once the request is known to be allowed."""
        self._grant(_WIDE_WINDOW - _FIRST_WINDOW)

    async def read(self, limit: int = CHUNK) -> bytearray:
        """Returns up to `limit` bytes, or none at the end of the stream."""
        while not (self._chunks or self._has_ended):
            self._check()
            self._readable.clear()
            await self._readable.wait()
        if not self._chunks:
            return bytearray()
        if len(self._chunks[0]) <= limit:
            data = self._chunks.popleft()
        else:
            data = self._chunks[0][:limit]
            del self._chunks[0][:limit]
        # Each credit wakes the peer, so it waits until it would double what the peer may send.
        self._uncredited += len(data)
        if self._uncredited >= self._may_receive:
            self._grant(self._uncredited)
            self._uncredited = 0
        return data

    async def write(self, data: bytes | bytearray) -> None:
        rest = memoryview(data)
        while rest:
            self._check()
            if not self._may_send:
                self._writable.clear()
                await self._writable.wait()
            elif not self.link.can_write.is_set():
                await self.link.can_write.wait()
            else:
                size = min(len(rest), self._may_send, CHUNK)
                self._may_send -= size
                self.link.send(_Frame.DATA, self.number, size, rest[:size])
                rest = rest[size:]

    def finish(self) -> None:
        """Closes the sending side. The stream can still be read."""
        if not (self._is_finished or self.is_broken):
            self._is_finished = True
            self.link.send(_Frame.END, self.number)

    async def send(self, message: object) -> None:
        data = json.dumps(message, ensure_ascii=False).encode(errors="replace")
        await self.write(len(data).to_bytes(4) + data)

    async def receive(self, limit: int = MAX_MESSAGE_BYTES) -> dict[str, Any]:
        if (size := int.from_bytes(await self._exactly(4))) > limit:
            raise Refusal("too_large", f"a message of {size:,} bytes is above the limit of {limit:,}")
        try:
            message = json.loads(await self._exactly(size))
        except (ValueError, RecursionError):
            message = None
        if not isinstance(message, dict):
            raise Refusal("malformed", "a message is not a JSON object")
        return message

    async def ask(self, message: object) -> dict[str, Any]:
        await self.send(message)
        if "refused" in (answer := await self.receive()):
            raise Refusal(str(answer["refused"])[:32])
        return answer

    async def _exactly(self, size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            if not (more := await self.read(size - len(data))):
                raise ConnectionResetError("the answer was cut short")
            data += more
        return data

    def _check(self) -> None:
        if self.is_broken:
            raise ConnectionResetError("the connection was lost")

    def _grant(self, size: int) -> None:
        if size and not (self._has_ended or self.is_broken):
            self._may_receive += size
            self.link.send(_Frame.CREDIT, self.number, size)

    def feed(self, data: memoryview) -> None:
        self._may_receive -= len(data)
        if self._may_receive < 0 or self._has_ended:
            raise Refusal("malformed", "it sent more than its window allows")
        if self._chunks and len(self._chunks[-1]) < _SMALL_CHUNK:
            # Small frames are joined, or they would take many times their window in memory.
            self._chunks[-1] += data
        else:
            self._chunks.append(bytearray(data))
        self._readable.set()

    def on_control_frame(self, kind: int, size: int) -> None:
        self._may_send += size if kind == _Frame.CREDIT else 0
        self._has_ended |= kind == _Frame.END
        self.is_broken |= kind == _Frame.RESET
        self._readable.set()
        self._writable.set()


class MuxConnection(asyncio.Protocol):
    _transport: asyncio.Transport

    def __init__(self, *, has_dialled: bool) -> None:
        self.has_dialled = has_dialled
        self.streams: dict[int, Stream] = {}
        self.can_write, self.is_closed = asyncio.Event(), asyncio.Event()
        self.violation: Refusal | None = None
        self.on_stream: Callable[[Stream], object] | None = None
        self._first_stream: asyncio.Future[Stream] = asyncio.get_running_loop().create_future()
        self._next_number, self._last_theirs = 1 if has_dialled else 2, 0
        self._header = bytearray()
        self._filling: Stream | None = None
        self._unread = 0
        self._received_at = time.monotonic()

    @property
    def certificate(self) -> bytes | None:
        return cast(bytes | None, self._transport.get_extra_info("ssl_object").getpeercert(binary_form=True))

    def open(self) -> Stream:
        if self.is_closed.is_set():
            raise ConnectionResetError("the connection was lost")
        stream = self.streams[self._next_number] = Stream(self, self._next_number)
        self._next_number += 2
        self.send(_Frame.OPEN, stream.number)
        return stream

    async def first_stream(self) -> Stream:
        """Waits for the caller's first stream. Further ones are reset until `on_stream` is set."""
        await race(asyncio.shield(self._first_stream), self.is_closed.wait())
        if not self._first_stream.done():
            raise self.violation or ConnectionResetError("it hung up")
        return self._first_stream.result()

    def send(self, kind: _Frame, number: int, size: int = 0, data: memoryview | bytes = b"") -> None:
        if not (self.is_closed.is_set() or self._transport.is_closing()):
            self._transport.write(_HEADER.pack(kind, number, size) + data)
            if self._transport.get_write_buffer_size() > _MAX_UNSENT:
                self.close()

    def ping(self) -> None:
        if time.monotonic() - self._received_at > IDLE_TIMEOUT:
            self.close()
        self.send(_Frame.PING, 0)

    def close(self, *, gently: bool = False) -> None:
        if not self.is_closed.is_set():
            if hasattr(self, "_transport"):
                (self._transport.close if gently else self._transport.abort)()
            self.connection_lost(None)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self.can_write.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_closed.set()
        self.can_write.set()
        self.reset_streams()

    def reset_streams(self) -> None:
        for stream in self.streams.values():
            stream.on_control_frame(_Frame.RESET, 0)

    def pause_writing(self) -> None:
        self.can_write.clear()

    def resume_writing(self) -> None:
        self.can_write.set()

    def data_received(self, data: bytes) -> None:
        self._received_at, rest = time.monotonic(), memoryview(data)
        try:
            while rest and not self.is_closed.is_set():
                size = min(len(rest), self._unread or _HEADER.size - len(self._header))
                chunk, rest = rest[:size], rest[size:]
                if self._unread:
                    self._unread -= size
                    if self._filling:
                        self._filling.feed(chunk)
                else:
                    self._header += chunk
                    if len(self._header) == _HEADER.size:
                        self._on_frame(*_HEADER.unpack(self._header))
                        self._header.clear()
        except Refusal as violation:
            self.violation = violation
            self.close()

    def _on_frame(self, kind: int, number: int, size: int) -> None:
        if not _Frame.OPEN <= kind <= _Frame.PING:
            raise Refusal("malformed", "it does not speak Rota's peer protocol")
        if kind == _Frame.DATA:
            self._filling, self._unread = self.streams.get(number), size
        elif kind == _Frame.OPEN:
            self._on_open(number)
        elif stream := self.streams.get(number):
            stream.on_control_frame(kind, size)

    def _on_open(self, number: int) -> None:
        if number % 2 == self._next_number % 2 or number <= self._last_theirs:
            raise Refusal("malformed", "it opened a stream out of turn")
        self._last_theirs = number
        is_first = not (self.on_stream or self.has_dialled or self._first_stream.done())
        if not (is_first or self.on_stream) or sum(n % 2 == number % 2 for n in self.streams) >= MAX_STREAMS:
            self.send(_Frame.RESET, number)
            return
        stream = self.streams[number] = Stream(self, number)
        (self.on_stream or self._first_stream.set_result)(stream)
