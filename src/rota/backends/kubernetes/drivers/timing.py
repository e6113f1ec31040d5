"""Keeps a pod's own timeout in step with its job's, and dates a loss that no server saw."""

import asyncio
import math
from collections.abc import Awaitable, Callable

from rota.lifecycle.model import Job, Task


class PodClock:
    def __init__(self, job: Job, task: Task, *, is_adopted: bool) -> None:
        self.is_unseen = is_adopted
        """This leader has yet to see the pod on a node that answers."""
        self.known_to_run_at = max(task.started_at or 0, job.placed_at or 0)
        self._limit: int | None = None
        self._first_timeout = None if is_adopted or task.restarts else job.timeout
        self._has_changed = asyncio.Event()

    def follow(self, job: Job, task: Task) -> None:
        """Updates the limit. A pod starts with the attempt's first timeout, counted from its own start."""
        if not (job.timeout and job.attempt_started_at and task.started_at and task.state == "running"):
            return
        if job.timeout != self._first_timeout:
            before = max(task.started_at - job.attempt_started_at, 0)
            if (limit := math.ceil(100 * (job.timeout - before))) != self._limit:
                self._limit = limit
                self._has_changed.set()

    async def keep_sending(self, send: Callable[[int], Awaitable[None]]) -> None:
        """Calls `send` with each new limit, in hundredths of a second."""
        while True:
            self._has_changed.clear()
            if self._limit is not None:
                await send(self._limit)
            await self._has_changed.wait()
