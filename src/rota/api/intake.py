"""Submissions that arrive while others are being stored wait for them, and then share one commit."""

import asyncio

from fastapi.concurrency import run_in_threadpool

from rota.control import submit
from rota.control.engine import Engine
from rota.control.submit import Application
from rota.wire import Receipt

_MOST_AT_ONCE = 64
_SMALL_BYTES = 32 * 1024


class Intake:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._waiting: list[tuple[Application, asyncio.Future[list[Receipt]]]] = []
        self._working: asyncio.Task[None] | None = None

    async def submit(self, application: Application, size: int | None) -> list[Receipt]:
        """One that may take long to read goes by itself, so that nobody waits for it."""
        requests = application.requests
        if size is None or size > _SMALL_BYTES or len(requests) != 1 or not requests[0].is_inline:
            return await run_in_threadpool(submit.submit, self._engine, application)
        answer: asyncio.Future[list[Receipt]] = asyncio.get_running_loop().create_future()
        self._waiting.append((application, answer))
        self._working = self._working or asyncio.create_task(self._work())
        return await asyncio.shield(answer)

    async def _work(self) -> None:
        while group := self._waiting[:_MOST_AT_ONCE]:
            del self._waiting[: len(group)]
            applications = [each for each, _ in group]
            try:
                outcomes = await run_in_threadpool(submit.submit_each, self._engine, applications)
            except Exception as error:
                outcomes = [error] * len(group)
            for (_, answer), outcome in zip(group, outcomes, strict=True):
                if isinstance(outcome, Exception):
                    answer.set_exception(outcome)
                else:
                    answer.set_result(outcome)
        self._working = None
