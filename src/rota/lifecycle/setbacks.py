"""Decides what becomes of a job when Rota itself cannot take its next step."""

from collections.abc import Sequence

from rota.lifecycle import run_time
from rota.lifecycle.endings import finish
from rota.lifecycle.facts import Ended, Fact
from rota.lifecycle.model import Job
from rota.lifecycle.reasons import Reason


def internal_error(error: Exception) -> Reason:
    """The error's own text stays in the server's log, since it may hold a secret or be of another job."""
    text = f"Rota met an error of its own ({type(error).__name__}), which the server's log describes"
    return Reason("internal_error", text)


def put_off(job: Job, cause: Reason, until: float, now: float, *, is_first: bool) -> None:
    """Says what holds the job up, at no cost to its attempts or retries."""
    text = f"{cause.text}; trying again"
    if job.state == "queued":
        job.why, job.not_before = Reason(cause.code, text), max(until, job.not_before or 0)
    elif job.has_live_attempt or job.reservation:
        job.blocked_by = text
    if is_first and not job.is_final:
        job.note(now, "put_off", text)


def give_up(job: Job, facts: Sequence[Fact], cause: Reason, now: float) -> bool:
    """Fails a job whose tasks are all gone, to free its resources. Returns whether they were gone."""
    ends = {fact.key: fact for fact in facts if isinstance(fact, Ended)}
    live = [task for task in job.tasks if task.is_live]
    if not job.has_live_attempt or any(job.key_of(task) not in ends for task in live):
        return False
    for task in live:
        end = ends[job.key_of(task)]
        task.state = "succeeded" if end.exit_code == 0 else "failed"
        task.exit_code, task.ended_at = end.exit_code, end.at
        job.has_outputs |= end.has_outputs
    job.stop_cause = job.desired = None
    run_time.close(job, now)
    finish(job, "failed", Reason(cause.code, f"its tasks have ended, but {cause.text}"), 1, now)
    return True
