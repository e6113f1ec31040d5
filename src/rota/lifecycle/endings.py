"""What follows an attempt once all its tasks are gone: a retry, a pause or a final state."""

from collections import Counter

from rota.lifecycle.model import Job, Task
from rota.spec.fields import Limit
from rota.text import format_duration, plural
from rota.wire import JobState

FREE_LOSSES = 10
MAX_BACKOFF = 300.0
EXIT_TIMEOUT = 124
EXIT_CANCELLED = 130


def allows(limit: Limit, used: int) -> bool:
    return limit == "unlimited" or used < limit


def back_off(job: Job, earlier: int) -> float:
    return min(job.spec.backoff * 2.0 ** min(earlier, 60), max(MAX_BACKOFF, job.spec.backoff))


def failing_roles(job: Job) -> set[str]:
    failed = Counter(task.role for task in job.tasks if task.state == "failed")
    return {role for role, count in failed.items() if not allows(job.spec.roles[role].fail_after, count)}


def completion(job: Job) -> str | None:
    """Why the attempt counts as a success, if it does."""
    roles = job.spec.roles
    counted = [task for task in job.tasks if not roles[task.role].helper]
    succeeded = Counter(task.role for task in counted if task.state == "succeeded")
    if succeeded.total() == len(counted):
        return (
            "every task succeeded"
            if len(counted) == len(job.tasks)
            else "every task but the helpers succeeded"
        )
    for name, count in succeeded.items():
        if (enough := roles[name].succeed_after) and count >= enough:
            return (
                f"{count} of {plural(roles[name].replicas, name + ' task')} succeeded, as succeed_after asks"
            )
    if all(task.state in ("succeeded", "failed") and not task.lost for task in counted) and not failing_roles(
        job
    ):
        return f"{len(counted) - succeeded.total()} of {len(counted)} tasks failed, as fail_after allows"
    return None


def close_attempt(job: Job, now: float) -> None:
    verdict, job.verdict = job.verdict, None
    request, job.request = job.request, None
    if request == "cancel":
        finish(job, "cancelled", job.reason, EXIT_CANCELLED, now)
        return
    # Work that was complete before the stop reached it is not done again.
    if verdict not in ("failed", "lost") and (success := completion(job)):
        job.failure = None
        finish(job, "succeeded", job.reason if verdict == "succeeded" else success, 0, now)
        return

    reason, delay = job.reason, 0.0
    if verdict != "interrupted":
        culprit = _culprit(job) if verdict in ("failed", "lost") else None
        job.failure = culprit.failure if culprit else None
        cause = job.failure["summary"] if job.failure else job.reason
        if culprit and culprit.lost and job.losses < FREE_LOSSES:
            job.losses += 1
            reason = f"{cause}; starting again at no cost to its retries ({job.losses} of {FREE_LOSSES})"
        elif allows(job.spec.retries, job.retries_used) or (verdict == "stalled" and job.retries_used == 0):
            delay = back_off(job, job.retries_used)
            job.retries_used += 1
            reason = f"{cause}; retry {job.retries_used} after {format_duration(delay)}"
        else:
            exit_code = (culprit.exit_code or 1) if culprit else EXIT_TIMEOUT
            finish(job, "failed", cause + _tries(job), exit_code, now)
            return
    if request == "pause":
        job.move(now, "paused", reason if verdict == "interrupted" else f"paused after this: {cause}")
    else:
        job.not_before = now + delay if delay else None
        job.move(now, "queued", reason)


def abandon(job: Job, problem: str, now: float) -> None:
    """Fails a job whose attempt was placed but cannot be started."""
    for task in job.tasks:
        task.state, task.reason, task.ended_at = "cancelled", "never started", now
    finish(job, "failed", f"could not start: {problem}", 1, now)


def finish(job: Job, state: JobState, reason: str, exit_code: int, now: float) -> None:
    job.exit_code, job.not_before = exit_code, None
    if job.has_outputs:
        job.note(now, "stopping", "saving its outputs")
        job.state, job.reason, job.outcome, job.obstacle = "stopping", reason, state, None
    else:
        job.ended_at = now
        job.move(now, state, reason)


def outputs_saved(job: Job, digest: str, warnings: list[str], now: float) -> None:
    if job.outcome is None:
        return
    for warning in warnings:
        job.note(now, "warning", warning)
    state, job.outcome = job.outcome, None
    job.outputs, job.ended_at = digest, now
    job.move(now, state, job.reason)


def _culprit(job: Job) -> Task:
    """The task that failed first. A loss is noticed late, so it goes before the failures that it causes."""
    roles = failing_roles(job)
    candidates = [task for task in job.tasks if task.state == "failed" and (task.lost or task.role in roles)]
    return min(candidates, key=lambda task: (not task.lost, task.ended_at))


def _tries(job: Job) -> str:
    return f" (after {job.attempt} attempts)" if job.attempt > 1 else ""
