"""A visit to a running task: a command beside it, or a connection to one of its ports."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import NamedTuple, Protocol

OUT, ERR = 1, 2
PIECE = 256 * 1024


class Terminal(NamedTuple):
    rows: int
    columns: int
    kind: str = "xterm-256color"


class Channel(Protocol):
    """Use it on the loop that made it."""

    async def write(self, data: bytes) -> None:
        """What nothing reads any more is dropped."""

    async def end_input(self) -> None: ...

    async def resize(self, rows: int, columns: int) -> None: ...

    def output(self) -> AsyncIterator[tuple[int, bytes]]:
        """OUT or ERR, with each piece."""

    async def exit_code(self) -> int:
        """Once the output has ended. Unavailable if that cannot be known."""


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
        """It has no terminal."""

    async def output(self) -> AsyncIterator[tuple[int, bytes]]:
        with suppress(ConnectionResetError):
            while data := await self._loop.sock_recv(self._socket, PIECE):
                yield OUT, data

    async def exit_code(self) -> int:
        return 0
