"""Tracks how long tasks have really run. The wall clock also counts a suspend, and its own steps.

Such time is skipped: the job's `placed_at` and `attempt_started_at` move by as much, so that whatever is
counted from them stays right. The times that users see are never moved.
"""

from rota.lifecycle.facts import Skipped
from rota.lifecycle.model import Job, Task
from rota.text import format_duration

_MIN_REPORTED_SKIP = 10.0
_MAX_RESTART_DELAY = 5.0


def spent(job: Job, now: float) -> float:
    return max(now - job.attempt_started_at, 0) if job.attempt_started_at else 0


def end_of(job: Job, task: Task, now: float) -> float:
    """Returns when the task ended, or else now, shifted as the job's times have been."""
    if task.ended_at is None:
        return now
    return min(task.ended_at + job.skipped - task.skipped_before - task.skipped, now)


def begin_run(job: Job, task: Task) -> None:
    task.skipped_before, task.skipped = job.skipped, 0


def skip(job: Job, task: Task, fact: Skipped, now: float) -> None:
    """Every task reports the same suspend, and the job is moved once."""
    task.skipped = fact.seconds
    _move(job, task.skipped_before + task.skipped - job.skipped, now)


def skip_a_late_restart(job: Job, now: float) -> None:
    """Nothing ran if all the job's tasks were due to restart while there was no server to do that."""
    due = [task.not_before or now for task in job.tasks if task.is_live]
    if due and now - max(due) > _MAX_RESTART_DELAY:
        _move(job, now - max(due), now)


def close(job: Job, now: float) -> None:
    """Call once the attempt's tasks have all ended."""
    last = max((end_of(job, task, now) for task in job.tasks), default=now)
    job.ran_for, job.attempt_started_at = (job.ran_for or 0) + spent(job, last), None


def pause_group(group: Job, now: float) -> None:
    """A sweep, workflow or service has no attempts, so its time counts from its start or its last resume."""
    if group.started_at is not None:
        since = group.attempt_started_at or group.started_at
        group.ran_for, group.attempt_started_at = (group.ran_for or 0) + now - since, None


def resume_group(group: Job, now: float) -> None:
    if group.ran_for is not None:
        group.attempt_started_at = now


def _move(job: Job, seconds: float, now: float) -> None:
    job.skipped += seconds
    job.placed_at = job.placed_at and job.placed_at + seconds
    job.attempt_started_at = job.attempt_started_at and job.attempt_started_at + seconds
    if seconds >= _MIN_REPORTED_SKIP:
        job.note(now, "clock", f"{format_duration(seconds)} in which it did not run are not counted")
