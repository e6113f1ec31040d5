"""The waiting, retrying and remembering that driving a pod and driving an object have in common."""

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar, cast

from rota.backends.kubernetes.link.api import Rejected
from rota.backends.kubernetes.run.context import Context
from rota.backends.kubernetes.settings import Manifest
from rota.backends.loop import Crew
from rota.errors import Unavailable
from rota.store.lease import Deposed

_log = logging.getLogger(__name__)

CREATE_TRIES = 5
_LONGEST_PAUSE = 5.0

Value = TypeVar("Value")
Ending = dict[str, Any]
"""The fields of `Ended` that can be stored."""


class Driver:
    def __init__(self, context: Context, *, stopping: bool) -> None:
        self.context = context
        self.stopping = stopping
        self.is_cancelled = self.is_removed = False
        self.heard_at: float | None = None
        """When its output was last seen to grow. None while it cannot be seen."""
        self.is_under_way = False
        """Its task has been found not to have ended."""
        self._made_at = time.time() - time.monotonic()
        self._crew = Crew()
        self._asides: dict[str, asyncio.Task[Any]] = {}
        self._woken = asyncio.Event()
        self._obstacles: dict[str, str] = {}
        self._since: dict[str, float] = {}
        self._alarm = float("inf")

    async def drive(self) -> None:
        """Each step can be taken again, so after a surprise it begins anew, as a new server would."""
        while True:
            try:
                return await self._drive()
            except Deposed:
                return None
            except Exception as error:
                _log.exception("cannot drive a task; trying again")
                self.held_up("Rota", f"Rota met an error, and is trying again: {error}")
            finally:
                await self._crew.dismiss()
                self._asides.clear()
            await asyncio.sleep(_LONGEST_PAUSE)
            self.held_up("Rota", "")

    def wake(self) -> None:
        self._woken.set()

    def see(self, item: Manifest) -> None:
        """Its pod or object has changed, or has gone."""
        self.wake()

    def stop(self) -> None:
        self.stopping = True
        self.wake()

    def seen_running(self) -> float | None:
        """It follows the monotonic clock, so that a step of the server's clock ends no task early."""
        return self._made_at + time.monotonic() if self.is_under_way and not self.trouble else None

    @property
    def trouble(self) -> str:
        return self.context.cluster.trouble

    @property
    def obstacle(self) -> str:
        return self.trouble or next(iter(self._obstacles.values()), "")

    def held_up(self, doing: str, obstacle: str) -> None:
        if obstacle:
            self._obstacles[doing] = obstacle
        else:
            self._obstacles.pop(doing, None)
        self._notice()

    def aside(self, work: Coroutine[Any, Any, Value]) -> asyncio.Task[Value]:
        task = self._crew.start(work)
        task.add_done_callback(lambda _: self.wake())
        return task

    def once(self, name: str, work: Callable[[], Coroutine[Any, Any, Value]]) -> Value | None:
        """Starts `work` if it has not been, and returns its result if it has one."""
        if name not in self._asides:
            self._asides[name] = self.aside(work())
        return cast(Value, self._asides[name].result()) if self._asides[name].done() else None

    async def until(self, look: Callable[[], Value | None]) -> Value:
        """Looks whenever something changes. Nothing is concluded while the cluster cannot be seen."""
        while True:
            # What a stale leader sees is the work of the new one, and means nothing to it.
            self.context.term.check()
            self._woken.clear()
            self._alarm = float("inf")
            if self.trouble:
                self._since.clear()
            elif (value := look()) is not None and value is not False:
                return value
            self._notice()
            with suppress(TimeoutError):
                async with asyncio.timeout_at(None if self._alarm == float("inf") else self._alarm):
                    await self._woken.wait()

    def has_lasted(self, name: str, holds: object, seconds: float) -> bool:
        """Whether this has held for so long, at every look."""
        if not holds:
            self._since.pop(name, None)
            return False
        now = asyncio.get_running_loop().time()
        due = self._since.setdefault(name, now) + seconds
        if now < due:
            self._alarm = min(self._alarm, due)
        return now >= due

    async def persist(self, doing: str, step: Callable[[], Awaitable[Value]]) -> Value:
        """Tries until it works, and says meanwhile what is wrong."""
        pause = 0.1
        try:
            while True:
                try:
                    self.context.term.check()
                    return await step()
                except Deposed:
                    raise
                except (Unavailable, OSError) as error:
                    # A first failure is most often a race with the pod's own start or end.
                    if pause > 0.5 or isinstance(error, OSError):
                        self.held_up(doing, f"cannot {doing} yet: {error}")
                await asyncio.sleep(pause)
                pause = min(pause * 2, _LONGEST_PAUSE)
        finally:
            self.held_up(doing, "")

    async def create(self, what: str, step: Callable[[], Awaitable[None]]) -> Ending | None:
        """None once it exists."""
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
                        return ended(
                            cause="rejected",
                            problem=f"could not start: {problem} {rejections} times: {error}",
                        )
                    self.held_up(f"create {what}", f"{problem}: {error}")
                    await asyncio.sleep(0.25 * 2**rejections)
            return ended(stopped=True)

        return await self.persist(f"create {what}", try_once)

    async def recall(self, key: str) -> Any:
        def read() -> Any:
            with suppress(FileNotFoundError), self.context.stores.storage.open(key) as file:
                return json.load(file)

        if self.context.stores.storage.is_near and not self.context.stores.storage.has(key):
            return None
        return await self.persist("read its record", lambda: asyncio.to_thread(read))

    async def remember(self, key: str, value: object) -> None:
        await self.persist("write its record", lambda: asyncio.to_thread(self.store, key, value))

    def store(self, key: str, value: object) -> None:
        """It blocks, so call it on a thread."""
        self.context.term.check()
        self.context.stores.storage.put(key, json.dumps(value).encode())

    async def _drive(self) -> None:
        raise NotImplementedError

    def _notice(self) -> None:
        """Reports `obstacle`, and where its tasks are, if that has changed."""
        raise NotImplementedError


def ended(**fields: object) -> Ending:
    return {"at": time.time(), **fields}
