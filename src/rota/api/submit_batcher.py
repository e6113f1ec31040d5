"""Gathers the small submissions that arrive while others are being stored, so that they share one commit."""

import asyncio

from fastapi.concurrency import run_in_threadpool

from rota.control.context import Context
from rota.control.submission import submit
from rota.control.submission.models import SubmitRequest
from rota.wire import SubmitResult

_MAX_PER_COMMIT = 64
_MAX_BATCHED_BYTES = 32 * 1024


class SubmitBatcher:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._waiting: list[tuple[SubmitRequest, asyncio.Future[list[SubmitResult]]]] = []
        self._working: asyncio.Task[None] | None = None

    async def submit(self, submission: SubmitRequest, size: int | None) -> list[SubmitResult]:
        """Stores a submission. One that may take long to check goes alone, so that no other waits for it."""
        requests = submission.requests
        if size is None or size > _MAX_BATCHED_BYTES or len(requests) != 1 or not requests[0].is_inline:
            return await run_in_threadpool(submit.submit, self._context, submission)
        answer: asyncio.Future[list[SubmitResult]] = asyncio.get_running_loop().create_future()
        self._waiting.append((submission, answer))
        self._working = self._working or asyncio.create_task(self._work())
        return await asyncio.shield(answer)

    async def _work(self) -> None:
        while group := self._waiting[:_MAX_PER_COMMIT]:
            del self._waiting[: len(group)]
            submissions = [each for each, _ in group]
            try:
                outcomes = await run_in_threadpool(submit.submit_each, self._context, submissions)
            except Exception as error:
                outcomes = [error] * len(group)
            for (_, answer), outcome in zip(group, outcomes, strict=True):
                if isinstance(outcome, Exception):
                    answer.set_exception(outcome)
                else:
                    answer.set_result(outcome)
        self._working = None
