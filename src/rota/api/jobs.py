"""Routes that submit, list, show and change jobs."""

import asyncio
import time
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from rota import wire
from rota.api.context import (
    ChangingJob,
    ChangingRemovedJob,
    Cursor,
    PageSize,
    ReadingJob,
    SignedIn,
    Submitting,
    WaitSeconds,
    call_of,
    find_job,
)
from rota.api.intake import Intake
from rota.api.routing import StrictRoute
from rota.control import clones, previews, submit, views, why
from rota.control.actions import Actions
from rota.control.drafts import JobRequest, Origin
from rota.control.submit import Application
from rota.errors import InvalidInput
from rota.spec.fields import Line, TimeLimit
from rota.spec.models import Priority
from rota.spec.schema import job_schema
from rota.store import queries
from rota.store.listing.counts import count_by_state
from rota.store.listing.filters import JobFilter

MAX_BATCH = 10_000
_SWEEP_PAUSE = 0.05

router = APIRouter(tags=["jobs"], route_class=StrictRoute)


class Submission(JobRequest, Origin):
    pass


class Batch(Origin):
    jobs: Annotated[list[JobRequest], Field(max_length=MAX_BATCH)]
    idempotency_key: Annotated[
        Line | None, Field(description="Of the whole list, whose jobs then have none of their own.")
    ] = None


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
) -> JobFilter:
    sight = call_of(request).caller.sight
    return JobFilter(
        state or (), owner, queue, name, label or (), removed, sight, within, kinds=kind or (), search=search
    )


Wanted = Annotated[JobFilter, Depends(_filter)]


async def _submit(request: Request, application: Application) -> list[wire.Receipt]:
    intake: Intake = request.app.state.intake
    size = request.headers.get("content-length")
    return await intake.submit(application, int(size) if size else None)


@router.post("/jobs", status_code=201, responses={200: {"model": wire.Receipt}})
async def submit_job(
    call: Submitting, submission: Submission, request: Request, response: Response
) -> wire.Receipt:
    """Stores a job. With an idempotency key that is known, it answers 200 with the first job."""
    (receipt,) = await _submit(request, Application(call.caller, [submission], submission))
    response.status_code = 201 if receipt["created"] else 200
    return receipt


@router.post("/previews")
def preview_job(call: Submitting, submission: Submission) -> wire.Preview:
    """A dry run: what the job would be rendered to. Its code need not be uploaded, and nothing is stored."""
    return previews.preview(*call, submission, submission)


@router.post("/checks")
def check_job(call: Submitting, request: JobRequest) -> wire.Findings:
    """For editors: a file's problems are the answer, and not an error. Nothing is stored."""
    return submit.check(*call, request)


@router.get("/schema")
def show_job_schema(_: SignedIn) -> dict[str, Any]:
    """The JSON Schema of job files."""
    return job_schema()


@router.post("/batches", status_code=201)
async def submit_batch(call: Submitting, batch: Batch, request: Request) -> list[wire.Receipt]:
    """Stores all the jobs, or none."""
    if batch.idempotency_key and any(each.idempotency_key for each in batch.jobs):
        raise InvalidInput("give an `idempotency_key` to the batch or to its jobs, not to both")
    return await _submit(request, Application(call.caller, batch.jobs, batch, batch.idempotency_key))


@router.get("/jobs")
def list_jobs(call: SignedIn, wanted: Wanted, limit: PageSize = 50, cursor: Cursor = None) -> wire.JobPage:
    """The caller's own and those of their queues, newest first."""
    with call.engine.stores.database.read() as connection:
        return views.page(connection, wanted, cursor, limit)


@router.get("/counts")
def count_jobs(call: SignedIn, wanted: Wanted) -> dict[str, int]:
    """How many jobs are in each state."""
    with call.engine.stores.database.read() as connection:
        return count_by_state(connection, wanted)


@router.get("/jobs/{job}")
def show_job(call: ReadingJob) -> wire.JobInfo:
    if call.engine.exchange:
        call.engine.exchange.store_counts()
    with call.engine.stores.database.read() as connection:
        return views.info(connection, queries.find(connection, call.job))


@router.get("/jobs/{job}/summary")
async def summarise_job(
    call: ReadingJob, wait: WaitSeconds = 0, even_removed: bool = False
) -> wire.JobSummary:
    """With `wait`, it answers once the job has ended or the time is up."""
    deadline = time.monotonic() + wait
    row = await run_in_threadpool(find_job, call.engine, call.job, even_removed)
    if wait and row.state not in wire.FINAL_STATES:
        with call.engine.bell.listening(row.id) as listener:
            while True:
                row = await run_in_threadpool(find_job, call.engine, row.id, True)
                left = deadline - time.monotonic()
                if row.state in wire.FINAL_STATES or left <= 0 or call.engine.bell.is_closed:
                    break
                await listener.wait(left)
                if row.kind == "sweep":
                    # It changes with every trial, and a look at each change would slow them.
                    await asyncio.sleep(_SWEEP_PAUSE)
    return views.summary(row)


@router.get("/jobs/{job}/record")
def show_record(call: ReadingJob) -> wire.JobRecord:
    """The job as it was submitted, its native form, and what each attempt was rendered to."""
    with call.engine.stores.database.read() as connection:
        return views.record(connection, queries.find(connection, call.job))


@router.get("/jobs/{job}/timeline")
def read_timeline(call: ReadingJob, cursor: Cursor = None, limit: PageSize = 1000) -> wire.Timeline:
    """What has happened to the jobs of a sweep or workflow, in order. To follow, go on until `done`."""
    with call.engine.stores.database.read() as connection:
        return views.timeline(connection, queries.find(connection, call.job, removed=None), cursor, limit)


@router.get("/jobs/{job}/why")
def explain_job(call: ReadingJob) -> wire.Explanation:
    return why.explain(*call)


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
    """While it waits."""
    return Actions(*call).prioritise(priority)


@router.post("/jobs/{job}/clone", status_code=201)
def clone_job(call: ReadingJob, _: Submitting, request: clones.CloneRequest | None = None) -> wire.Receipt:
    return clones.clone(*call, request or clones.CloneRequest())


@router.delete("/jobs/{job}")
def remove_job(call: ChangingJob, force: bool = False) -> wire.JobSummary:
    """Hides the job until it is purged. `force` cancels it first."""
    return Actions(*call).remove(force=force)


@router.post("/jobs/{job}/restore")
def restore_job(call: ChangingRemovedJob) -> wire.JobSummary:
    """Brings back a removed job that is not yet purged."""
    return Actions(*call).restore()
