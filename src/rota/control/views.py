"""Jobs as the API shows them."""

import json
import time
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Row

from rota import wire
from rota.lifecycle.model import Job
from rota.spec.references import scope_of, substitute
from rota.store import queries
from rota.store.jobs import load_renderings, parse_spec


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _optional_timestamp(at: float | None) -> str | None:
    return None if at is None else timestamp(at)


def reason_of(job: Job | Row[Any]) -> str:
    detail = job.obstacle or ("saving its outputs" if job.outcome else None)
    return f"{job.reason}; {detail}" if detail else job.reason


def summary(job: Job | Row[Any]) -> wire.JobSummary:
    return wire.JobSummary(
        id=job.id,
        name=job.name,
        owner=job.owner,
        queue=job.queue,
        priority=job.priority,
        labels=job.labels,
        state=job.state,
        reason=reason_of(job),
        attempt=job.attempt,
        exit_code=job.exit_code if job.ended_at else None,
        submitted_at=timestamp(job.submitted_at),
        started_at=_optional_timestamp(job.started_at),
        ended_at=_optional_timestamp(job.ended_at),
        duration=job.started_at and round((job.ended_at or time.time()) - job.started_at, 3),
    )


def page(connection: Connection, wanted: queries.JobFilter, cursor: str | None, limit: int) -> wire.JobPage:
    rows = queries.page(connection, wanted, before=int(cursor) if cursor else None, limit=limit + 1)
    total = sum(queries.counts(connection, wanted).values())
    following = str(rows[limit - 1].seq) if len(rows) > limit else None
    return wire.JobPage(jobs=[summary(row) for row in rows[:limit]], total=total, next=following)


def info(connection: Connection, job: Row[Any]) -> wire.JobInfo:
    submission = queries.submission_of(connection, job.seq)
    spec = parse_spec(submission.spec)
    events = queries.events_of(connection, job.seq)
    results = job.values.get("results") or (spec.results and substitute(spec.results, scope_of(spec, job.id)))
    return wire.JobInfo(
        **summary(job),
        params=spec.params,
        timeout=job.timeout,
        preemptible=job.preemptible,
        preemptions=job.preemptions,
        approval=job.approval,
        values=job.values,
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
    )
