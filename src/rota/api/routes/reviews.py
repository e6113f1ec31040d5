from fastapi import APIRouter, Request

from rota import wire
from rota.api.dependencies import Cursor, PageSize, ReadingJob, ReviewingJob, SignedIn
from rota.api.strict_route import StrictRoute
from rota.control.jobs import listing, lookup, standing_approvals
from rota.control.jobs.actions import Actions
from rota.control.reviews import details
from rota.spec.fields import Line, StrictModel

router = APIRouter(tags=["reviews"], route_class=StrictRoute)


class Verdict(StrictModel):
    note: Line | None = None
    digest: Line | None = None
    """The approval's digest, or its start, must be the one that the reviewer saw."""


class ApprovalRequest(Verdict):
    standing: bool = False
    """For another site's job, this also approves every later job with the same digest."""


@router.get("/reviews")
def list_reviews(call: SignedIn, limit: PageSize = 50, cursor: Cursor = None) -> wire.JobPage:
    """Returns the jobs that wait for a review which the caller may give, newest first."""
    return listing.to_review(*call, cursor, limit)


@router.get("/approvals")
def list_standing_approvals(call: SignedIn) -> list[wire.StandingApproval]:
    """Returns the standing approvals that the caller gave, and those in the queues that they review."""
    return standing_approvals.listing(*call)


@router.get("/jobs/{job}/review")
def show_review(call: ReadingJob) -> wire.ReviewDetails:
    """Returns all that an approval covers, and what has changed since the last one."""
    return details.details_of(*call)


@router.post("/jobs/{job}/approve")
def approve_job(
    call: ReviewingJob, request: Request, verdict: ApprovalRequest | None = None
) -> wire.JobSummary:
    """Approves the job, which must be named by its id or a prefix of that, never by its name."""
    job = lookup.id_to_approve(call.context, call.job, request.path_params["job"])
    actions = Actions(call.context, call.caller, job)
    return actions.review(approved=True, **(verdict or ApprovalRequest()).model_dump())


@router.post("/jobs/{job}/reject")
def reject_job(call: ReviewingJob, verdict: Verdict | None = None) -> wire.JobSummary:
    """Rejects the job, which fails with the note as its reason."""
    return Actions(*call).review(approved=False, standing=False, **(verdict or Verdict()).model_dump())
