"""A job that needs a review runs only as it was when someone else approved it."""

import hashlib
import json

from rota.errors import Conflict, Forbidden
from rota.lifecycle.endings import finish
from rota.lifecycle.groups import HELD
from rota.lifecycle.model import Job
from rota.wire import Approval


def digest_of(job: Job) -> str:
    """The spec names its images by digest. Defaults are left out, so that a new key changes no digest."""
    covered: list[object] = [
        job.spec.model_dump(mode="json", exclude_defaults=True),
        job.code,
        job.queue,
        job.owner,
    ]
    # What earlier jobs of its workflow report is not known yet.
    covered += [
        sorted(each for each in job.inputs.get("values", {}).items() if not each[0].startswith("jobs."))
    ]
    return hashlib.sha256(json.dumps(covered, sort_keys=True).encode()).hexdigest()


def require(job: Job, why: str, now: float) -> None:
    job.approval = Approval(digest=digest_of(job), why=why, verdict="pending", reviewer=None, note=None)
    job.move(now, "review", f"waiting for a review: {why}")


def decide(
    job: Job, reviewer: str, *, approved: bool, note: str | None, digest: str | None, now: float
) -> None:
    """`digest` is of what the reviewer saw."""
    if reviewer == job.owner:
        raise Forbidden("nobody reviews their own job; ask another of the queue's reviewers")
    if digest and job.approval and not job.approval["digest"].startswith(digest):
        raise Conflict(f"job {job.id} has the digest {job.approval['digest']}, which is not the one you saw")
    verdict = "approved" if approved else "rejected"
    if job.approval and (job.approval["verdict"], job.approval["reviewer"]) == (verdict, reviewer):
        return
    if job.approval is None or job.state != "review":
        raise Conflict(f"job {job.id} is {job.state}, and waits for no review")
    job.approval = job.approval | {
        "verdict": "approved" if approved else "rejected",
        "reviewer": reviewer,
        "note": note,
    }
    told = f"{verdict} by {reviewer}{f': {note}' if note else ''}"
    if approved:
        job.note(now, "approved", told)
        is_held = job.awaits and job.spec.manual
        job.state, job.reason = ("paused", HELD) if is_held else (job.ready_state, job.ready_reason)
    else:
        finish(job, "failed", told, 1, now)


def check(job: Job) -> None:
    """Before each attempt."""
    if job.approval and (job.approval["verdict"], job.approval["digest"]) != ("approved", digest_of(job)):
        raise Conflict("it is no longer the job that was approved")
