"""Connects the server to the network namespace of a confined job."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from rota.backends.local import sockets
from rota.backends.local.confinement import network

_MAX_RETRY_DELAY = 0.25


class JobNetwork:
    def __init__(self, path: str) -> None:
        self._path = path

    async def connect(self, port: int) -> socket.socket:
        async with self._request(network.SOCKET) as (_, made):
            made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncio.get_running_loop().sock_connect(made, ("127.0.0.1", port))
            return made.dup()

    async def accept_all(self, port: int, on_socket: Callable[[socket.socket], object]) -> None:
        """The namespace is made with the first task, and made anew if all of them restart."""
        pause = 0.01
        while True:
            with suppress(OSError):
                async with self._request(b"%d" % port) as (channel, listener):
                    watched = [channel.fileno(), listener.fileno()]
                    try:
                        while channel.fileno() not in await sockets.ready(watched):
                            _accept_waiting(listener, on_socket)
                    finally:
                        _accept_waiting(listener, on_socket)
            await asyncio.sleep(pause := min(pause * 1.5, _MAX_RETRY_DELAY))

    @asynccontextmanager
    async def _request(self, request: bytes) -> AsyncIterator[tuple[socket.socket, socket.socket]]:
        with network.new_channel() as channel:
            channel.setblocking(False)
            sockets.connect(channel, self._path)
            channel.send(request)
            await sockets.ready([channel.fileno()])
            if not (descriptors := socket.recv_fds(channel, 16, 1)[1]):
                raise ConnectionRefusedError
            with socket.socket(fileno=descriptors[0]) as made:
                made.set_inheritable(False)
                made.setblocking(False)
                yield channel, made


def _accept_waiting(listener: socket.socket, on_socket: Callable[[socket.socket], object]) -> None:
    with suppress(BlockingIOError):
        for _ in range(socket.SOMAXCONN):
            on_socket(listener.accept()[0])
