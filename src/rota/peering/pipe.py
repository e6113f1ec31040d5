"""Copies bytes both ways between two endpoints, a chunk at a time."""

import asyncio
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol, Self

from rota.peering.multiplexer import CHUNK


class Endpoint(Protocol):
    async def read(self) -> bytes | bytearray: ...

    async def write(self, data: bytes | bytearray) -> None: ...

    def finish(self) -> None: ...


class Socket:
    def __init__(self, sock: socket.socket) -> None:
        sock.setblocking(False)
        if sock.family != socket.AF_UNIX:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket, self._loop = sock, asyncio.get_running_loop()
        # A reset is the default from the start, since a killed server closes the socket too.
        self._close_with(reset=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            self._close_with(reset=False)
        self._socket.close()

    def _close_with(self, *, reset: bool) -> None:
        """Chooses how the socket closes. A reset tells the program that its data is incomplete."""
        with suppress(OSError):
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", reset, 0))

    async def read(self) -> bytes:
        try:
            # uvloop would first register the socket and poll it, even with data waiting.
            return self._socket.recv(CHUNK)
        except BlockingIOError:
            return await self._loop.sock_recv(self._socket, CHUNK)

    async def write(self, data: bytes | bytearray) -> None:
        await self._loop.sock_sendall(self._socket, data)

    def finish(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)


async def connect(host: str, port: int) -> socket.socket:
    loop = asyncio.get_running_loop()
    last_error = OSError(f"{host} has no address")
    for family, kind, _, _, address in await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM):
        sock = socket.socket(family, kind)
        sock.setblocking(False)
        try:
            await loop.sock_connect(sock, address)
        except BaseException as error:
            sock.close()
            if not isinstance(error, OSError):
                raise
            last_error = error
        else:
            return sock
    raise last_error


async def accept_all(listener: socket.socket, on_socket: Callable[[socket.socket, str], object]) -> None:
    listener.setblocking(False)
    with listener:
        while True:
            try:
                sock, address = await asyncio.get_running_loop().sock_accept(listener)
            except OSError:
                await asyncio.sleep(0.1)  # The process is most likely out of descriptors.
            else:
                on_socket(sock, address[0])


def listen(host: str, port: int) -> socket.socket:
    return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)


async def splice(near: Endpoint, far: Endpoint, count: Callable[[int, int], None] = lambda *_: None) -> None:
    """Copies both ways until both end. `count` gets the number of bytes towards `far`, and back."""
    there = asyncio.ensure_future(_copy(near, far, lambda size: count(size, 0)))
    back = asyncio.ensure_future(_copy(far, near, lambda size: count(0, size)))
    try:
        await asyncio.gather(there, back)
    finally:
        there.cancel()
        back.cancel()
        await asyncio.gather(there, back, return_exceptions=True)


async def _copy(source: Endpoint, target: Endpoint, count: Callable[[int], None]) -> None:
    """Copies one way. A closed target ends only this direction, since what it sent must still arrive."""
    while data := await source.read():
        count(len(data))
        try:
            await target.write(data)
        except OSError:
            return
        # Reading and writing may never block, so this lets the link's other streams run.
        await asyncio.sleep(0)
    target.finish()
