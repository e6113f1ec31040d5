import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, Literal

from sqlalchemy import Connection

from rota import wire
from rota.backends.capabilities import keeps_checkpoints
from rota.backends.protocol import Backend
from rota.control import cluster_state
from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.errors import TooLarge
from rota.lifecycle.model import Job
from rota.lifecycle.run_time import end_of
from rota.scheduler.resources import BASIC, WHOLE
from rota.store.jobs import usage
from rota.text import timestamp

Grouping = Literal["user", "queue", "organisation"]
_COLUMNS = {"user": "owner", "queue": "queue", "organisation": "organisation"}
_MAX_REPLAYED = 500_000


def row_for(job: Job, backend: Backend, now: float) -> dict[str, Any]:
    """Returns the latest attempt's usage so far, as means, since tasks end at different times."""
    start, needs = min(job.placed_at or now, now), backend.needs(job.spec)
    spans = [(needs[task.role], max(end_of(job, task, now) - start, 1e-3)) for task in job.tasks]
    longest = max(seconds for _, seconds in spans)
    roles = [
        wire.PastRole(
            replicas=role.replicas,
            cpu=needs[name].cpu / WHOLE,
            memory=needs[name].memory,
            gpu=needs[name].gpu / WHOLE,
            gpu_model=list(needs[name].constraints.gpu_models),
        )
        for name, role in job.spec.roles.items()
    ]
    preemptible = job.spec.preemptible if keeps_checkpoints(backend, job) else False
    asked = {"priority": job.priority, "preemptible": preemptible, "timeout": job.timeout}
    return {
        "job_id": job.id,
        "owner": job.owner,
        "queue": job.queue,
        "organisation": job.organisation,
        "started_at": start,
        "ended_at": start + longest,
        **{each: sum(need.amount(each) * seconds for need, seconds in spans) / longest for each in BASIC},
        "request": asked | {"grace": job.spec.grace, "submitted_at": job.submitted_at, "roles": roles},
    }


def totals(
    context: Context, caller: Caller, by: Sequence[Grouping], since: float, until: float
) -> list[wire.UsageRow]:
    """Totals the jobs that the caller may see, running ones included. The most GPU-hours come first."""
    now, visibility, columns = time.time(), caller.visibility, [_COLUMNS[each] for each in by]
    sums: defaultdict[tuple[Any, ...], list[float]] = defaultdict(lambda: [0, 0, 0])
    with context.stores.database.read() as connection:
        for *key, gpu, cpu, attempts in usage.totals(connection, columns, since, until, visibility):
            if attempts:
                sums[tuple(key)] = [gpu, cpu, attempts]
        running = _running(connection, caller)
    for row in (row_for(job, context.backend, now) for job in running):
        if (seconds := min(row["ended_at"], until) - max(row["started_at"], since)) > 0:
            total = sums[tuple(row[column] for column in columns)]
            total[:] = total[0] + row["gpu"] * seconds, total[1] + row["cpu"] * seconds, total[2] + 1
    return [
        wire.UsageRow(
            user=keys.get("user"),
            queue=keys.get("queue"),
            organisation=keys.get("organisation"),
            gpu_hours=round(gpu / WHOLE / 3600, 6),
            cpu_hours=round(cpu / WHOLE / 3600, 6),
            attempts=int(attempts),
        )
        for key, (gpu, cpu, attempts) in sorted(sums.items(), key=lambda item: item[1], reverse=True)
        for keys in [dict(zip(by, key, strict=True))]
    ]


def series(context: Context, caller: Caller, by: Grouping, last: float, points: int) -> wire.UsageSeries:
    """Returns the usage over time of the jobs that the caller may see. The most GPU-hours come first."""
    now, visibility, column = time.time(), caller.visibility, _COLUMNS[by]
    since, span = now - last, last / points
    with context.stores.database.read() as connection:
        changes = list(usage.changes(connection, column, since, span, visibility))
        running = _running(connection, caller)
    for row in (row_for(job, context.backend, now) for job in running):
        changes += (
            usage.Change(row[column], resource, sign * row[resource], max(row[moment] - since, 0) / span)
            for sign, moment in ((1, "started_at"), (-1, "ended_at"))
            for resource in ("gpu", "cpu")
        )
    # Each entry is the difference between a span's mean and that of the span before.
    rises: defaultdict[tuple[str | None, str], list[float]] = defaultdict(lambda: [0] * (points + 1))
    for name, resource, amount, at in changes:
        if at < points:
            rises[name, resource][int(at)] += amount * (1 - at % 1)
            rises[name, resource][int(at) + 1] += amount * (at % 1)

    def means(name: str | None, resource: str) -> list[float]:
        return [round(max(0, each) / WHOLE, 4) for each in accumulate(rises[name, resource][:points])]

    lines = [
        wire.UsageLine(name=name, gpu=means(name, "gpu"), cpu=means(name, "cpu"))
        for name in dict.fromkeys(name for name, _ in rises)
    ]
    return wire.UsageSeries(
        ends=[timestamp(since + span * (index + 1)) for index in range(points)],
        lines=sorted(lines, key=lambda line: (sum(line["gpu"]), sum(line["cpu"])), reverse=True),
    )


def _running(connection: Connection, caller: Caller) -> list[Job]:
    return [job for job in cluster_state.active_jobs(connection) if job.has_live_attempt and caller.sees(job)]


def history(context: Context, since: float) -> list[wire.PastJob]:
    with context.stores.database.read() as connection:
        attempts = usage.attempts_since(connection, since, _MAX_REPLAYED + 1)
    if len(attempts) > _MAX_REPLAYED:
        raise TooLarge(f"more than {_MAX_REPLAYED:,} attempts have ended in that time; choose a shorter one")
    jobs: dict[str, wire.PastJob] = {}
    for each in attempts:
        asked = each.request
        job = wire.PastJob(
            id=each.job_id,
            queue=each.queue,
            user=each.owner,
            priority=asked["priority"],
            preemptible=asked["preemptible"],
            timeout=asked["timeout"],
            grace=asked["grace"],
            submitted_at=timestamp(asked["submitted_at"]),
            duration=0,
            roles=asked["roles"],
        )
        jobs.setdefault(each.job_id, job)["duration"] += each.ended_at - each.started_at
    return list(jobs.values())
