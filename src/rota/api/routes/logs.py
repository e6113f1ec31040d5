from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from rota import wire
from rota.api.dependencies import ReadingJob, WaitSeconds
from rota.api.routes.files import BYTES, as_bytes
from rota.api.strict_route import StrictRoute
from rota.control.jobs import log_views
from rota.control.jobs.logs import LogQuery, read_whole, wait_for_page
from rota.wire.log_views import LogMatches, LogWindow

MAX_PAGE_BYTES = 1024**2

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
    tail_bytes: Annotated[
        int | None, Query(ge=1, description="With `tail`, go back at most this many bytes.")
    ] = None,
    raw: Annotated[bool, Query(description="With `tail`, keep every redraw of a progress bar.")] = False,
    cursor: str | None = None,
    limit: PageBytes = MAX_PAGE_BYTES,
    wait: WaitSeconds = 0,
) -> wire.LogPage:
    """Returns a page of bytes and the cursor after it. To follow, give `wait` and repeat until `done`.

    With `tail`, a progress bar comes as its last state, unless `raw` or `tail_bytes` is given.
    """
    query = LogQuery(task, attempt, tail, cursor, limit, interleave=wait > 0, tail_bytes=tail_bytes, raw=raw)
    return await wait_for_page(call.context, call.job, query, wait)


@router.get("/jobs/{job}/logs/window")
def read_log_window(call: ReadingJob, query: Annotated[log_views.WindowQuery, Query()]) -> LogWindow:
    """Returns the lines around `line`, or `offset`, or else the end, as a terminal would show them.

    The lines of several tasks are in the order of time.
    """
    return log_views.read_window(call.context.stores, call.job, query)


@router.get("/jobs/{job}/logs/matches")
async def search_logs(call: ReadingJob, query: Annotated[log_views.SearchQuery, Query()]) -> LogMatches:
    """Finds the lines that show `text`, in any case. It stops after 0.25 s; repeat until `next` is null."""
    return await log_views.search_in_turn(call.context.stores, call.job, query)


@router.get("/jobs/{job}/log", response_class=StreamingResponse, responses=BYTES)
def download_log(
    call: ReadingJob,
    task: Task = None,
    attempt: Attempt = None,
    containing: Annotated[
        str, Query(max_length=1000, description="Only lines that show this, in any case.")
    ] = "",
) -> StreamingResponse:
    """Returns all that is stored now. With several tasks, each line begins with `[TASK] `."""
    return as_bytes(read_whole(call.context.stores, call.job, task, attempt, containing))
