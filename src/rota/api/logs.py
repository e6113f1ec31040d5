"""Routes that page through logs, and give them whole."""

import time
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from rota import wire
from rota.api.context import ReadingJob, WaitSeconds, find_job
from rota.api.files import BYTES, as_bytes
from rota.api.routing import StrictRoute
from rota.control.logs import LogQuery, Reading, read_page, read_whole
from rota.store.jobs import remembered

MAX_PAGE_BYTES = 1024**2
_SLOWEST_LOOK = 8
"""As a multiple of the first."""

Task = Annotated[str | None, Query(description="ROLE-INDEX, or a role.")]
Attempt = Annotated[int | None, Query(ge=1)]
Tail = Annotated[int | None, Query(ge=0, le=10**9, description="Start this many lines from each end.")]
PageBytes = Annotated[int, Query(ge=1, le=MAX_PAGE_BYTES, description="Bytes of log.")]

router = APIRouter(tags=["logs"], route_class=StrictRoute)


@router.get("/jobs/{job}/logs")
async def read_logs(
    call: ReadingJob,
    task: Task = None,
    attempt: Attempt = None,
    tail: Tail = None,
    tail_bytes: Annotated[int | None, Query(ge=1, description="With `tail`: but no further back.")] = None,
    raw: Annotated[bool, Query(description="With `tail`: every redraw of a progress bar.")] = False,
    cursor: str | None = None,
    limit: PageBytes = MAX_PAGE_BYTES,
    wait: WaitSeconds = 0,
) -> wire.LogPage:
    """A page of bytes and the cursor after it. To follow, give `wait` and go on until `done`.

    With `tail`, a progress bar comes as its last state, unless `raw` or `tail_bytes` is given.
    """
    deadline = time.monotonic() + wait
    query = LogQuery(task, attempt, tail, cursor, limit, interleave=wait > 0, tail_bytes=tail_bytes, raw=raw)
    if not remembered(call.engine.stores.database, job := call.job):
        job = (await run_in_threadpool(find_job, call.engine, job, cursor is not None)).id
    with call.engine.bell.listening(job) as listener:
        while True:
            reading = await run_in_threadpool(read_page, call.engine.stores, job, query)
            if reading.is_news or not wait or call.engine.bell.is_closed:
                return reading.page
            # Tasks write their logs without telling the server, so growth has to be looked for.
            pause = linger = call.engine.stores.storage.linger
            while not (await listener.wait(pause) or await _has_grown(reading)):
                if time.monotonic() >= deadline:
                    return reading.page
                pause = min(pause * 1.5, linger * _SLOWEST_LOOK)


async def _has_grown(reading: Reading) -> bool:
    """Going to a thread and back costs many times what a look at a near file does."""
    return reading.has_grown() if reading.is_quick_to_check else await run_in_threadpool(reading.has_grown)


@router.get("/jobs/{job}/log", response_class=StreamingResponse, responses=BYTES)
def download_log(
    call: ReadingJob,
    task: Task = None,
    attempt: Attempt = None,
    containing: Annotated[str, Query(max_length=1000, description="Only such lines, in any case.")] = "",
) -> StreamingResponse:
    """All that is stored now. Of several tasks, each line begins with `[TASK] `."""
    return as_bytes(read_whole(call.engine.stores, call.job, task, attempt, containing))
