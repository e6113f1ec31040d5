"""Holds the rules that sweeps, workflows and services share as parents of other jobs."""

from typing import Literal, NamedTuple

from rota.lifecycle import requests, reviews
from rota.lifecycle.model import Job
from rota.lifecycle.reasons import IN_LINE, Reason
from rota.lifecycle.status import CountingStatus, ServiceStatus
from rota.spec.references.syntax import scope_of
from rota.spec.references.validation import first_reference_problem
from rota.wire import Failure

_OUTCOMES = ("succeeded", "stopped early", "failed", "cancelled", "skipped")


class Request(NamedTuple):
    """A request to a group reaches its children too. `cancel_all` spares no clean-up or replica."""

    action: Literal["cancel", "cancel_all", "pause", "resume", "prioritise", "remove", "restore"]
    user: str
    priority: int | None = None

    @property
    def reaches_ended_jobs(self) -> bool:
        return self.action in ("remove", "restore")


def apply(request: Request, job: Job, now: float) -> Request | None:
    """Applies a request to one job, and returns the request that its children must get, if any.

    A workflow's clean-ups still run, and a service's replicas drain, unless it is cancelled a second time.
    """
    match request.action:
        case "cancel" | "cancel_all":
            if job.desired == "cancel":
                request = request._replace(action="cancel_all")
            requests.cancel(job, request.user, now)
            if request.action == "cancel" and isinstance(job.status, ServiceStatus):
                return None
        case "pause":
            requests.pause(job, request.user, now)
        case "resume":
            requests.resume(job, request.user, now)
        case "prioritise":
            requests.prioritise(job, request.priority or 0, request.user, now)
        case "remove":
            requests.remove(job, request.user, now)
        case "restore":
            requests.restore(job, request.user, now)
    return None if job.has_tasks or job.inputs_pending else request


def for_child(request: Request, child: Job) -> Request | None:
    """Returns what a request to its group means for this child, or None if the child is left as it is."""
    if request.reaches_ended_jobs:
        return request
    if not requests.is_open(child):
        return None
    if request.action == "cancel":
        is_clean_up = child.spec.when == "always" and child.state != "review" and not is_held(child)
        return request._replace(action="resume" if is_clean_up else "cancel_all")
    if request.action == "pause" and child.state == "review":
        return None
    return None if request.action == "resume" and is_held(child) else request


def adopt(parent: Job, child: Job, now: float) -> None:
    """Turns a copy of a sweep or service, with its own id and spec, into that parent's queued child."""
    child.parent = child.uncounted_by = parent.id
    child.params, child.gpus = child.spec.params, 0
    child.submitted_at, child.state, child.why = now, "queued", IN_LINE
    child.started_at = child.score = child.failure = child.ran_for = child.attempt_started_at = None
    child.approval = parent.approval and parent.approval | {"digest": reviews.digest_of(child)}
    child.note(now, "submitted", f"made by the {parent.kind} {parent.id}")


def count(parent: Job, child: Job, outcome: str | None = None) -> None:
    """Counts a child's end. Call it once for each child, in the transaction that acts on that end."""
    status, outcome = CountingStatus.of(parent), outcome or child.state
    status.outcomes = status.outcomes | {outcome: status.outcomes.get(outcome, 0) + 1}
    child.uncounted_by = None


def describe_outcomes(parent: Job) -> str:
    counts = CountingStatus.of(parent).outcomes
    return ", ".join(f"{counts[outcome]:,} {outcome}" for outcome in _OUTCOMES if counts.get(outcome))


def describe_progress(parent: Job) -> Reason:
    if not isinstance(status := parent.status, CountingStatus):
        return Reason("not_ready", "its replicas are starting")
    ended = f"{status.ended:,} of {status.total:,} {status.child_noun} have ended"
    return Reason("running", f"{ended}: {describe_outcomes(parent)}" if status.ended else ended)


def is_held(job: Job) -> bool:
    return job.state == "paused" and job.reason_code == "manual_start"


def problem_with_references(job: Job) -> str | None:
    """Checks the job's references again, now that their values are known."""
    folders = dict.fromkeys(job.inputs.get("folders", ()), "/")
    swept = job.spec.sweep.grid_point(0) if job.spec.sweep else {}
    given = job.inputs.get("values", {}) | folders | {f"params.{name}": each for name, each in swept.items()}
    return first_reference_problem(job.spec, scope_of(job.spec, job, given))


def failure_of(child: Job) -> Failure | None:
    """Returns the child's failure as its parent keeps it, which says whose log to read."""
    return child.failure and child.failure | {"job": child.failure.get("job", child.id)}
