from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Query, Request, Response
from pydantic import AwareDatetime, Field

from rota import wire
from rota.api.dependencies import (
    ChangingJob,
    ChangingRemovedJob,
    Cursor,
    PageSize,
    ReadingJob,
    SignedIn,
    Submitting,
    WaitSeconds,
    call_of,
)
from rota.api.strict_route import StrictRoute
from rota.api.submit_batcher import SubmitBatcher
from rota.control.jobs import bulk, listing, lookup, views, why
from rota.control.jobs.actions import Actions
from rota.control.submission import clones, dry_run, submit
from rota.control.submission.models import JobRequest, Origin, SubmitRequest
from rota.errors import InvalidInput
from rota.spec.fields import Line, StrictModel, TimeLimit
from rota.spec.models import Priority
from rota.spec.param_filters import parse_filter
from rota.spec.schema import job_schema
from rota.store.jobs.listing.filters import JobFilter

MAX_BATCH = 10_000
_LIST_CURSOR = r"^[0-9]{1,18}(_-?(inf|[0-9]{1,20}(\.[0-9]{1,25})?(e[-+][0-9]{1,3})?))?$"

router = APIRouter(tags=["jobs"], route_class=StrictRoute)


class Submission(JobRequest, Origin):
    pass


class Batch(Origin):
    jobs: Annotated[list[JobRequest], Field(max_length=MAX_BATCH)]
    idempotency_key: Annotated[
        Line | None, Field(description="This key covers the whole list, so its jobs have none of their own.")
    ] = None


class BulkRequest(StrictModel):
    ids: Annotated[list[Line], Field(max_length=wire.MAX_BULK_IDS)] | None = None
    """Limits the action to the jobs with these whole ids. It is required if there is no filter."""
    force: bool = False
    """Lets `remove` cancel a job that has not ended."""


async def _filter(
    request: Request,
    state: Annotated[list[wire.JobState] | None, Query(max_length=20)] = None,
    kind: Annotated[list[wire.JobKind] | None, Query(max_length=20)] = None,
    owner: str | None = None,
    queue: str | None = None,
    name: Annotated[str | None, Query(max_length=255, description="`*` stands for any characters.")] = None,
    label: Annotated[list[str] | None, Query(max_length=20, description="`key` or `key=value`.")] = None,
    search: Annotated[str, Query(max_length=255, description="Part of a name, or the start of an id.")] = "",
    removed: bool = False,
    within: Annotated[
        str | None, Query(description="The id of a sweep or workflow, or `*` for all jobs.")
    ] = None,
    param: Annotated[
        list[str] | None,
        Query(max_length=20, description="`name`, `name=value`, or a comparison such as `name<=0.1`."),
    ] = None,
    since: Annotated[AwareDatetime | None, Query(description="Submitted then or later.")] = None,
    until: Annotated[AwareDatetime | None, Query(description="Submitted before then.")] = None,
) -> JobFilter:
    if since and until and since >= until:
        raise InvalidInput(
            "the range of time is empty: it must start before it ends, and a day stands for its start"
        )
    visibility = call_of(request).caller.visibility
    wanted = JobFilter(state or (), owner, queue, name, label or (), removed, visibility, within)
    start, end = (at.timestamp() if at else None for at in (since, until))
    params = tuple(map(parse_filter, param or ()))
    return replace(wanted, kinds=kind or (), search=search, params=params, since=start, until=end)


Wanted = Annotated[JobFilter, Depends(_filter)]


async def _submit(request: Request, submission: SubmitRequest) -> list[wire.SubmitResult]:
    batcher: SubmitBatcher = request.app.state.submit_batcher
    size = request.headers.get("content-length")
    return await batcher.submit(submission, int(size) if size else None)


@router.post("/jobs", status_code=201, responses={200: {"model": wire.SubmitResult}})
async def submit_job(
    call: Submitting, submission: Submission, request: Request, response: Response
) -> wire.SubmitResult:
    """Stores a job. With an idempotency key that is known, it answers 200 with the first job."""
    (result,) = await _submit(request, SubmitRequest(call.caller, [submission], submission))
    response.status_code = 201 if result["created"] else 200
    return result


@router.post("/previews")
def preview_job(call: Submitting, submission: Submission) -> wire.Preview:
    """Renders the job as a dry run. Its code need not be uploaded, and nothing is stored."""
    return dry_run.preview(*call, submission, submission)


@router.post("/checks")
def check_job(call: Submitting, request: JobRequest) -> wire.CheckResult:
    """Returns a job file's problems as an answer, not as an error, for editors. Nothing is stored."""
    return submit.check(*call, request)


@router.get("/schema")
def show_job_schema(_: SignedIn) -> dict[str, Any]:
    """Returns the JSON Schema of job files."""
    return job_schema()


@router.post("/batches", status_code=201)
async def submit_batch(call: Submitting, batch: Batch, request: Request) -> list[wire.SubmitResult]:
    """Stores all the jobs, or none."""
    if batch.idempotency_key and any(each.idempotency_key for each in batch.jobs):
        raise InvalidInput("give an `idempotency_key` to the batch or to its jobs, not to both")
    return await _submit(request, SubmitRequest(call.caller, batch.jobs, batch, batch.idempotency_key))


@router.get("/jobs")
def list_jobs(
    call: SignedIn,
    wanted: Wanted,
    limit: PageSize = 50,
    cursor: Annotated[str | None, Query(pattern=_LIST_CURSOR, description="The last page's `next`.")] = None,
    metric: Annotated[list[str] | None, Query(max_length=20, description="Metrics to include.")] = None,
    sort: Annotated[str | None, Query(description="A metric to sort by, with the lowest first.")] = None,
    reverse: Annotated[bool, Query(description="Puts the highest value of `sort` first.")] = False,
) -> wire.JobPage:
    """Returns the caller's own jobs and those of their queues, by default newest first."""
    return listing.page(call.context, wanted, cursor, limit, metric or (), sort, reverse)


@router.get("/metric-names")
def list_metric_names(call: SignedIn, wanted: Wanted) -> list[str]:
    """Returns the names of the metrics of the newest 200 jobs that pass the filters."""
    return listing.metric_names(call.context, wanted)


@router.get("/counts")
def count_jobs(call: SignedIn, wanted: Wanted) -> dict[str, int]:
    """Returns how many jobs are in each state."""
    return listing.counts(call.context, wanted)


@router.get("/jobs/{job}")
def show_job(call: ReadingJob) -> wire.JobInfo:
    return views.info(call.context, call.job)


@router.get("/jobs/{job}/summary")
async def summarise_job(
    call: ReadingJob, wait: WaitSeconds = 0, even_removed: bool = False
) -> wire.JobSummary:
    """Returns the job's summary. With `wait`, it answers once the job has ended or the time is up."""
    return await lookup.summary(call.context, call.job, wait, even_removed)


@router.get("/jobs/{job}/record")
def show_record(call: ReadingJob) -> wire.JobRecord:
    """Returns the job as it was submitted, its native form, and what each attempt was rendered to."""
    return views.record(call.context, call.job)


@router.get("/jobs/{job}/timeline")
def read_timeline(call: ReadingJob, cursor: Cursor = None, limit: PageSize = 1000) -> wire.Timeline:
    """Returns the events of a sweep's or workflow's jobs, in order. To follow, repeat until `done`."""
    return views.timeline(call.context, call.job, cursor, limit)


@router.get("/jobs/{job}/graph")
def show_graph(call: ReadingJob) -> dict[str, list[str]]:
    """Returns, for each job of a workflow, the names of the jobs that it needs."""
    return lookup.graph(call.context, call.job)


@router.get("/jobs/{job}/why")
def explain_job(call: ReadingJob) -> wire.Explanation:
    return why.explain(*call)


@router.get("/bulk/{action}")
def select_jobs(call: SignedIn, action: wire.BulkAction, wanted: Wanted) -> list[str]:
    """Returns the ids of the jobs that a POST with the same filters would act on now."""
    return bulk.select(*call, action, wanted)


@router.post("/bulk/{action}")
def change_jobs(
    call: SignedIn, action: wire.BulkAction, wanted: Wanted, body: BulkRequest | None = None
) -> wire.BulkResult:
    """Acts on every job that passes the filters, and checks the caller's permission on each.

    Filters choose the caller's own jobs, unless `owner` names another user or is `*`.
    """
    body = body or BulkRequest()
    return bulk.act(*call, action, wanted, body.ids, force=body.force)


@router.post("/jobs/{job}/cancel")
def cancel_job(call: ChangingJob) -> wire.JobSummary:
    return Actions(*call).cancel()


@router.post("/jobs/{job}/pause")
def pause_job(call: ChangingJob) -> wire.JobSummary:
    return Actions(*call).pause()


@router.post("/jobs/{job}/resume")
def resume_job(call: ChangingJob) -> wire.JobSummary:
    return Actions(*call).resume()


@router.post("/jobs/{job}/proceed")
def proceed_with_job(call: ChangingJob) -> wire.JobSummary:
    """Lets a federated job start without the sites that are still reviewing it."""
    return Actions(*call).proceed()


@router.post("/jobs/{job}/extend")
def extend_job(call: ChangingJob, timeout: Annotated[TimeLimit, Body(embed=True)]) -> wire.JobSummary:
    """Sets a longer timeout, in total."""
    return Actions(*call).extend(timeout)


@router.post("/jobs/{job}/priority")
def prioritise_job(call: ChangingJob, priority: Annotated[Priority, Body(embed=True)]) -> wire.JobSummary:
    """Sets the job's priority, and that of its open children."""
    return Actions(*call).prioritise(priority)


@router.post("/jobs/{job}/clone", status_code=201)
def clone_job(
    call: ReadingJob, _: Submitting, request: clones.CloneRequest | None = None
) -> wire.SubmitResult:
    return clones.clone(*call, request or clones.CloneRequest())


@router.delete("/jobs/{job}")
def remove_job(call: ChangingJob, force: bool = False) -> wire.JobSummary:
    """Hides the job until it is purged. `force` cancels it first."""
    return Actions(*call).remove(force=force)


@router.post("/jobs/{job}/restore")
def restore_job(call: ChangingRemovedJob) -> wire.JobSummary:
    """Brings back a removed job that is not yet purged."""
    return Actions(*call).restore()
