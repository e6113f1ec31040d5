"""The route that pages through logs."""

import time
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool

from rota import wire
from rota.api.context import ReadingJob, WaitSeconds, find_job
from rota.control.logs import LogQuery, read_page

MAX_PAGE_BYTES = 1024**2
_SLOWEST_LOOK = 8
"""As a multiple of the first."""

Tail = Annotated[int | None, Query(ge=0, le=10**9, description="Start this many lines from each end.")]
PageBytes = Annotated[int, Query(ge=1, le=MAX_PAGE_BYTES, description="Bytes of log.")]

router = APIRouter(tags=["logs"])


@router.get("/jobs/{job}/logs")
async def read_logs(
    call: ReadingJob,
    task: Annotated[str | None, Query(description="ROLE-INDEX, or a role.")] = None,
    attempt: Annotated[int | None, Query(ge=1)] = None,
    tail: Tail = None,
    cursor: str | None = None,
    limit: PageBytes = MAX_PAGE_BYTES,
    wait: WaitSeconds = 0,
) -> wire.LogPage:
    """A page of bytes and the cursor after it. To follow, give `wait` and go on until `done`."""
    deadline = time.monotonic() + wait
    query = LogQuery(task, attempt, tail, cursor, limit, interleave=wait > 0)
    job = (await run_in_threadpool(find_job, call.engine, call.job, cursor is not None)).id
    with call.engine.bell.listening(job) as listener:
        while True:
            reading = await run_in_threadpool(read_page, call.engine.stores, job, query)
            if reading.is_news or not wait or call.engine.bell.is_closed:
                return reading.page
            # Tasks write their logs without telling the server, so growth has to be looked for.
            pause = linger = call.engine.stores.storage.linger
            while not (await listener.wait(pause) or await run_in_threadpool(reading.has_grown)):
                if time.monotonic() >= deadline:
                    return reading.page
                pause = min(pause * 1.5, linger * _SLOWEST_LOOK)
