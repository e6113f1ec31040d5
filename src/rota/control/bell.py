"""Wakes the requests that wait for a job to change."""

import asyncio
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

ANYTHING = "*"
"""In place of a job's id: it rings with every job, and for other changes."""


class Listener:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._rung = asyncio.Event()

    def ring(self) -> None:
        # Its owner looks again after it has cleared this.
        if not self._rung.is_set():
            self._loop.call_soon_threadsafe(self._rung.set)

    async def wait(self, seconds: float) -> bool:
        """Whether it has rung since the last wait."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._rung.wait()
        rung = self._rung.is_set()
        self._rung.clear()
        return rung


class Bell:
    def __init__(self) -> None:
        self._listeners: dict[str, set[Listener]] = {}
        self._lock = threading.Lock()
        self.is_closed = False

    @contextmanager
    def listening(self, job_id: str) -> Iterator[Listener]:
        """Listen first and read the job second, and no change is missed."""
        listener = Listener()
        with self._lock:
            self._listeners.setdefault(job_id, set()).add(listener)
        try:
            yield listener
        finally:
            with self._lock:
                self._listeners[job_id].discard(listener)
                if not self._listeners[job_id]:
                    del self._listeners[job_id]

    def ring(self, job_ids: Iterable[str]) -> None:
        changed = list(job_ids)
        with self._lock:
            for job_id in [*changed, ANYTHING] if changed else ():
                for listener in self._listeners.get(job_id, ()):
                    listener.ring()

    def ring_all(self) -> None:
        self.ring(list(self._listeners))

    def close(self) -> None:
        self.is_closed = True
        self.ring_all()
