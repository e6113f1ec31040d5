"""The server's way into the network namespace of a confined job."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from rota.backends.local.confinement import network

_LONGEST_PAUSE = 0.25


class JobNetwork:
    def __init__(self, path: str) -> None:
        self._path = path

    async def connect(self, port: int) -> socket.socket:
        async with self._asking(network.SOCKET) as (_, made):
            made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncio.get_running_loop().sock_connect(made, ("127.0.0.1", port))
            return made.dup()

    async def accept_all(self, port: int, on_socket: Callable[[socket.socket], object]) -> None:
        """The namespace is made with the first task, and made anew if all of them restart."""
        pause = 0.01
        while True:
            with suppress(OSError):
                async with self._asking(b"%d" % port) as (line, listener):
                    try:
                        while line not in await _readable(line, listener):
                            _accept_waiting(listener, on_socket)
                    finally:
                        _accept_waiting(listener, on_socket)
            await asyncio.sleep(pause := min(pause * 1.5, _LONGEST_PAUSE))

    @asynccontextmanager
    async def _asking(self, request: bytes) -> AsyncIterator[tuple[socket.socket, socket.socket]]:
        with network.new_line() as line:
            line.setblocking(False)
            folder = os.open(os.path.dirname(self._path), os.O_RDONLY)
            try:
                line.connect(f"/proc/self/fd/{folder}/{os.path.basename(self._path)}")
            finally:
                os.close(folder)
            line.send(request)
            await _readable(line)
            if not (descriptors := socket.recv_fds(line, 16, 1)[1]):
                raise ConnectionRefusedError
            with socket.socket(fileno=descriptors[0]) as made:
                made.set_inheritable(False)
                made.setblocking(False)
                yield line, made


def _accept_waiting(listener: socket.socket, on_socket: Callable[[socket.socket], object]) -> None:
    with suppress(BlockingIOError):
        for _ in range(socket.SOMAXCONN):
            on_socket(listener.accept()[0])


async def _readable(*sockets: socket.socket) -> set[socket.socket]:
    loop, ready, woken = asyncio.get_running_loop(), set[socket.socket](), asyncio.Event()

    def mark(sock: socket.socket) -> None:
        ready.add(sock)
        woken.set()

    for each in sockets:
        loop.add_reader(each.fileno(), mark, each)
    try:
        await woken.wait()
    finally:
        for each in sockets:
            loop.remove_reader(each.fileno())
    return ready
