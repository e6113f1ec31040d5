"""Routes for reviewers."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict

from rota import wire
from rota.api.context import Cursor, PageSize, ReadingJob, ReviewingJob, SignedIn, find_job
from rota.api.routing import StrictRoute
from rota.control import dossiers, views
from rota.control.access import Permission
from rota.control.actions import Actions
from rota.errors import InvalidInput
from rota.spec.fields import Line
from rota.store.listing.filters import JobFilter

router = APIRouter(tags=["reviews"], route_class=StrictRoute)


class Verdict(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    note: Line | None = None
    digest: Line | None = None
    """The approval's digest as the reviewer saw it, or its start."""


class Consent(Verdict):
    standing: bool = False
    """Of another site's job: also approve every later one with this digest."""


@router.get("/reviews")
def list_reviews(call: SignedIn, limit: PageSize = 50, cursor: Cursor = None) -> wire.JobPage:
    """The jobs that wait for a review which the caller may give. Newest first."""
    caller = call.caller
    queues = None if caller.is_admin else caller.queues_for(Permission.REVIEW_JOB)
    with call.engine.stores.database.read() as connection:
        return views.page(
            connection, JobFilter(["review"], within="*", not_of=caller.name, among=queues), cursor, limit
        )


@router.get("/jobs/{job}/review")
def show_review(call: ReadingJob) -> wire.Dossier:
    """All that an approval covers, and what has changed since the last one."""
    return dossiers.dossier(*call)


@router.post("/jobs/{job}/approve")
def approve_job(call: ReviewingJob, request: Request, verdict: Consent | None = None) -> wire.JobSummary:
    """By its id or a prefix of that, never by its name."""
    job = find_job(call.engine, call.job)
    # Its owner could give another job the name that the reviewer has just typed as a prefix.
    if request.path_params["job"] == job.name != job.id:
        raise InvalidInput(
            f"{job.name} is the name of job {job.id}; approve by id, as `rota reviews` lists it"
        )
    actions = Actions(call.engine, call.caller, job.id)
    return actions.review(approved=True, **(verdict or Consent()).model_dump())


@router.post("/jobs/{job}/reject")
def reject_job(call: ReviewingJob, verdict: Verdict | None = None) -> wire.JobSummary:
    """The job fails, with the note as its reason."""
    return Actions(*call).review(approved=False, standing=False, **(verdict or Verdict()).model_dump())
