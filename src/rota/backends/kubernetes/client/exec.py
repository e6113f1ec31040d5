"""Runs a shell script in a container. Code goes in this way, and logs and outputs come out."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from aiohttp import WSMsgType

from rota.backends.kubernetes.client.api import NETWORK_ERRORS, Api, Unreachable, unreachable

PROTOCOL = "v5.channel.k8s.io"
"""Version 5 is the first that can close standard input. It needs Kubernetes 1.30."""
STDIN, _STDOUT, STATUS, CLOSE = 0, 1, 3, 255
_BATCH = 1024**2
_MAX_OUTPUT_BYTES = 2000


class Result(NamedTuple):
    code: int
    output: str
    """The output is the end of standard error, and of standard output if there was no `take`."""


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
    """Runs a script in the pod at path `pod`. `take` gets its output in batches of up to `linger` seconds."""
    words = ["/bin/sh", "-c", f"PATH=$PATH:/usr/bin:/bin\n{script}", "rota", *arguments]
    streams = ["stdout", "stderr", "stdin"] if feed else ["stdout", "stderr"]
    socket = await api.socket(f"{pod}/exec", exec_query(container, words, streams), PROTOCOL, heartbeat)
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


def exec_query(container: str, words: Sequence[str], streams: Sequence[str]) -> list[tuple[str, str]]:
    command = [("command", word) for word in words]
    return [("container", container), *command, *((stream, "true") for stream in streams)]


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
    batch, output, status, due = bytearray(), b"", b"", 0.0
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
                output = (output + data)[-_MAX_OUTPUT_BYTES:]
        if take and batch and (not is_open or len(batch) >= _BATCH or time.monotonic() >= due):
            await take(bytes(batch))
            batch.clear()
    return Result(exit_code_in(status), " ".join(output.decode(errors="replace").split()))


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
