"""Runs a shell script in a container. It is how code goes in, and how logs and outputs come out."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from aiohttp import WSMsgType

from rota.backends.kubernetes.link.api import NETWORK_ERRORS, Api, Unreachable, unreachable

PROTOCOL = "v5.channel.k8s.io"
"""The first that can close standard input. Kubernetes 1.30 and later speak it."""
STDIN, _STDOUT, _STDERR, STATUS, CLOSE = 0, 1, 2, 3, 255
_BATCH = 1024**2
_KEPT = 2000


class Result(NamedTuple):
    code: int
    said: str
    """The end of its standard error, and of its output if nothing took that."""


async def execute(
    api: Api,
    pod: str,
    container: str,
    script: str,
    arguments: Sequence[str] = (),
    *,
    feed: Iterator[bytes] | bytes | None = None,
    take: Callable[[bytes], Awaitable[object]] | None = None,
    linger: float = 0.1,
    heartbeat: float | None = 30,
) -> Result:
    """`pod` is its path. `take` gets the output in batches, each gathered for up to `linger` seconds."""
    words = ["/bin/sh", "-c", f"PATH=$PATH:/usr/bin:/bin\n{script}", "rota", *arguments]
    query = [
        ("container", container),
        ("stdout", "true"),
        ("stderr", "true"),
        *(("command", word) for word in words),
    ]
    socket = await api.socket(
        f"{pod}/exec", query + ([("stdin", "true")] if feed else []), PROTOCOL, heartbeat
    )
    sending = asyncio.ensure_future(_send(socket, feed) if feed else asyncio.sleep(0))
    try:
        return await _receive(socket, take, linger)
    except NETWORK_ERRORS as error:
        raise unreachable(error) from None
    finally:
        sending.cancel()
        with suppress(*NETWORK_ERRORS):
            async with asyncio.timeout(1):
                await socket.close()
        if sending.done() and not sending.cancelled():
            sending.result()


async def _send(socket: Any, feed: Iterator[bytes] | bytes) -> None:
    try:
        # Plain bytes need no thread, so a thread that feeds one pod can read from another.
        if isinstance(feed, bytes):
            await socket.send_bytes(bytes([STDIN]) + feed)
        while not isinstance(feed, bytes) and (data := await asyncio.to_thread(next, feed, b"")):
            await socket.send_bytes(bytes([STDIN]) + data)
        await socket.send_bytes(bytes([CLOSE, STDIN]))
    except NETWORK_ERRORS:
        pass  # The receiver learns why.
    except Exception:
        await socket.close()
        raise


async def _receive(socket: Any, take: Callable[[bytes], Awaitable[object]] | None, linger: float) -> Result:
    batch, said, status, due = bytearray(), b"", b"", 0.0
    is_open = True
    while is_open:
        with suppress(TimeoutError):
            message = await socket.receive(max(due - time.monotonic(), 0.001) if batch else None)
            is_open = message.type is WSMsgType.BINARY
            channel, data = (message.data[0], message.data[1:]) if is_open and message.data else (None, b"")
            if channel == _STDOUT and take:
                due = due if batch else time.monotonic() + linger
                batch += data
            elif channel == STATUS:
                status += data
                is_open = not status.rstrip().endswith(b"}")
            else:
                said = (said + data)[-_KEPT:]
        if take and batch and (not is_open or len(batch) >= _BATCH or time.monotonic() >= due):
            await take(bytes(batch))
            batch.clear()
    return Result(exit_code_in(status), " ".join(said.decode(errors="replace").split()))


def exit_code_in(written: bytes) -> int:
    try:
        status = json.loads(written)
    except ValueError:
        raise Unreachable("the connection to its pod broke") from None
    if status.get("status") == "Success":
        return 0
    if status.get("reason") == "NonZeroExitCode":
        return int(status["details"]["causes"][0]["message"])
    raise Unreachable(f"cannot run a command in its pod: {status.get('message')}")
