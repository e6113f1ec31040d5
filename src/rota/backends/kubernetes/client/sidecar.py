"""Lets a thread read the output of a script in a pod, no faster than it can use it."""

import asyncio
import io
import queue
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any
from weakref import WeakSet

from rota.backends.kubernetes.client.api import Api, Unreachable
from rota.backends.kubernetes.client.exec import Result, execute
from rota.backends.kubernetes.render.names import SIDECAR

_BATCHES_AHEAD = 4
_READ_TIMEOUT = 300.0


class Sidecar:
    """Runs scripts in a pod's sidecar. Its methods block, so they must not be called on the loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop, api: Api, pod: str) -> None:
        self.loop, self.api, self.pod = loop, api, pod
        self._outputs: WeakSet[Output] = WeakSet()
        self._is_closed = False

    def run(self, script: str, arguments: Sequence[str] = (), feed: bytes | None = None) -> "Output":
        self._outputs.add(output := Output(self, script, arguments, feed))
        if self._is_closed:
            output.abandon()
        return output

    def close(self) -> None:
        """Makes every read fail. Any thread may call this."""
        self._is_closed = True
        for output in list(self._outputs):
            output.abandon()


class Output(io.RawIOBase):
    """Streams a script's output. A broken connection raises Unavailable, so EOF is the script's end."""

    def __init__(self, sidecar: Sidecar, script: str, arguments: Sequence[str], feed: bytes | None) -> None:
        batches: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        room = asyncio.Semaphore(_BATCHES_AHEAD)

        async def take(data: bytes) -> None:
            await room.acquire()
            batches.put(data)

        running = execute(
            sidecar.api, sidecar.pod, SIDECAR, script, arguments, feed=feed, take=take, heartbeat=None
        )
        self._future = asyncio.run_coroutine_threadsafe(running, sidecar.loop)
        self._future.add_done_callback(lambda _: batches.put(b""))
        self._loop, self._batches, self._room = sidecar.loop, batches, room
        self._unread = memoryview(b"")
        self.result: Result | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._unread and self.result is None:
            self._unread = memoryview(self._next_batch())
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size

    def abandon(self) -> None:
        self._future.cancel()

    def close(self) -> None:
        with suppress(RuntimeError):  # The loop has gone, as when the server exits.
            self.abandon()
        super().close()

    def _next_batch(self) -> bytes:
        try:
            if batch := self._batches.get(timeout=_READ_TIMEOUT):
                self._loop.call_soon_threadsafe(self._room.release)
                return batch
            self._batches.put(b"")
            result = self._future.result()
        except (queue.Empty, CancelledError):
            raise Unreachable("its pod stopped answering") from None
        if result.code > 128:
            raise Unreachable("its pod ended while it was being read")
        self.result = result
        return b""
