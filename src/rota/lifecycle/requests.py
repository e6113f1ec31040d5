"""Applies a user's request to one job, or refuses it. `groups` says what it means for the job's children."""

from rota.errors import Conflict, InvalidInput
from rota.lifecycle import run_time
from rota.lifecycle.attempts import stop
from rota.lifecycle.endings import EXIT_CANCELLED, finish
from rota.lifecycle.model import Job
from rota.lifecycle.reasons import Reason
from rota.text import format_duration


def cancel(job: Job, user: str, now: float) -> None:
    end_early(job, Reason("cancelled", f"cancelled by {user}"), now)


def end_early(job: Job, reason: Reason, now: float) -> None:
    if not is_open(job):
        return
    if job.has_live_attempt:
        job.desired = "cancel"
        stop(job, "interrupted", reason, now)
    elif _has_begun_as_a_group(job):
        job.desired = "cancel"
        job.move(now, "stopping", reason)
    else:
        finish(job, "cancelled", reason, EXIT_CANCELLED, now)


def pause(job: Job, user: str, now: float) -> None:
    _require_open(job, "paused")
    if job.state == "review":
        raise Conflict(f"job {job.id} waits for a review, so it cannot be paused; cancel it if need be")
    reason = Reason("paused", f"paused by {user}")
    if job.state == "paused" or job.desired == "pause":
        return
    if _has_begun_as_a_group(job):
        job.desired = "pause"
        job.move(now, "stopping", reason)
    elif job.has_live_attempt:
        job.desired = "pause"
        if job.stop_cause in (None, "interrupted"):
            stop(job, "interrupted", reason, now)
    else:
        job.not_before = job.passed_at = job.reserved_at = None
        job.move(now, "paused", reason)


def resume(job: Job, user: str, now: float) -> None:
    _require_open(job, "resumed")
    reason = Reason("resumed", f"resumed by {user}")
    if job.state == "paused":
        if not job.has_tasks:
            run_time.resume_group(job, now)
        job.move(now, job.ready_state, reason)
        job.why = job.ready_reason if job.inputs_pending else reason
    elif job.desired == "pause" and not job.has_tasks:
        job.desired = None
        job.move(now, "running", reason)
    elif job.desired == "pause":
        job.desired = None
        if job.stop_cause == "interrupted":
            job.why = reason


def extend(job: Job, timeout: float, user: str, now: float) -> None:
    _require_open(job, "given more time")
    if not job.has_tasks:
        raise Conflict(f"{job.id} is a {job.kind}, and a timeout is each job's own; extend one of its jobs")
    if job.stop_cause == "timeout":
        raise Conflict(f"job {job.id} has already timed out; go on with `rota clone --resume {job.id}`")
    advice = "submit it again with a longer one"
    if job.federation_spec:
        raise Conflict(f"the sites of job {job.id} have agreed on its timeout; {advice}")
    if job.approval:
        raise Conflict(f"the review of job {job.id} covers its timeout; {advice}")
    if job.timeout is None:
        raise Conflict(f"job {job.id} has no timeout, so there is none to extend")
    if timeout < job.timeout:
        allowed = format_duration(job.timeout)
        raise InvalidInput(f"job {job.id} may run for {allowed} already; give a longer time, in total")
    if timeout > job.timeout:
        job.timeout = timeout
        job.note(now, "extended", f"timeout set to {format_duration(timeout)} by {user}")


def prioritise(job: Job, priority: int, user: str, now: float) -> None:
    _require_open(job, "given another priority")
    if priority != job.priority:
        job.priority = priority
        job.note(now, "prioritised", f"priority set to {priority} by {user}")


def require_removable(job: Job) -> None:
    if is_open(job):
        raise Conflict(f"job {job.id} is {job.state}; cancel it first, or use `rota rm --force`")


def remove(job: Job, user: str, now: float) -> None:
    cancel(job, user, now)
    if job.removed_at is None:
        job.removed_at = now
        job.note(now, "removed", f"removed by {user}")


def restore(job: Job, user: str, now: float) -> None:
    if job.removed_at is not None:
        job.removed_at = None
        job.note(now, "restored", f"restored by {user}")


def _has_begun_as_a_group(job: Job) -> bool:
    return not (job.has_tasks or job.inputs_pending or job.state == "review")


def is_open(job: Job) -> bool:
    """Returns False once the job's end is decided, even if its tasks or other sites have yet to stop."""
    ends_at_every_site = job.federation_status is not None and job.federation_status.order.step == "end"
    return not (job.is_ending or job.stop_cause == "succeeded" or ends_at_every_site)


def _require_open(job: Job, action: str) -> None:
    if not is_open(job):
        state = f"has {job.state}" if job.state in ("succeeded", "failed") else f"is {job.state}"
        advice = f"run it again with `rota clone {job.id}`"
        raise Conflict(f"job {job.id} {state}, so it cannot be {action}; {advice}")
