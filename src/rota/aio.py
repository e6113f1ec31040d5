import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from rota import threads
from rota.errors import LeadershipLost

_log = logging.getLogger(__name__)
_STORAGE_THREADS = 16

Value = TypeVar("Value")


class Loop:
    def __init__(self, name: str, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._loop.set_default_executor(ThreadPoolExecutor(_STORAGE_THREADS, "storage"))
        threads.keep_running(f"{name} loop", self._loop.run_forever)

    def start(self, work: Coroutine[Any, Any, Value]) -> Future[Value]:
        """Schedules a coroutine from another thread."""
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def wait_for(self, work: Coroutine[Any, Any, Value]) -> Value:
        return self.start(work).result()

    def soon(self, callback: Callable[[], object]) -> None:
        self._loop.call_soon_threadsafe(callback)


async def race(*awaitables: Awaitable[object]) -> None:
    """Waits for the first to end, cancels and awaits the others, and raises the first one's error, if any."""
    tasks = [asyncio.ensure_future(each) for each in awaitables]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    next(task for task in tasks if task in done).result()


async def gather_all(steps: Iterable[Awaitable[Value]]) -> list[Value]:
    """Runs the steps together, and raises the first error only once all have ended."""
    tasks = [asyncio.ensure_future(step) for step in steps]
    await asyncio.gather(*tasks, return_exceptions=True)
    return [task.result() for task in tasks]


class TaskSet:
    """Holds tasks that are cancelled or awaited together, and logs their errors."""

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
                except LeadershipLost:
                    return
                except Exception as error:
                    threads.record_failure(name, error)
                await asyncio.sleep(threads.RETRY_SECONDS)

        return self.start(run())

    async def join(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def cancel_all(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _done(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, LeadershipLost):
            _log.error("unexpected error in %s", task.get_coro(), exc_info=error)
