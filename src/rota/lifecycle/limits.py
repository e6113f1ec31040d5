"""Checks an attempt's `timeout` and `stall_timeout`. One expires only if a task is seen running after it."""

from typing import NamedTuple, Protocol

from rota.lifecycle.model import Job, StopCause
from rota.lifecycle.reasons import Reason
from rota.text import format_duration

_MIN_CHECK_INTERVAL, _MAX_CHECK_INTERVAL = 0.1, 5.0


class Liveness(Protocol):
    """The backend reports when a live attempt last printed, and when it was last seen running."""

    def last_output(self, job: Job) -> float: ...

    def seen_running(self, job: Job) -> float | None: ...


class Limit(NamedTuple):
    at: float
    cause: StopCause
    reason: Reason


def timed_out(job: Job) -> Reason:
    return Reason("timeout", f"timed out after {format_duration(job.timeout or 0)}")


def deadline(job: Job) -> float | None:
    return job.timeout and job.attempt_started_at and job.attempt_started_at + job.timeout


def passed(job: Job, now: float, liveness: Liveness) -> Limit | None:
    if not (due := [limit for limit in _limits(job, liveness) if limit.at <= now]):
        return None
    seen_at = liveness.seen_running(job)
    return next((limit for limit in due if seen_at is not None and limit.at <= seen_at), None)


def next_check(job: Job, now: float, liveness: Liveness) -> float | None:
    at = min((limit.at for limit in _limits(job, liveness)), default=None)
    if at is None or at > now:
        return at
    return now + min(max((now - at) / 2, _MIN_CHECK_INTERVAL), _MAX_CHECK_INTERVAL)


def _limits(job: Job, liveness: Liveness) -> list[Limit]:
    if job.state not in ("starting", "running") or (since := job.attempt_started_at) is None:
        return []
    limits = [Limit(at, "timeout", timed_out(job))] if (at := deadline(job)) else []
    if silence := job.spec.stall_timeout:
        # A task that waits out a back-off and then starts afresh has not stalled.
        starts = [task.not_before or (task.started_at or 0) + task.skipped for task in job.tasks]
        reason = Reason("stalled", f"stalled: no task printed for {format_duration(silence)}")
        limits.append(Limit(max(since, liveness.last_output(job), *starts) + silence, "stalled", reason))
    return limits
