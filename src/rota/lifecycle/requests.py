"""What users may ask of a job."""

from rota.errors import Conflict, InvalidInput
from rota.lifecycle.attempts import stop
from rota.lifecycle.endings import EXIT_CANCELLED, finish
from rota.lifecycle.model import Job
from rota.lifecycle.reasons import Reason
from rota.text import format_duration


def cancel(job: Job, user: str, now: float) -> None:
    end_early(job, Reason("cancelled", f"cancelled by {user}"), now)


def end_early(job: Job, reason: Reason, now: float) -> None:
    if _is_decided(job) or job.request == "cancel":
        return
    if job.has_live_attempt:
        job.request = "cancel"
        stop(job, "interrupted", reason, now)
    elif _has_begun_as_a_group(job):
        job.request = "cancel"
        job.move(now, "stopping", reason)
    else:
        finish(job, "cancelled", reason, EXIT_CANCELLED, now)


def pause(job: Job, user: str, now: float) -> None:
    _require_open(job, "paused")
    if job.state == "review":
        raise Conflict(f"job {job.id} waits for a review, so it cannot be paused; cancel it if need be")
    reason = Reason("paused", f"paused by {user}")
    if job.state == "paused" or job.request == "pause":
        return
    if _has_begun_as_a_group(job):
        job.request = "pause"
        job.move(now, "stopping", reason)
        return
    if not job.has_live_attempt:
        job.not_before = job.passed_at = job.reserved_at = None
        job.move(now, "paused", reason)
        return
    job.request = "pause"
    if job.verdict in (None, "interrupted"):
        stop(job, "interrupted", reason, now)


def resume(job: Job, user: str, now: float) -> None:
    _require_open(job, "resumed")
    reason = Reason("resumed", f"resumed by {user}")
    if job.state == "paused":
        job.move(now, job.ready_state, reason)
        job.why = job.ready_reason if job.awaits else reason
    elif job.request == "pause" and not job.runs:
        job.request = None
        job.move(now, "running", reason)
    elif job.request == "pause":
        job.request = None
        if job.verdict == "interrupted":
            job.why = reason


def extend(job: Job, timeout: float, user: str, now: float) -> None:
    _require_open(job, "given more time")
    if not job.runs:
        raise Conflict(f"{job.id} is a {job.kind}, and a timeout is each job's own; extend one of its jobs")
    if job.verdict == "timeout":
        raise Conflict(f"job {job.id} has already timed out; go on with `rota clone --resume {job.id}`")
    if job.pact:
        raise Conflict(
            f"the sites of job {job.id} have agreed on its timeout; submit it again with a longer one"
        )
    if job.approval:
        raise Conflict(f"the review of job {job.id} covers its timeout; submit it again with a longer one")
    if job.timeout is None:
        raise Conflict(f"job {job.id} has no timeout, so there is none to extend")
    if timeout < job.timeout:
        raise InvalidInput(
            f"job {job.id} may run for {format_duration(job.timeout)} already; give a longer time, in total"
        )
    if timeout > job.timeout:
        job.timeout = timeout
        job.note(now, "extended", f"timeout set to {format_duration(timeout)} by {user}")


def prioritise(job: Job, priority: int, user: str, now: float) -> None:
    _require_open(job, "given another priority")
    if priority != job.priority:
        job.priority = priority
        job.note(now, "prioritised", f"priority set to {priority} by {user}")


def remove(job: Job, user: str, now: float, *, force: bool) -> None:
    if not (force or _is_decided(job) or job.request == "cancel"):
        raise Conflict(f"job {job.id} is {job.state}; cancel it first, or use `rota rm --force`")
    cancel(job, user, now)
    if job.removed_at is None:
        job.removed_at = now
        job.note(now, "removed", f"removed by {user}")


def restore(job: Job, user: str, now: float) -> None:
    if job.removed_at is not None:
        job.removed_at = None
        job.note(now, "restored", f"restored by {user}")


def _has_begun_as_a_group(job: Job) -> bool:
    return not (job.runs or job.awaits or job.state == "review")


def _is_decided(job: Job) -> bool:
    at_every_site = job.accord is not None and job.accord.order.step == "end"
    return job.is_final or job.outcome is not None or job.verdict == "succeeded" or at_every_site


def _require_open(job: Job, action: str) -> None:
    if _is_decided(job) or job.request == "cancel":
        state = f"has {job.state}" if job.state in ("succeeded", "failed") else f"is {job.state}"
        raise Conflict(
            f"job {job.id} {state}, so it cannot be {action}; run it again with `rota clone {job.id}`"
        )
