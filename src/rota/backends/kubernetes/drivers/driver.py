"""Provides the waits, retries and stored records that the drivers of pods and of objects share."""

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar, cast

from rota.aio import TaskSet
from rota.backends.kubernetes.client.api import Rejected
from rota.backends.kubernetes.client.status import Ending, ended
from rota.backends.kubernetes.context import Context
from rota.backends.kubernetes.settings import Manifest
from rota.errors import LeadershipLost, Unavailable
from rota.store.files.storage import read_json

_log = logging.getLogger(__name__)

CREATE_TRIES = 5
_MAX_BACKOFF = 5.0

Value = TypeVar("Value")


class Driver:
    def __init__(self, context: Context, *, stopping: bool) -> None:
        self.context = context
        self.stopping = stopping
        self.is_cancelled = self.is_removed = False
        self.last_output_at: float | None = None
        """The task's output last grew at this time. It is None while the output cannot be seen."""
        self.is_alive = False
        """The task is known not to have ended."""
        self._made_at = time.time() - time.monotonic()
        self._task_set = TaskSet()
        self._spawned: dict[str, asyncio.Task[Any]] = {}
        self._woken = asyncio.Event()
        self._blockers: dict[str, str] = {}
        self._since: dict[str, float] = {}
        self._wake_at = float("inf")

    async def drive(self) -> None:
        """Drives the task to its end. Every step is safe to repeat, so after an error it starts over."""
        while True:
            try:
                return await self._drive()
            except LeadershipLost:
                return None
            except Exception as error:
                _log.exception("cannot drive a task; trying again")
                self.set_blocker("Rota", f"Rota met an error, and is trying again: {error}")
            finally:
                await self._task_set.cancel_all()
                self._spawned.clear()
            await asyncio.sleep(_MAX_BACKOFF)
            self.set_blocker("Rota", "")

    def wake(self) -> None:
        self._woken.set()

    def observe(self, item: Manifest) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        self.stopping = True
        self.wake()

    def seen_running(self) -> float | None:
        """Returns the present by the monotonic clock, so that a clock step ends no task early."""
        return self._made_at + time.monotonic() if self.is_alive and not self.error else None

    @property
    def error(self) -> str:
        return self.context.cluster.error

    @property
    def blocker(self) -> str:
        return self.error or next(iter(self._blockers.values()), "")

    def set_blocker(self, action: str, blocker: str) -> None:
        if blocker:
            self._blockers[action] = blocker
        else:
            self._blockers.pop(action, None)
        self._report_status()

    def spawn(self, work: Coroutine[Any, Any, Value]) -> asyncio.Task[Value]:
        task = self._task_set.start(work)
        task.add_done_callback(lambda _: self.wake())
        return task

    def once(self, name: str, work: Callable[[], Coroutine[Any, Any, Value]]) -> Value | None:
        """Starts `work` if it has not been, and returns its result if it has one."""
        if name not in self._spawned:
            self._spawned[name] = self.spawn(work())
        return cast(Value, self._spawned[name].result()) if self._spawned[name].done() else None

    async def until(self, check: Callable[[], Value | None]) -> Value:
        """Calls `check` after each change until it returns a value, unless the cluster is unreachable."""
        while True:
            # What a stale leader sees is the work of the new one, and means nothing to it.
            self.context.term.check()
            self._woken.clear()
            self._wake_at = float("inf")
            if self.error:
                self._since.clear()
            elif (value := check()) is not None and value is not False:
                return value
            self._report_status()
            with suppress(TimeoutError):
                async with asyncio.timeout_at(None if self._wake_at == float("inf") else self._wake_at):
                    await self._woken.wait()

    def has_lasted(self, name: str, holds: object, seconds: float) -> bool:
        """Returns whether `holds` has been true at every call for `seconds`, and wakes the driver then."""
        if not holds:
            self._since.pop(name, None)
            return False
        now = asyncio.get_running_loop().time()
        due = self._since.setdefault(name, now) + seconds
        if now < due:
            self._wake_at = min(self._wake_at, due)
        return now >= due

    async def retry(self, action: str, step: Callable[[], Awaitable[Value]]) -> Value:
        """Retries a step until it works, and reports its error as a blocker meanwhile."""
        pause = 0.1
        try:
            while True:
                try:
                    self.context.term.check()
                    return await step()
                except LeadershipLost:
                    raise
                except (Unavailable, OSError) as error:
                    # A first failure is most often a race with the pod's own start or end.
                    if pause > 0.5 or isinstance(error, OSError):
                        self.set_blocker(action, f"cannot {action} yet: {error}")
                await asyncio.sleep(pause)
                pause = min(pause * 2, _MAX_BACKOFF)
        finally:
            self.set_blocker(action, "")

    async def create(self, what: str, step: Callable[[], Awaitable[None]]) -> Ending | None:
        """Creates an object. Returns None once it exists, or else the task's ending."""
        rejections = 0

        async def try_once() -> Ending | None:
            nonlocal rejections
            while not self.stopping:
                try:
                    await step()
                    return None
                except Rejected as error:
                    rejections += 1
                    problem = f"Kubernetes rejected {what}"
                    if rejections == CREATE_TRIES:
                        problem = f"could not start: {problem} {rejections} times: {error}"
                        return ended(cause="rejected", problem=problem)
                    self.set_blocker(f"create {what}", f"{problem}: {error}")
                    await asyncio.sleep(0.25 * 2**rejections)
            return ended(stopped=True)

        return await self.retry(f"create {what}", try_once)

    async def load_record(self, key: str) -> Any:
        storage = self.context.stores.storage
        if storage.is_local and not storage.has(key):
            return None
        return await self.retry("read its record", lambda: asyncio.to_thread(read_json, storage, key))

    async def save_record(self, key: str, value: object) -> None:
        await self.retry("write its record", lambda: asyncio.to_thread(self.store, key, value))

    def store(self, key: str, value: object) -> None:
        """Writes a record to the storage. It blocks, so call it on a thread."""
        self.context.term.check()
        self.context.stores.storage.put(key, json.dumps(value).encode())

    async def _drive(self) -> None:
        raise NotImplementedError

    def _report_status(self) -> None:
        """Reports the blocker and the tasks' nodes and pods, if they have changed."""
        raise NotImplementedError
