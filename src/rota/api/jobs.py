"""Routes that submit, list, show and change jobs."""

import time
from typing import Annotated

from fastapi import APIRouter, Body, Depends, Query, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from rota import wire
from rota.api.context import Call, JobReference, WaitSeconds, find_job
from rota.control import actions, previews, submit, views, why
from rota.lifecycle import requests
from rota.spec.fields import TimeLimit
from rota.store import queries
from rota.store.queries import JobFilter

MAX_BATCH = 10_000
MAX_PAGE = 1000

router = APIRouter(tags=["jobs"])


class Submission(submit.JobRequest, submit.Origin):
    pass


class Batch(submit.Origin):
    jobs: Annotated[list[submit.JobRequest], Field(max_length=MAX_BATCH)]


async def _filter(
    state: Annotated[list[wire.JobState] | None, Query(max_length=20)] = None,
    owner: str | None = None,
    queue: str | None = None,
    name: Annotated[str | None, Query(max_length=255, description="`*` stands for any characters.")] = None,
    label: Annotated[list[str] | None, Query(max_length=20, description="`key` or `key=value`.")] = None,
    removed: bool = False,
) -> JobFilter:
    return JobFilter(state or (), owner, queue, name, label or (), removed)


Wanted = Annotated[JobFilter, Depends(_filter)]


@router.post("/jobs", status_code=201, responses={200: {"model": wire.Receipt}})
def submit_job(call: Call, submission: Submission, response: Response) -> wire.Receipt:
    """Stores a job. With an idempotency key that is known, it answers 200 with the first job."""
    (receipt,) = submit.submit(call.engine, call.user, [submission], submission)
    response.status_code = 201 if receipt["created"] else 200
    return receipt


@router.post("/previews")
def preview_job(call: Call, submission: Submission) -> wire.Preview:
    """A dry run: what the job would be rendered to. Its code need not be uploaded, and nothing is stored."""
    return previews.preview(call.engine, call.user, submission, submission)


@router.post("/batches", status_code=201)
def submit_batch(call: Call, batch: Batch) -> list[wire.Receipt]:
    """Stores all the jobs, or none."""
    return submit.submit(call.engine, call.user, batch.jobs, batch)


@router.get("/jobs")
def list_jobs(
    call: Call,
    wanted: Wanted,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 50,
    cursor: Annotated[
        str | None, Query(pattern="^[0-9]{1,18}$", description="The last page's `next`.")
    ] = None,
) -> wire.JobPage:
    """Newest first."""
    with call.engine.stores.database.read() as connection:
        rows = queries.page(connection, wanted, before=int(cursor) if cursor else None, limit=limit + 1)
        total = sum(queries.counts(connection, wanted).values())
    following = str(rows[limit - 1].seq) if len(rows) > limit else None
    return wire.JobPage(jobs=[views.summary(row) for row in rows[:limit]], total=total, next=following)


@router.get("/counts")
def count_jobs(call: Call, wanted: Wanted) -> dict[str, int]:
    """How many jobs are in each state."""
    with call.engine.stores.database.read() as connection:
        return queries.counts(connection, wanted)


@router.get("/jobs/{job}")
def show_job(call: Call, job: JobReference) -> wire.JobInfo:
    with call.engine.stores.database.read() as connection:
        return views.info(connection, queries.find(connection, job))


@router.get("/jobs/{job}/summary")
async def summarise_job(
    call: Call, job: JobReference, wait: WaitSeconds = 0, even_removed: bool = False
) -> wire.JobSummary:
    """With `wait`, it answers once the job has ended or the time is up."""
    deadline = time.monotonic() + wait
    row = await run_in_threadpool(find_job, call.engine, job, even_removed)
    if wait and row.state not in wire.FINAL_STATES:
        with call.engine.bell.listening(row.id) as listener:
            while True:
                row = await run_in_threadpool(find_job, call.engine, row.id, True)
                left = deadline - time.monotonic()
                if row.state in wire.FINAL_STATES or left <= 0 or call.engine.bell.is_closed:
                    break
                await listener.wait(left)
    return views.summary(row)


@router.get("/jobs/{job}/record")
def show_record(call: Call, job: JobReference) -> wire.JobRecord:
    """The job as it was submitted, its native form, and what each attempt was rendered to."""
    with call.engine.stores.database.read() as connection:
        return views.record(connection, queries.find(connection, job))


@router.get("/jobs/{job}/why")
def explain_job(call: Call, job: JobReference) -> wire.Explanation:
    with call.engine.stores.database.read() as connection:
        return why.explain(connection, queries.find(connection, job))


@router.post("/jobs/{job}/cancel")
def cancel_job(call: Call, job: JobReference) -> wire.JobSummary:
    return actions.change(
        call.engine, job, lambda found, now: requests.cancel(found, call.user, now), removed=None
    )


@router.post("/jobs/{job}/pause")
def pause_job(call: Call, job: JobReference) -> wire.JobSummary:
    return actions.change(call.engine, job, lambda found, now: requests.pause(found, call.user, now))


@router.post("/jobs/{job}/resume")
def resume_job(call: Call, job: JobReference) -> wire.JobSummary:
    return actions.change(call.engine, job, lambda found, now: requests.resume(found, call.user, now))


@router.post("/jobs/{job}/extend")
def extend_job(
    call: Call, job: JobReference, timeout: Annotated[TimeLimit, Body(embed=True)]
) -> wire.JobSummary:
    """Sets a longer timeout, in total."""
    return actions.change(
        call.engine, job, lambda found, now: requests.extend(found, timeout, call.user, now)
    )


@router.post("/jobs/{job}/clone", status_code=201)
def clone_job(call: Call, job: JobReference, request: submit.CloneRequest | None = None) -> wire.Receipt:
    return submit.clone(call.engine, call.user, job, request or submit.CloneRequest())


@router.delete("/jobs/{job}")
def remove_job(call: Call, job: JobReference, force: bool = False) -> wire.JobSummary:
    """Hides the job until it is purged. `force` cancels it first."""
    return actions.change(
        call.engine, job, lambda found, now: requests.remove(found, call.user, now, force=force)
    )


@router.post("/jobs/{job}/restore")
def restore_job(call: Call, job: JobReference) -> wire.JobSummary:
    """Brings back a removed job that is not yet purged."""
    return actions.change(
        call.engine, job, lambda found, now: requests.restore(found, call.user, now), removed=True
    )
