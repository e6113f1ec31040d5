"""Begins an attempt, applies its tasks' facts, and stops it when a count or a time limit is reached."""

from collections.abc import Callable, Iterable, Sequence

from rota.lifecycle import endings, limits, run_time, values
from rota.lifecycle.causes import diagnose
from rota.lifecycle.facts import Ended, Fact, Leaving, Noticed, Reported, Skipped, Started
from rota.lifecycle.limits import Liveness
from rota.lifecycle.model import NEVER_STARTED, Job, Placement, StopCause, Task, task_slots
from rota.lifecycle.reasons import IN_LINE, Reason
from rota.text import format_bytes, format_duration, plural

_PEER_TIMEOUT = 5.0


def begin(job: Job, placements: Sequence[Placement], now: float) -> None:
    job.attempt += 1
    if status := job.federation_status:
        status.stage, status.expires_at, status.asks = "started", None, 0
        status.started_with = status.order.sites
    job.attempt_started_at = job.passed_at = job.reserved_at = None
    job.skipped, job.ran_for = 0, job.ran_for or 0
    placed = zip(task_slots(job.spec), placements, strict=True)
    job.tasks = [
        Task(job.attempt, position, role, replica, placement.node, list(placement.gpus))
        for position, ((role, replica), placement) in enumerate(placed)
    ]
    tasks = plural(len(job.tasks), "task")
    job.move(now, "starting", Reason("starting", f"attempt {job.attempt} is starting {tasks}"))


def record_cluster(job: Job, cluster: str, now: float) -> None:
    """Records where the next attempt runs, and warns if the job's files are on another cluster."""
    if job.cluster not in (None, cluster):
        warning = f"it moves to {cluster} without the checkpoints and files it left on {job.cluster}"
        job.note(now, "warning", warning)
    job.cluster = cluster


def observe(job: Job, facts: Iterable[Fact], now: float) -> None:
    """Applies facts in the order that they happened, since the first count reached decides."""
    tasks = {job.key_of(task): task for task in job.tasks if task.is_live}
    for fact in sorted(facts, key=lambda fact: (isinstance(fact, Ended), fact.at)):
        task = tasks.get(fact.key)
        if task is None or not task.is_live or job.key_of(task) != fact.key:
            continue
        if isinstance(fact, Started):
            _started(job, task, fact, now)
        elif isinstance(fact, Noticed):
            task.reason, task.node, task.pod = fact.blocked_by, fact.node or task.node, fact.pod or task.pod
        elif isinstance(fact, Reported):
            values.add(job, fact.values)
        elif isinstance(fact, Skipped):
            run_time.skip(job, task, fact, now)
        elif isinstance(fact, Leaving):
            if job.stop_cause is None:
                stop(job, "lost", Reason("lost", f"{task.name} was lost: {fact.why}"), now)
        else:
            _ended(job, task, fact, now)


def advance(
    job: Job,
    now: float,
    liveness: Liveness | None = None,
    close: Callable[[Job, float], None] = endings.close_attempt,
) -> None:
    """Takes the steps that are due. With no `liveness`, no time limit passes.

    `close` decides what becomes of the job once its attempt has no live task.
    """
    if job.state == "queued" and job.not_before is not None and job.not_before <= now:
        job.not_before = None
        job.why = IN_LINE
    if not job.has_live_attempt:
        return
    if job.not_before and (job.not_before <= now or not any(task.is_live for task in job.tasks)):
        stop(job, "failed", endings.blame(endings.first_failure(job)), now)
    run_time.skip_a_late_restart(job, now)
    if liveness and job.stop_cause is None and (limit := limits.passed(job, now, liveness)):
        stop(job, limit.cause, limit.reason, now)
    for task in job.tasks:
        if task.not_before is not None and (job.stop_cause or task.not_before <= now):
            task.not_before = None
    blocked = (f"{task.name}: {task.reason}" for task in job.tasks if task.is_live and task.reason)
    job.blocked_by = next(blocked, None)
    if not any(task.is_live for task in job.tasks):
        if job.stop_cause == "lost" and not any(task.lost for task in job.tasks):
            # The task that was leaving ended by itself first.
            job.stop_cause = "failed" if endings.failing_roles(job) else "interrupted"
        run_time.close(job, now)
        close(job, now)


def next_deadline(job: Job, now: float = 0, liveness: Liveness | None = None) -> float | None:
    """Returns when `advance` next has something to do."""
    times = [job.not_before, *(task.not_before for task in job.tasks)]
    times += [limits.next_check(job, now, liveness)] if liveness else []
    if (status := job.federation_status) and not job.is_ending:
        times += [status.expires_at, status.due_at, status.resumes_at, status.blame_at]
    return min((time for time in times if time is not None), default=None)


def stop(job: Job, cause: StopCause, reason: Reason, now: float) -> None:
    job.stop_cause, job.not_before = cause, None
    if any(task.is_live for task in job.tasks):
        job.move(now, "stopping", reason)
    else:
        job.why = reason


def preempt(job: Job, reason: str, now: float) -> None:
    """Stops the job. It is queued again once its tasks are gone, at no cost to its retries."""
    if job.reservation:
        release_reservation(job, now)
    elif _is_undecided(job):
        job.preemptions += 1
        job.note(now, "preempted", reason)
        stop(job, "interrupted", Reason("preempted", reason), now)


def release_reservation(job: Job, now: float) -> None:
    assert job.federation_status is not None
    job.federation_status.stage = "ready"
    job.move(now, "queued", Reason("preempted", "its reservation was taken back"))


def stop_flood(job: Job, task: str, limit: int, now: float) -> None:
    """Stops a job whose log is too long, since dropping lines would break the promise of a whole log."""
    if _is_undecided(job):
        reason = f"the log of {task} passed {format_bytes(limit)}, the site's `monitoring.log_limit`"
        reason += "; print less, or write data to $ROTA_OUTPUT_DIR"
        stop(job, "flooded", Reason("log_too_long", reason), now)


def stop_unused(job: Job, now: float) -> None:
    if job.state == "running" and _is_undecided(job):
        job.desired = "cancel"
        reason = Reason("idle", f"unused for {format_duration(job.spec.idle_timeout or 0)}")
        stop(job, "interrupted", reason, now)


def _is_undecided(job: Job) -> bool:
    return job.has_live_attempt and job.stop_cause is None and job.not_before is None


def _started(job: Job, task: Task, fact: Started, now: float) -> None:
    if task.state != "running":
        task.state, task.reason, task.pid, task.started_at = "running", "", fact.pid, fact.at
        task.failure = None
        run_time.begin_run(job, task)
    job.started_at = job.started_at or fact.at
    job.attempt_started_at = job.attempt_started_at or fact.at
    if job.state == "starting" and all(task.started_at for task in job.tasks):
        job.move(now, "running", Reason("running", f"attempt {job.attempt} is running"))


def _ended(job: Job, task: Task, fact: Ended, now: float) -> None:
    if fact.timed_out and job.stop_cause is None:
        stop(job, "timeout", limits.timed_out(job), now)
    if task.state != "running":
        run_time.begin_run(job, task)
    job.has_outputs |= fact.has_outputs
    if fact.is_cut_off:
        job.cut_off = task.attempt
    for warning in filter(None, (fact.warning, *fact.warnings)):
        job.note(now, "warning", warning)
    task.exit_code, task.signal = fact.exit_code, fact.signal
    task.ended_at, task.status = fact.at, fact.status
    if fact.stopped:
        before = f"; before that it {task.reason}" if task.failure and task.reason else ""
        task.state, task.reason = "cancelled", f"stopped by Rota{before}"
    elif fact.exit_code == 0 and not (fact.lost or fact.out_of_memory or fact.cause):
        task.state, task.reason, task.failure = "succeeded", "", None
    else:
        _failed(job, task, fact, now)
    if job.stop_cause is None:
        _stop_if_decided(job, task, now)
    elif job.stop_cause == "timeout" and _has_failed_in_time(job, task, now):
        stop(job, "lost" if task.lost else "failed", endings.blame(endings.first_failure(job)), now)


def _has_failed_in_time(job: Job, task: Task, now: float) -> bool:
    """Returns whether the task failed before the deadline, though its end was reported after it."""
    ends_the_attempt = task.state == "failed" and (task.lost or task.role in endings.failing_roles(job))
    return ends_the_attempt and run_time.end_of(job, task, now) < (limits.deadline(job) or 0)


def _failed(job: Job, task: Task, fact: Ended, now: float) -> None:
    failure = diagnose(fact, job)
    task.failure, task.reason = failure, failure["summary"].removeprefix(f"{task.name} ")
    may_restart = not fact.lost and fact.cause not in NEVER_STARTED and job.stop_cause is None
    if may_restart and endings.allows(job.spec.roles[task.role].restarts, task.restarts):
        delay = endings.back_off(job, task.restarts)
        task.restarts += 1
        task.state, task.not_before = "starting", now + delay
        task.exit_code = task.signal = task.ended_at = task.pid = None
        message = f"{failure['summary']}; restart {task.restarts} in {format_duration(delay)}"
        job.note(now, "task_restarted", message)
    else:
        task.state, task.lost = "failed", bool(fact.lost)
        job.note(now, "task_failed", failure["summary"])


def _stop_if_decided(job: Job, task: Task, now: float) -> None:
    has_failed = task.state == "failed"
    if has_failed and (task.lost or task.never_started or task.role in endings.failing_roles(job)):
        failure = endings.first_failure(job)
        if failure["cause"] == "peer_lost":
            # The peer is most likely on its way out, with the real cause. Stopping it would hide that.
            job.not_before = job.not_before or now + _PEER_TIMEOUT
        else:
            stop(job, "lost" if task.lost else "failed", endings.blame(failure), now)
    elif job.not_before is None and job.federation_status is None and (reason := endings.completion(job)):
        stop(job, "succeeded", Reason("complete", reason), now)
