"""Keeps NVFlare's connections open while the tunnel is down. The launcher loads this from text.

NVFlare loses what is in flight when a connection breaks, and then waits minutes for it. So each side
connects to its own launcher, and the launchers number the chunks they relay and resend unconfirmed ones.
NVFlare's own flow control limits how many there are.
"""

import asyncio
import itertools
import math
import secrets
import socket
import struct
import threading
import time
from asyncio import StreamReader, StreamWriter
from collections.abc import Callable, Coroutine
from contextlib import closing, suppress

_HEADER = struct.Struct("!BQI")
"""A header has the kind, the chunk's number or the count received, and the length. An empty chunk is last."""
_DATA, _CONFIRMATION, _RESET = range(3)
_GREETING = struct.Struct("!8sQ?H")
"""A greeting has the client's run, the connection's number, whether it was answered, and a name's length."""
_CHUNK = 1 << 20
_RETRY_SECONDS = 1.0


class _Connection:
    """One end of an NVFlare connection. It outlives the tunnel connections, or links, that carry it."""

    def __init__(self, reader: StreamReader, writer: StreamWriter) -> None:
        self.was_answered = False
        # The tunnel accepts a link while the other site is down, so only an answer shows that it is up.
        self.up_since = math.inf
        self._local = writer
        self._link: StreamWriter | None = None
        self._unconfirmed: dict[int, bytes] = {}
        self._received = 0
        self._peer_has_ended = self._is_reset = False
        self._reading = asyncio.create_task(self._read(reader))

    @property
    def is_over(self) -> bool:
        return self._is_reset or (self._peer_has_ended and self._reading.done() and not self._unconfirmed)

    def reset(self) -> None:
        """Ends a connection whose other end is gone for good."""
        self._is_reset = True
        self._local.close()

    async def use(self, reader: StreamReader, writer: StreamWriter, until: Callable[[], bool]) -> None:
        if self._link:
            self._link.transport.abort()
        self._link = writer
        self._send(_CONFIRMATION, self._received)
        for number, chunk in self._unconfirmed.items():
            self._send(_DATA, number, chunk)
        while not until():
            kind, number, length = _HEADER.unpack(await reader.readexactly(_HEADER.size))
            if kind == _RESET or length > _CHUNK:
                self.reset()
                return
            chunk, self.was_answered = await reader.readexactly(length), True
            self.up_since = min(self.up_since, time.monotonic())
            if kind == _CONFIRMATION:
                for each in list(itertools.takewhile(number.__gt__, self._unconfirmed)):
                    del self._unconfirmed[each]
            elif number == self._received:
                self._received += 1
                self._send(_CONFIRMATION, self._received)
                await self._deliver(chunk)

    async def _read(self, reader: StreamReader) -> None:
        for number in itertools.count():
            try:
                chunk = await reader.read(_CHUNK)
            except OSError:
                chunk = b""
            self._unconfirmed[number] = chunk
            self._send(_DATA, number, chunk)
            if not chunk:
                return

    def _send(self, kind: int, number: int, chunk: bytes = b"") -> None:
        if self._link and not self._link.is_closing():
            self._link.write(_HEADER.pack(kind, number, len(chunk)) + chunk)

    async def _deliver(self, chunk: bytes) -> None:
        if not chunk:
            self._peer_has_ended = True
            self._local.close()
        elif not self._local.is_closing():
            self._local.write(chunk)
            with suppress(OSError):
                await self._local.drain()


def for_the_server(host: str, port: int) -> int:
    """Accepts clients' links at `host` and `port`. Returns the loopback port for NVFlare to listen on."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        own_port: int = free.getsockname()[1]
    runs: dict[bytes, tuple[bytes, dict[int, _Connection]]] = {}
    opening = asyncio.Lock()

    def connections_of(client: bytes, run: bytes) -> dict[int, _Connection]:
        former_run, connections = runs.setdefault(client, (run, {}))
        if former_run != run:
            # NVFlare would go on sending some of its messages to the run that has ended.
            for each in connections.values():
                each.reset()
            runs[client] = run, {}
        return runs[client][1]

    async def handle(reader: StreamReader, writer: StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError):
            run, number, was_answered, length = _GREETING.unpack(await reader.readexactly(_GREETING.size))
            connections = connections_of(await reader.readexactly(length), run)
            async with opening:
                if number not in connections and not was_answered:
                    connections[number] = _Connection(*await asyncio.open_connection("127.0.0.1", own_port))
            if number in connections:
                # The client hangs up, since only it can know that it needs no more confirmations.
                await connections[number].use(reader, writer, lambda: False)
            else:
                # The connection belonged to an earlier run of the server.
                writer.write(_HEADER.pack(_RESET, 0, 0))
                while await reader.read(_CHUNK):
                    pass

    _listen(handle, host, port)
    return own_port


def for_a_client(name: str, host: str, port: int) -> tuple[int, Callable[[float], bool]]:
    """Returns a port on loopback that leads to the server, whose launcher is at `host` and `port`.

    Also returns a function that says whether the tunnel has been down since a time on the monotonic clock.
    """
    run, numbers, client = secrets.token_bytes(8), itertools.count(), name.encode()
    connections: dict[int, _Connection] = {}

    async def handle(local_reader: StreamReader, local_writer: StreamWriter) -> None:
        number = next(numbers)
        connection = connections[number] = _Connection(local_reader, local_writer)
        while not connection.is_over:
            with suppress(OSError, EOFError):
                reader, writer = await asyncio.open_connection(host, port)
                with closing(writer):
                    writer.write(_GREETING.pack(run, number, connection.was_answered, len(client)) + client)
                    await connection.use(reader, writer, lambda: connection.is_over)
            if not connection.is_over:
                connection.up_since = math.inf
                await asyncio.sleep(_RETRY_SECONDS)
        del connections[number]

    def was_down_since(moment: float) -> bool:
        # Other threads call this while the loop changes the dictionary.
        return any(each.up_since >= moment for each in connections.copy().values())

    return _listen(handle, "127.0.0.1", 0), was_down_since


def _listen(
    handle: Callable[[StreamReader, StreamWriter], Coroutine[None, None, None]], host: str, port: int
) -> int:
    # The loop holds its tasks weakly, so one whose sockets have all closed would be collected.
    tasks: set[asyncio.Task[None]] = set()

    def accept(reader: StreamReader, writer: StreamWriter) -> None:
        tasks.add(task := asyncio.create_task(handle(reader, writer)))
        task.add_done_callback(tasks.discard)

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    server = asyncio.run_coroutine_threadsafe(asyncio.start_server(accept, host, port), loop).result()
    return int(server.sockets[0].getsockname()[1])
