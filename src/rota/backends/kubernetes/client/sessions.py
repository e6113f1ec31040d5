"""Opens exec sessions and port connections through the API server, so no pod needs an open port."""

import asyncio
import json
import os
import socket
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from aiohttp import WSMsgType

from rota.aio import Loop
from rota.backends.exec import CHUNK, ERR, OUT, Terminal
from rota.backends.kubernetes.client.api import NETWORK_ERRORS, Api
from rota.backends.kubernetes.client.exec import (
    CLOSE,
    PROTOCOL,
    STATUS,
    STDIN,
    exec_query,
    execute,
    exit_code_in,
)
from rota.backends.kubernetes.render import scripts
from rota.errors import Unavailable

Value = TypeVar("Value")

_RESIZE = 4
_HALF_CLOSE_TIMEOUT = 10.0
"""Port forwarding cannot half-close, so once the input ends, this many idle seconds close it."""


class _Process:
    def __init__(self, loop: Loop, websocket: Any, *, has_terminal: bool) -> None:
        self._loop, self._websocket, self._has_terminal = loop, websocket, has_terminal
        self.status = b""

    async def write(self, data: bytes) -> None:
        await self._send(STDIN, data)

    async def end_input(self) -> None:
        await (self.write(b"\x04") if self._has_terminal else self._send(CLOSE, bytes([STDIN])))

    async def resize(self, rows: int, columns: int) -> None:
        if self._has_terminal:
            await self._send(_RESIZE, json.dumps({"Height": rows, "Width": columns}).encode())

    async def output(self) -> AsyncIterator[tuple[int, bytes]]:
        while not self.status.rstrip().endswith(b"}"):
            message = await _on(self._loop, self._websocket.receive())
            if message.type is not WSMsgType.BINARY:
                return
            if message.data[:1] == bytes([STATUS]):
                self.status += message.data[1:]
            elif message.data[1:] and message.data[0] in (OUT, ERR):
                yield message.data[0], message.data[1:]

    async def exit_code(self) -> int:
        return exit_code_in(self.status)

    async def _send(self, channel: int, data: bytes) -> None:
        with suppress(*NETWORK_ERRORS):
            await _on(self._loop, self._websocket.send_bytes(bytes([channel]) + data))


@asynccontextmanager
async def open_exec(
    loop: Loop,
    api: Api,
    pod: str,
    container: str,
    argv: Sequence[str],
    folder: str,
    terminal: Terminal | None,
) -> AsyncIterator[_Process]:
    mark = os.urandom(8).hex()
    size = [terminal.kind, str(terminal.rows), str(terminal.columns)] if terminal else ["", "", ""]
    words = ["/bin/sh", "-c", scripts.EXEC_SESSION, "rota", mark, folder, *size, *argv]
    query = exec_query(container, words, ["stdin", "stdout", "tty" if terminal else "stderr"])
    websocket = await _on(loop, api.socket(f"{pod}/exec", query, PROTOCOL, heartbeat=None))
    process = _Process(loop, websocket, has_terminal=bool(terminal))

    async def leave() -> None:
        # The container's runtime would let the command run on.
        with suppress(Unavailable):
            await execute(api, pod, container, scripts.HANG_UP, [mark, "" if process.status else "HUP"])
        await _close(websocket)

    try:
        if terminal:
            await process.resize(terminal.rows, terminal.columns)
        yield process
    finally:
        loop.start(leave())


async def connect(loop: Loop, api: Api, pod: str, port: int) -> socket.socket:
    """Returns a socket to a pod's port. If nothing listens there, the socket is closed at once."""
    query = [("ports", str(port))]
    websocket = await _on(loop, api.socket(f"{pod}/portforward", query, "v4.channel.k8s.io", heartbeat=None))
    near, far = socket.socketpair()
    for each in (near, far):
        each.setblocking(False)
    loop.start(_forward(websocket, far))
    return near


async def _forward(websocket: Any, sock: socket.socket) -> None:
    loop, received = asyncio.get_running_loop(), 0

    async def send() -> None:
        with suppress(OSError, *NETWORK_ERRORS):
            while data := await loop.sock_recv(sock, CHUNK):
                await websocket.send_bytes(b"\0" + data)
        before = None
        while before != received:
            before = received
            await asyncio.sleep(_HALF_CLOSE_TIMEOUT)
        await _close(websocket)

    sending, begun = asyncio.ensure_future(send()), set[int]()
    try:
        with suppress(OSError):
            while (message := await websocket.receive()).type is WSMsgType.BINARY:
                # Each channel begins with the port's number. The second carries errors.
                channel, data = message.data[0], message.data[1 if message.data[0] in begun else 3 :]
                begun.add(channel)
                if channel and data:
                    break
                received += len(data)
                await loop.sock_sendall(sock, data)
    finally:
        sending.cancel()
        await asyncio.wait([sending])
        sock.close()
        await _close(websocket)


async def _close(websocket: Any) -> None:
    with suppress(*NETWORK_ERRORS):
        await asyncio.wait_for(websocket.close(), 1)


async def _on(loop: Loop, work: Coroutine[Any, Any, Value]) -> Value:
    return await asyncio.wrap_future(loop.start(work))
