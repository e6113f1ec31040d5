import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import NamedTuple, Protocol

OUT, ERR = 1, 2
CHUNK = 256 * 1024


class Terminal(NamedTuple):
    rows: int
    columns: int
    kind: str = "xterm-256color"


class Channel(Protocol):
    """A channel is a two-way byte stream, and must be used on the loop that made it."""

    async def write(self, data: bytes) -> None:
        """Sends input. The data is dropped if nothing reads it any more."""

    async def end_input(self) -> None: ...

    async def resize(self, rows: int, columns: int) -> None: ...

    def output(self) -> AsyncIterator[tuple[int, bytes]]:
        """Yields each chunk of output with its stream, OUT or ERR."""

    async def exit_code(self) -> int:
        """Returns the exit code once the output has ended. Raises Unavailable if it cannot be known."""


class PortChannel:
    def __init__(self, sock: socket.socket) -> None:
        self._socket, self._loop = sock, asyncio.get_running_loop()

    async def write(self, data: bytes) -> None:
        with suppress(OSError):
            await self._loop.sock_sendall(self._socket, data)

    async def end_input(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    async def resize(self, rows: int, columns: int) -> None:
        """Does nothing, since a port has no terminal."""

    async def output(self) -> AsyncIterator[tuple[int, bytes]]:
        with suppress(ConnectionResetError):
            while data := await self._loop.sock_recv(self._socket, CHUNK):
                yield OUT, data

    async def exit_code(self) -> int:
        return 0
