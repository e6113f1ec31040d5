"""Moves workflows on as their jobs end, and passes users' requests down to a group's jobs."""

from collections.abc import Callable, Iterable, Sequence

from rota.lifecycle import groups, requests, workflows
from rota.lifecycle.model import Job
from rota.spec.workflows import sources_of
from rota.store import groups as stored
from rota.store.jobs import Changes, load_jobs


def advance(changes: Changes, jobs: Sequence[Job], now: float) -> list[Job]:
    """Call with the jobs that may have changed. Returns those that this has changed in turn."""
    changed: list[Job] = []
    pending = [job for job in jobs if job.parent]
    while pending:
        ended = {job.id: job for job in pending if job.is_for_a_workflow_to_count}
        ready = {job.id: None for job in pending if job.state == "waiting" and job.awaits}
        pending = []
        for job in ended.values():
            (workflow,) = changes.load([str(job.parent)])
            workflows.count(workflow, job, now)
        unsound = [id for id, job in ended.items() if job.state != "succeeded"]
        for id, needed in stored.dependents(changes.connection, unsound):
            (job,) = changes.load([id])
            if not job.is_final and job.spec.when != "always":
                workflows.skip(job, ended[needed], now)
                pending.append(job)
        for job in _free_to_start(changes, [*ended, *ready]):
            if job.state == "waiting" and job.awaits:
                _release(changes, job, now)
                pending.append(job)
        changed += pending
    _finish_pausing(changes, [*jobs, *changed], now)
    return changed


def open_jobs_of(changes: Changes, group: Job) -> list[Job]:
    """Not one that only waits for its helpers to stop, which would refuse a request to the whole group."""
    found = [] if group.runs else changes.load(stored.uncounted(changes.connection, group.id))
    return [job for job in found if not job.is_ending and job.verdict != "succeeded"]


def cancel(changes: Changes, job: Job, user: str, now: float, *, with_clean_ups: bool = False) -> None:
    """A workflow's clean-ups still run, and a service's replicas drain, unless it is cancelled again."""
    with_clean_ups |= job.request == "cancel"
    requests.cancel(job, user, now)
    if job.kind == "service" and not with_clean_ups:
        return
    for each in open_jobs_of(changes, job):
        if with_clean_ups or each.spec.when != "always" or each.state == "review" or groups.is_held(each):
            cancel(changes, each, user, now, with_clean_ups=True)
        else:
            resume(changes, each, user, now)


def pause(changes: Changes, job: Job, user: str, now: float) -> None:
    requests.pause(job, user, now)
    for each in open_jobs_of(changes, job):
        if each.state != "review":
            pause(changes, each, user, now)


def resume(changes: Changes, job: Job, user: str, now: float) -> None:
    requests.resume(job, user, now)
    for each in open_jobs_of(changes, job):
        if not groups.is_held(each):
            resume(changes, each, user, now)


def for_all(changes: Changes, job: Job, change: Callable[[Job], None]) -> None:
    """To the job, and to all below it, ended or not."""
    change(job)
    for each in (
        [] if job.runs else changes.load(row.id for row in stored.children(changes.connection, job.id))
    ):
        for_all(changes, each, change)


def _free_to_start(changes: Changes, ids: list[str]) -> list[Job]:
    """Those of these jobs, and of the ones behind them, that have nothing left to wait for.

    A job that is skipped, cancelled or reused may end before those that it needs. What follows it must still
    wait for them, or a clean-up would run beside them and a reference would find nothing.
    """
    free: dict[str, Job] = {}
    while found := changes.load(stored.without_needs(changes.connection, ids)):
        free |= {job.id: job for job in found}
        # One that is yet to be counted has yet to skip its dependents.
        ids = stored.meet_needs(changes.connection, [job.id for job in found if not job.reports_to])
    return list(free.values())


def _release(changes: Changes, job: Job, now: float) -> None:
    (workflow,) = changes.load([str(job.parent)])
    if workflow.state == "paused" or workflow.request == "pause":
        job.move(now, "paused", workflow.why)
        return
    ids = stored.named(changes.connection, workflow.id, sources_of(job.spec))
    # They are only read, and may be thousands.
    others = load_jobs(changes.connection, (id for id in ids if id not in changes.jobs))
    sources = [*others, *(changes.jobs[id] for id in ids if id in changes.jobs)]
    workflows.release(job, {each.name: each for each in sources}, now)


def _finish_pausing(changes: Changes, jobs: Iterable[Job], now: float) -> None:
    """A group is paused once none of its jobs holds anything."""
    ids = dict.fromkeys(id for job in jobs for id in (job.parent, None if job.runs else job.id) if id)
    for group in changes.load(ids):
        if group.request != "pause" or group.is_final:
            continue
        resting = [id for id, job in changes.jobs.items() if job.state == "paused" or job.is_final]
        if not stored.has_active(changes.connection, group.id, resting):
            group.request = None
            group.move(now, "paused", group.why)
            _finish_pausing(changes, [group] if group.parent else [], now)
