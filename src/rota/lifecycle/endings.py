"""Decides what follows an attempt once all its tasks are gone: a retry, a pause or a final state."""

import math
from collections import Counter

from rota.lifecycle.model import HOPELESS, Job
from rota.lifecycle.reasons import Reason
from rota.lifecycle.status import TrialStatus
from rota.spec.fields import Limit
from rota.text import format_duration, plural
from rota.wire import Failure, JobState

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
    """Returns why the attempt counts as a success, or None if it does not."""
    roles = job.spec.roles
    counted = [task for task in job.tasks if not roles[task.role].helper]
    succeeded = Counter(task.role for task in counted if task.state == "succeeded")
    if succeeded.total() == len(counted):
        has_helpers = len(counted) != len(job.tasks)
        return "every task but the helpers succeeded" if has_helpers else "every task succeeded"
    for name, count in succeeded.items():
        if (enough := roles[name].succeed_after) and count >= enough:
            tasks = plural(roles[name].replicas, name + " task")
            return f"{count} of {tasks} succeeded, as succeed_after asks"
    have_ended = all(task.state in ("succeeded", "failed") and not task.lost for task in counted)
    if have_ended and not failing_roles(job):
        return f"{len(counted) - succeeded.total()} of {len(counted)} tasks failed, as fail_after allows"
    return None


def close_attempt(job: Job, now: float) -> None:
    stop_cause, job.stop_cause = job.stop_cause, None
    desired, job.desired = job.desired, None
    # A trial that ended by itself before its sweep's stop reached it has not been stopped early.
    if desired == "cancel" and not (_is_stopped_early(job) and _has_succeeded_whole(job)):
        if failing_roles(job):
            job.failure = first_failure(job)
        finish(job, "cancelled", job.why, EXIT_CANCELLED, now)
        return
    if stop_cause not in ("failed", "lost") and completion(job) and _failed_before_it_was_complete(job):
        stop_cause = "failed"
    # Work that was complete before the stop reached it is not done again.
    success = None if stop_cause in ("failed", "lost") else completion(job)
    if success and not job.spec.repeat:
        job.failure = None
        why = job.why if stop_cause == "succeeded" else Reason("complete", success)
        finish(job, "succeeded", why, 0, now)
        return

    if stop_cause is None and not success and all(task.state != "failed" for task in job.tasks):
        stop_cause = "interrupted"
        job.why = Reason("restored", "its tasks were stopped after the restored backup was made")
    reason, delay = job.why, 0.0
    if success:
        job.failure, cause, delay = None, Reason("complete", success), job.spec.backoff
        reason = Reason("repeating", f"{success}; starting again, as `repeat` asks")
    elif stop_cause != "interrupted":
        culprit = first_failure(job) if stop_cause in ("failed", "lost") else None
        # A job that ran out of time may have spent it restarting a task.
        job.failure = culprit or next((task.failure for task in job.tasks if task.failure), None)
        cause = blame(culprit) if culprit else job.why
        if culprit and culprit["cause"] == "lost" and job.infra_failures < FREE_LOSSES:
            job.infra_failures += 1
            again = f"starting again at no cost to its retries ({job.infra_failures} of {FREE_LOSSES})"
            reason = Reason("retrying", f"{cause.text}; {again}")
        elif _may_retry(job, stop_cause):
            delay = back_off(job, job.retries_used)
            job.retries_used += 1
            again = f"retry {job.retries_used} after {format_duration(delay)}"
            reason = Reason("retrying", f"{cause.text}; {again}")
        else:
            tries = f" (after {job.attempt} attempts)" if job.attempt > 1 else ""
            reason = Reason(cause.code, cause.text + tries)
            finish(job, "failed", reason, exit_code_of(culprit, stop_cause), now)
            return
    if desired == "pause":
        text = reason.text if stop_cause == "interrupted" else f"paused after this: {cause.text}"
        job.move(now, "paused", Reason("paused", text))
    else:
        job.not_before = now + delay if delay else None
        job.move(now, "queued", reason)


def _is_stopped_early(job: Job) -> bool:
    return isinstance(job.status, TrialStatus) and job.status.stopped_early


def _has_succeeded_whole(job: Job) -> bool:
    return bool(completion(job)) and not job.spec.repeat and not _failed_before_it_was_complete(job)


def blame(failure: Failure) -> Reason:
    return Reason("lost" if failure["cause"] == "lost" else "task_failed", failure["summary"])


def exit_code_of(culprit: Failure | None, cause: str | None) -> int:
    return EXIT_TIMEOUT if cause in ("timeout", "stalled") else (culprit and culprit["exit_code"]) or 1


def abandon(job: Job, reason: Reason, now: float) -> None:
    """Fails a job whose attempt was placed but cannot be started."""
    for task in job.tasks:
        task.state, task.reason, task.ended_at = "cancelled", "never started", now
    finish(job, "failed", reason, 1, now)


def finish(job: Job, state: JobState, reason: Reason, exit_code: int, now: float) -> None:
    job.exit_code, job.not_before = exit_code, None
    # A job that wrote none of what `outputs` names is warned of that as its outputs are saved.
    if job.has_outputs or (state == "succeeded" and job.tasks and job.spec.outputs):
        job.note(now, "stopping", "saving its outputs")
        job.state, job.why, job.pending_state, job.blocked_by = "stopping", reason, state, None
    else:
        job.ended_at = now
        job.move(now, state, reason)


def outputs_saved(job: Job, digest: str | None, warnings: list[str], unread: str | None, now: float) -> None:
    """Gives the job its final state. `unread` names a file that could not be saved, and says why."""
    if job.pending_state is None:
        return
    for warning in warnings:
        job.note(now, "warning", warning)
    state, job.pending_state = job.pending_state, None
    if unread and state == "succeeded":
        state, job.exit_code = "failed", 1
        job.why = Reason(
            "outputs_not_saved",
            f"its tasks succeeded, but Rota cannot save {unread}; all its files stay where they were written "
            "until it is purged. Fix that, or leave it out with `outputs`, and run it again",
        )
    job.outputs, job.ended_at = digest, now
    job.move(now, state, job.why)


def is_hopeless(job: Job, stop_cause: str | None) -> bool:
    return stop_cause == "flooded" or bool(job.failure and job.failure["cause"] in HOPELESS)


def _may_retry(job: Job, stop_cause: str | None) -> bool:
    if is_hopeless(job, stop_cause):
        return False
    return allows(job.spec.retries, job.retries_used) or (stop_cause == "stalled" and job.retries_used == 0)


def first_failure(job: Job) -> Failure:
    """Returns the likeliest cause. A lost task comes first, as it is noticed late, and a lost peer last."""
    roles = failing_roles(job)
    failures = [
        ((not task.lost, task.failure["cause"] == "peer_lost", task.ended_at), task.failure)
        for task in job.tasks
        if task.failure and task.state == "failed" and (task.lost or task.never_started or task.role in roles)
    ]
    return min(failures, key=lambda entry: entry[0])[1]


def _failed_before_it_was_complete(job: Job) -> bool:
    """Compares the times of the tasks' ends, since they are not always reported in that order."""

    def moment(role: str, state: str, count: Limit | None) -> float:
        ends = sorted(task.ended_at or 0 for task in job.tasks if (task.role, task.state) == (role, state))
        return ends[count - 1] if isinstance(count, int) and count <= len(ends) else math.inf

    roles = job.spec.roles
    if all(task.state != "failed" for task in job.tasks):
        return False
    if (failed := min(moment(name, "failed", role.fail_after) for name, role in roles.items())) == math.inf:
        return False
    all_done = max(task.ended_at or 0 for task in job.tasks if not roles[task.role].helper)
    enough = (moment(name, "succeeded", role.succeed_after) for name, role in roles.items())
    return failed < min(all_done, *enough)
