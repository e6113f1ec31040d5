import asyncio
import os
import socket

from rota.store.files.disk import open_descriptor

_MAX_SOCKET_PATH = 100


def connect(sock: socket.socket, path: str) -> None:
    """Reaches a path that is too long for a socket's address through a descriptor of its folder."""
    if len(os.fsencode(path)) <= _MAX_SOCKET_PATH:
        return sock.connect(path)
    with open_descriptor(os.path.dirname(path)) as folder:
        return sock.connect(f"/proc/self/fd/{folder}/{os.path.basename(path)}")


async def ready(descriptors: list[int], *, writing: bool = False) -> set[int]:
    """Waits until some of the descriptors can be read, or written, and returns those."""
    loop, found, woken = asyncio.get_running_loop(), set[int](), asyncio.Event()

    def mark(descriptor: int) -> None:
        found.add(descriptor)
        woken.set()

    for each in descriptors:
        (loop.add_writer if writing else loop.add_reader)(each, mark, each)
    try:
        await woken.wait()
    finally:
        for each in descriptors:
            (loop.remove_writer if writing else loop.remove_reader)(each)
    return found
