"""Jobs as the API shows them."""

import json
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Row

from rota import wire
from rota.control.federation.views import sites_of
from rota.lifecycle.model import RUNNING_KINDS, Job
from rota.lifecycle.reasons import Code
from rota.lifecycle.values import as_printed
from rota.spec.references import REFERENCE, scope_of, substitute
from rota.spec.workflows import MAX_JOBS
from rota.store import groups, queries
from rota.store.jobs import load_renderings, parse_spec
from rota.store.listing import pages
from rota.store.listing.filters import JobFilter


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _optional_timestamp(at: float | None) -> str | None:
    return None if at is None else timestamp(at)


def reason_of(job: Job | Row[Any]) -> str:
    detail = job.obstacle or ("saving its outputs" if job.outcome else None)
    return f"{job.reason}; {detail}" if detail else job.reason


def reason_code_of(job: Job | Row[Any]) -> Code:
    return "held_up" if job.obstacle else "saving_outputs" if job.outcome else job.reason_code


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
    """A group, and a job from an earlier Rota, have only their start and end."""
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


def page(connection: Connection, wanted: JobFilter, cursor: str | None, limit: int) -> wire.JobPage:
    rows, total = pages.page(connection, wanted, before=int(cursor) if cursor else None, limit=limit + 1)
    following = str(rows[limit - 1].seq) if len(rows) > limit else None
    return wire.JobPage(jobs=[summary(row) for row in rows[:limit]], total=total, next=following)


def info(connection: Connection, job: Row[Any]) -> wire.JobInfo:
    submission = queries.submission_of(connection, job.seq)
    spec = parse_spec(submission.spec)
    events = queries.events_of(connection, job.seq)
    scope = scope_of(spec, job, job.inputs.get("values"))
    is_known = spec.results and all(
        name in scope or "." not in name for name in REFERENCE.findall(spec.results)
    )
    results = as_printed(job.values, job.progress).get("results") or (
        substitute(str(spec.results), scope) if is_known else None
    )
    goal = spec.sweep.metric.goal if spec.sweep and spec.sweep.metric else None
    parts = (
        groups.children(connection, job.id, goal=goal, limit=MAX_JOBS)
        if job.kind not in RUNNING_KINDS
        else []
    )
    return wire.JobInfo(
        **summary(job),
        project=spec.project,
        sites=sites_of(connection, job),
        jobs=list(map(_part, parts)),
        best=_best(job, parts),
        params=spec.params,
        timeout=job.timeout,
        preemptible=job.preemptible,
        preemptions=job.preemptions,
        approval=job.approval,
        values=job.values,
        spellings=job.progress.get("spellings", {}),
        results=str(results) if results else None,
        failure=job.failure,
        warnings=[event.message for event in events if event.kind == "warning"],
        code=job.code,
        git=submission.git,
        cloned_from=submission.cloned_from,
        tasks=[_task(task) for task in queries.tasks_of(connection, job.seq)],
        events=[
            wire.Event(at=timestamp(event.at), kind=event.kind, message=event.message) for event in events
        ],
    )


def record(connection: Connection, job: Row[Any]) -> wire.JobRecord:
    submission = queries.submission_of(connection, job.seq)
    renderings = load_renderings(connection, job.seq)
    statuses: dict[int, dict[str, Any]] = {attempt: {} for attempt in renderings}
    for task in queries.tasks_of(connection, job.seq):
        if task.status:
            statuses[task.attempt][f"{task.role}-{task.replica}"] = task.status
    return wire.JobRecord(
        filename=submission.filename,
        source=submission.source,
        spec=json.loads(submission.spec),
        workdir=job.workdir,
        attempts=[
            wire.Rendered(attempt=attempt, rendering=plan, statuses=statuses[attempt])
            for attempt, plan in renderings.items()
        ],
    )


def timeline(connection: Connection, group: Row[Any], cursor: str | None, limit: int) -> wire.Timeline:
    rows, end = groups.timeline(connection, group, int(cursor) if cursor else None, limit)
    events = [
        wire.PartEvent(at=timestamp(e.at), kind=e.kind, message=e.message, id=e.id, name=e.name) for e in rows
    ]
    more = len(rows) == limit
    return wire.Timeline(
        events=events, cursor=str(end), more=more, done=not more and group.state in wire.FINAL_STATES
    )


def _part(job: Row[Any]) -> wire.Part:
    params = job.params | job.progress.get("best", {}).get("params", {})
    return wire.Part(
        **summary(job), params=params, score=job.score, diverged=bool(job.progress.get("diverged"))
    )


def _best(sweep: Row[Any], trials: Sequence[Row[Any]]) -> wire.Part | None:
    """A sweep that was reused has no trials of its own, and stands for its best."""
    if (best := sweep.progress.get("best")) is None:
        return None
    return _part(next((trial for trial in trials if trial.id == best["id"]), trials[0] if trials else sweep))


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
        duration=task.started_at
        and round(max((task.ended_at or time.time()) - task.started_at - task.skipped, 0), 3),
    )
