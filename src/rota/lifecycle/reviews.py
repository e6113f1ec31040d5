"""Ensures that a job that needs a review runs only as it was when someone else approved it."""

import hashlib
import json
from typing import Literal

from rota.errors import Conflict, Forbidden
from rota.lifecycle.endings import finish
from rota.lifecycle.model import Job
from rota.lifecycle.reasons import HELD, Reason
from rota.wire import Approval


def digest_of(job: Job) -> str:
    """Hashes what an approval covers, with pinned images. Defaults are left out, so new keys change none."""
    free = job.federation_spec.free if job.federation_spec else {}
    params = {name: value for name, value in job.spec.params.items() if f"params.{name}" not in free}
    spec = job.spec.model_copy(update={"params": params}).model_dump(mode="json", exclude_defaults=True)
    # What earlier jobs of its workflow report is not known yet.
    values = job.inputs.get("values", {}).items()
    bound = sorted(each for each in values if not each[0].startswith("jobs.") and each[0] not in free)
    covered: list[object] = [spec, job.code, job.queue, job.owner, bound]
    later = job.spec.inputs_from_needs
    placed = {path: each for path, each in job.inputs.get("placed", {}).items() if path not in later}
    if any(given := [placed, job.inputs.get("stdin"), job.inputs.get("variables")]):
        covered.append(given)
    if resumed := job.inputs.get("resumed"):
        covered.append(resumed)
    if federated := job.federation_spec:
        covered += [federated.coordinator, federated.terms.model_dump(), free, federated.lineage]
        covered += [federated.whole, job.unix_user, federated.fingerprints]
    return hashlib.sha256(json.dumps(covered, sort_keys=True).encode()).hexdigest()


def pending(job: Job, why: str) -> Approval:
    return Approval(digest=digest_of(job), why=why, verdict="pending", reviewer=None, note=None)


def waiting(approval: Approval) -> Reason:
    return Reason("review", f"waiting for a review: {approval['why']}")


def require(job: Job, why: str, now: float) -> None:
    job.approval = pending(job, why)
    job.move(now, "review", waiting(job.approval))


def decide(
    job: Job, reviewer: str, *, approved: bool, note: str | None, digest: str | None, now: float
) -> None:
    """Approves or rejects the job. `digest` identifies what the reviewer saw."""
    if reviewer == job.owner:
        raise Forbidden("nobody reviews their own job; ask another of the queue's reviewers")
    require_digest(job, digest)
    verdict: Literal["approved", "rejected"] = "approved" if approved else "rejected"
    if job.approval and (job.approval["verdict"], job.approval["reviewer"]) == (verdict, reviewer):
        return
    if job.approval is None or job.state != "review":
        raise Conflict(f"job {job.id} is {job.state}, and waits for no review")
    job.approval = job.approval | {"verdict": verdict, "reviewer": reviewer, "note": note}
    message = f"{verdict} by {reviewer}{f': {note}' if note else ''}"
    if approved:
        job.note(now, "approved", message)
        is_held = job.inputs_pending and job.spec.manual
        job.state, job.why = ("paused", HELD) if is_held else (job.ready_state, job.ready_reason)
    else:
        finish(job, "failed", Reason("rejected", message), 1, now)


def require_digest(job: Job, digest: str | None) -> None:
    if digest and job.approval and not job.approval["digest"].startswith(digest):
        raise Conflict(f"job {job.id} has the digest {job.approval['digest']}, which is not the one you saw")


def check(job: Job) -> None:
    """Refuses to start an attempt of a job that has changed since its approval."""
    if job.approval and (job.approval["verdict"], job.approval["digest"]) != ("approved", digest_of(job)):
        raise Conflict("it is no longer the job that was approved")
