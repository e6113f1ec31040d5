"""Wakes the requests that wait for a job to change."""

import asyncio
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

ANYTHING = "*"
"""A listener on this topic wakes on every job's changes, and on other changes."""


class Listener:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._changed = asyncio.Event()

    def publish(self) -> None:
        # The waiter reads the job again after it has cleared the event, so a second wake-up adds nothing.
        if not self._changed.is_set():
            self._loop.call_soon_threadsafe(self._changed.set)

    async def wait(self, seconds: float) -> bool:
        """Returns whether anything was published since the last wait."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()
        changed = self._changed.is_set()
        self._changed.clear()
        return changed


class ChangeBus:
    def __init__(self) -> None:
        self._listeners: dict[str, set[Listener]] = {}
        self._lock = threading.Lock()
        self.is_closed = False

    @contextmanager
    def listening(self, job_id: str) -> Iterator[Listener]:
        """Start listening before reading the job, so that no change is missed."""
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

    def publish(self, job_ids: Iterable[str]) -> None:
        changed = list(job_ids)
        with self._lock:
            for job_id in [*changed, ANYTHING] if changed else ():
                for listener in self._listeners.get(job_id, ()):
                    listener.publish()

    def publish_all(self) -> None:
        self.publish(list(self._listeners))

    def close(self) -> None:
        self.is_closed = True
        self.publish_all()
