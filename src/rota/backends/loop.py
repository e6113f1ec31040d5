"""A thread with an event loop of its own, for all that talks to a cluster, or to other sites."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from rota import threads
from rota.store.lease import Deposed

_log = logging.getLogger(__name__)
_STORAGE_THREADS = 16

Value = TypeVar("Value")


class Loop:
    def __init__(self, name: str, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._loop.set_default_executor(ThreadPoolExecutor(_STORAGE_THREADS, "storage"))
        threads.keep_running(f"{name} loop", self._loop.run_forever)

    def start(self, work: Coroutine[Any, Any, Value]) -> Future[Value]:
        """From another thread."""
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def wait_for(self, work: Coroutine[Any, Any, Value]) -> Value:
        return self.start(work).result()

    def soon(self, callback: Callable[[], object]) -> None:
        """From another thread. Callbacks run in the order that they were given."""
        self._loop.call_soon_threadsafe(callback)


class Crew:
    """Tasks that end together."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, Value]) -> asyncio.Task[Value]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._done)
        return task

    def keep_running(self, name: str, work: Callable[[], Awaitable[object]]) -> asyncio.Task[None]:
        """Starts `work`, and again after each error, until it returns."""

        async def run() -> None:
            while True:
                try:
                    await work()
                    return
                except Deposed:
                    return
                except Exception as error:
                    threads.record_failure(name, error)
                await asyncio.sleep(threads.RETRY_SECONDS)

        return self.start(run())

    async def join(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def dismiss(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _done(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, Deposed):
            _log.error("unexpected trouble in %s", task.get_coro(), exc_info=error)
