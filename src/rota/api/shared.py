"""Routes that share a federated job's results with its other sites, and read what those share."""

import asyncio
import time
from typing import Annotated

from fastapi import APIRouter, Body, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from rota import wire
from rota.api.context import ChangingJob, ReadingJob, WaitSeconds
from rota.api.files import TAR, Within, as_download
from rota.api.logs import MAX_PAGE_BYTES, PageBytes, Tail
from rota.api.routing import StrictRoute
from rota.control.actions import Actions
from rota.control.federation import sharing
from rota.spec.fields import SiteName

_LOOK_EVERY = 0.5

router = APIRouter(tags=["sites"], route_class=StrictRoute)


@router.put("/jobs/{job}/shares")
def share_job(call: ChangingJob, shares: Annotated[list[wire.Shared], Body(embed=True)]) -> wire.JobSummary:
    """Sets all that the job's other sites may read of this site's part."""
    return Actions(*call).share(shares)


@router.get("/jobs/{job}/sites/{site}/why")
def explain_site(call: ReadingJob, site: SiteName) -> wire.Explanation:
    return sharing.read(call.engine, call.job, site, wire.Explanation, what="messages")


@router.get("/jobs/{job}/sites/{site}/logs")
async def read_site_logs(
    call: ReadingJob,
    site: SiteName,
    task: str | None = None,
    attempt: Annotated[int | None, Query(ge=1)] = None,
    tail: Tail = None,
    cursor: str | None = None,
    limit: PageBytes = MAX_PAGE_BYTES,
    wait: WaitSeconds = 0,
) -> wire.LogPage:
    deadline = time.monotonic() + wait
    query = {"what": "logs", "task": task, "attempt": attempt, "tail": tail, "limit": limit, "cursor": cursor}
    while True:
        page = await run_in_threadpool(
            lambda: sharing.read(call.engine, call.job, site, wire.LogPage, **query)
        )
        if (
            page["cursor"] != cursor
            or page["done"]
            or time.monotonic() >= deadline
            or call.engine.bell.is_closed
        ):
            return page
        await asyncio.sleep(_LOOK_EVERY)


@router.get("/jobs/{job}/sites/{site}/metrics")
def read_site_metrics(
    call: ReadingJob,
    site: SiteName,
    name: Annotated[list[str] | None, Query(max_length=100)] = None,
    points: Annotated[int | None, Query(ge=5)] = None,
) -> list[wire.Series]:
    """Thinned to 60,000 points in all."""
    return sharing.read(
        call.engine, call.job, site, list[wire.Series], what="metrics", names=name or [], points=points
    )


@router.get("/jobs/{job}/sites/{site}/archive/outputs", response_class=StreamingResponse, responses=TAR)
def download_site_outputs(call: ReadingJob, site: SiteName, path: Within = "") -> StreamingResponse:
    return as_download(*sharing.download(call.engine, call.job, site, path))
