from typing import Annotated, get_args

from fastapi import APIRouter, Body, Query
from fastapi.responses import StreamingResponse

from rota import wire
from rota.api.dependencies import ChangingJob, ReadingJob, WaitSeconds
from rota.api.routes.files import TAR, Within, as_download
from rota.api.routes.logs import MAX_PAGE_BYTES, Attempt, PageBytes, Tail
from rota.api.strict_route import StrictRoute
from rota.control.federation.jobs import sharing
from rota.control.jobs import shares as job_shares
from rota.control.jobs.log_views import SearchQuery, WindowQuery
from rota.spec.fields import SiteName
from rota.wire.log_views import LogMatches, LogWindow

router = APIRouter(tags=["sites"], route_class=StrictRoute)

_Parts = Annotated[tuple[wire.Shared, ...], Body()]


@router.put("/jobs/{job}/shares")
def share_job(call: ChangingJob, shares: Annotated[list[wire.Shared], Body(embed=True)]) -> wire.JobSummary:
    """Sets all that the job's other sites may read of this site's part."""
    return job_shares.change(*call, add=shares, remove={*get_args(wire.Shared)} - {*shares})


@router.patch("/jobs/{job}/shares")
def change_job_shares(call: ChangingJob, add: _Parts = (), remove: _Parts = ()) -> wire.JobSummary:
    """Shares more or less with the job's other sites, and leaves the rest as it is."""
    return job_shares.change(*call, add, remove)


@router.get("/jobs/{job}/sites/{site}/why")
def explain_site(call: ReadingJob, site: SiteName) -> wire.Explanation:
    return sharing.read(call.context, call.job, site, wire.Explanation, what="messages")


@router.get("/jobs/{job}/sites/{site}/logs")
async def read_site_logs(
    call: ReadingJob,
    site: SiteName,
    task: str | None = None,
    attempt: Attempt = None,
    tail: Tail = None,
    cursor: str | None = None,
    limit: PageBytes = MAX_PAGE_BYTES,
    wait: WaitSeconds = 0,
) -> wire.LogPage:
    query = {"task": task, "attempt": attempt, "tail": tail, "limit": limit, "cursor": cursor}
    return await sharing.wait_for_logs(call.context, call.job, site, query, wait)


@router.get("/jobs/{job}/sites/{site}/logs/window")
def read_site_log_window(
    call: ReadingJob, site: SiteName, query: Annotated[WindowQuery, Query()]
) -> LogWindow:
    return sharing.read_window(call.context, call.job, site, query)


@router.get("/jobs/{job}/sites/{site}/logs/matches")
def search_site_logs(call: ReadingJob, site: SiteName, query: Annotated[SearchQuery, Query()]) -> LogMatches:
    return sharing.search_logs(call.context, call.job, site, query)


@router.get("/jobs/{job}/sites/{site}/metrics")
def read_site_metrics(
    call: ReadingJob,
    site: SiteName,
    name: Annotated[list[str] | None, Query(max_length=100)] = None,
    points: Annotated[int | None, Query(ge=5)] = None,
) -> list[wire.Series]:
    """Returns the other site's series, thinned to 60,000 points in all."""
    return sharing.read(
        call.context, call.job, site, list[wire.Series], what="metrics", names=name or [], points=points
    )


@router.get("/jobs/{job}/sites/{site}/archive/outputs", response_class=StreamingResponse, responses=TAR)
def download_site_outputs(call: ReadingJob, site: SiteName, path: Within = "") -> StreamingResponse:
    return as_download(*sharing.download(call.context, call.job, site, path))
