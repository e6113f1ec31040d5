import json
import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row

from rota import wire
from rota.control.context import Context
from rota.control.jobs.sites import sites_of
from rota.errors import NotFound
from rota.lifecycle.model import Job
from rota.lifecycle.reasons import Code
from rota.lifecycle.status import ParentStatus, TrialStatus
from rota.lifecycle.values import as_printed
from rota.spec.arguments import command_of
from rota.spec.references.syntax import REFERENCE, scope_of, substitute
from rota.spec.workflows import MAX_JOBS
from rota.store.jobs import children, purge, queries
from rota.store.jobs.renderings import load_renderings
from rota.store.jobs.unit_of_work import parse_spec
from rota.text import timestamp


def _optional_timestamp(at: float | None) -> str | None:
    return None if at is None else timestamp(at)


def reason_of(job: Job | Row[Any]) -> str:
    detail = job.blocked_by or ("saving its outputs" if job.pending_state else None)
    return f"{job.reason}; {detail}" if detail else job.reason


def reason_code_of(job: Job | Row[Any]) -> Code:
    return "held_up" if job.blocked_by else "saving_outputs" if job.pending_state else job.reason_code


def explanation(job: Job | Row[Any]) -> wire.Explanation:
    return wire.Explanation(
        state=job.state,
        reason=reason_of(job),
        reason_code=reason_code_of(job),
        notes=[],
        failure=job.failure,
        estimated_start=None,
    )


def _duration(job: Job | Row[Any]) -> float | None:
    """A parent that was never paused, and a job from an earlier version of Rota, have no `ran_for`."""
    if job.started_at is None:
        return None
    until = job.ended_at or time.time()
    if job.ran_for is None:
        return round(until - job.started_at, 3)
    return round(job.ran_for + max(until - (job.attempt_started_at or until), 0), 3)


def summary(job: Job | Row[Any]) -> wire.JobSummary:
    return wire.JobSummary(
        id=job.id,
        name=job.name,
        kind=job.kind,
        parent=job.parent,
        owner=job.owner,
        queue=job.queue,
        priority=job.priority,
        labels=job.labels,
        state=job.state,
        reason=reason_of(job),
        reason_code=reason_code_of(job),
        attempt=job.attempt,
        exit_code=job.exit_code if job.ended_at else None,
        submitted_at=timestamp(job.submitted_at),
        started_at=_optional_timestamp(job.started_at),
        ended_at=_optional_timestamp(job.ended_at),
        duration=_duration(job),
    )


def info(context: Context, reference: str) -> wire.JobInfo:
    if context.federation:
        context.federation.flush_traffic()
    with context.stores.database.read() as connection:
        job = _find_until_purged(connection, reference)
        submission = queries.submission_of(connection, job.seq)
        spec = parse_spec(submission.spec)
        events, tasks = queries.events_of(connection, job.seq), queries.tasks_of(connection, job.seq)
        goal = spec.sweep.metric.goal if spec.sweep and spec.sweep.metric else None
        is_parent = isinstance(job.status, ParentStatus)
        child_rows = children.children(connection, job.id, goal=goal, limit=MAX_JOBS) if is_parent else []
        sites = sites_of(connection, job)
    scope = scope_of(spec, job, job.inputs.get("values"))
    results = as_printed(job.values, job.status).get("results")
    if not results and spec.results:
        is_known = all(name in scope or "." not in name for name in REFERENCE.findall(spec.results))
        results = substitute(spec.results, scope) if is_known else None
    return wire.JobInfo(
        **summary(job),
        cluster=job.cluster,
        project=spec.project,
        sites=sites,
        jobs=list(map(_child, child_rows)),
        best=_best(job, child_rows),
        params=spec.params,
        timeout=job.timeout,
        preemptible=job.preemptible,
        preemptions=job.preemptions,
        approval=job.approval,
        values=job.values,
        spellings=job.status.spellings,
        results=str(results) if results else None,
        failure=job.failure,
        warnings=[event.message for event in events if event.kind == "warning"],
        code=job.code,
        git=submission.git,
        cloned_from=submission.cloned_from,
        reused_from=(job.status.ran_as or submission.cloned_from) if job.reason_code == "reused" else None,
        removed_at=_optional_timestamp(job.removed_at),
        command=command_of(spec),
        tasks=list(map(_task, tasks)),
        events=list(map(_event, events)),
    )


def record(context: Context, reference: str) -> wire.JobRecord:
    with context.stores.database.read() as connection:
        job = _find_until_purged(connection, reference)
        submission, tasks = queries.submission_of(connection, job.seq), queries.tasks_of(connection, job.seq)
        renderings = load_renderings(connection, job.seq)
    attempts = {at: wire.Rendered(attempt=at, rendering=each, statuses={}) for at, each in renderings.items()}
    for task in tasks:
        if task.status:
            attempts[task.attempt]["statuses"][f"{task.role}-{task.replica}"] = task.status
    return wire.JobRecord(
        filename=submission.filename,
        source=submission.source,
        spec=json.loads(submission.spec),
        workdir=job.workdir,
        attempts=list(attempts.values()),
    )


def timeline(context: Context, reference: str, cursor: str | None, limit: int) -> wire.Timeline:
    with context.stores.database.read() as connection:
        group = queries.find(connection, reference, removed=None)
        rows, end = children.timeline(connection, group, int(cursor) if cursor else None, limit)
    events = [wire.ChildEvent(**_event(row), id=row.id, name=row.name) for row in rows]
    more = len(rows) == limit
    done = not more and group.state in wire.FINAL_STATES
    return wire.Timeline(events=events, cursor=str(end), more=more, done=done)


def _find_until_purged(connection: Connection, reference: str) -> Row[Any]:
    """A whole id finds a removed job too, so that its page can offer to restore it."""
    job = queries.find(connection, reference, removed=None)
    if job.removed_at is not None and purge.has_begun(connection, job.id):
        raise NotFound(f"job {job.id} is being deleted for good")
    return job


def _event(row: Row[Any]) -> wire.Event:
    return wire.Event(at=timestamp(row.at), kind=row.kind, message=row.message)


def _child(job: Row[Any]) -> wire.ChildJob:
    params = job.params | (best["params"] if (best := job.status.best_trial) else {})
    diverged = isinstance(job.status, TrialStatus) and job.status.diverged
    return wire.ChildJob(**summary(job), params=params, score=job.score, diverged=diverged)


def _best(sweep: Row[Any], trials: Sequence[Row[Any]]) -> wire.ChildJob | None:
    """A sweep that was reused has no trials of its own, and stands for its best."""
    if (best := sweep.status.best_trial) is None:
        return None
    return _child(next((trial for trial in trials if trial.id == best["id"]), trials[0] if trials else sweep))


def _task(task: Row[Any]) -> wire.TaskInfo:
    return wire.TaskInfo(
        name=f"{task.role}-{task.replica}",
        role=task.role,
        index=task.replica,
        attempt=task.attempt,
        state=task.state,
        reason=task.reason,
        exit_code=task.exit_code,
        signal=task.signal,
        restarts=task.restarts,
        node=task.node,
        pod=task.pod,
        gpus=task.gpus,
        pid=task.pid,
        started_at=_optional_timestamp(task.started_at),
        ended_at=_optional_timestamp(task.ended_at),
        duration=_run_duration(task),
    )


def _run_duration(task: Row[Any]) -> float | None:
    """A task that waits for its restart still has the start of the run before."""
    if task.started_at is None or task.state == "starting":
        return None
    return float(round(max((task.ended_at or time.time()) - task.started_at - task.skipped, 0), 3))
