"""What has been used: the record of each attempt, its totals, and the history that the simulator replays."""

import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Literal

from rota import wire
from rota.backends.protocol import Backend
from rota.control import picture
from rota.control.access import Caller
from rota.control.views import timestamp
from rota.errors import TooLarge
from rota.lifecycle.model import Job
from rota.lifecycle.run_time import end_of
from rota.scheduler.resources import BASIC, WHOLE
from rota.store import usage

if TYPE_CHECKING:
    from rota.control.engine import Engine

Grouping = Literal["user", "queue", "organisation"]
_COLUMNS = {"user": "owner", "queue": "queue", "organisation": "organisation"}
_MOST_REPLAYED = 500_000


def row_for(job: Job, backend: Backend, now: float) -> dict[str, Any]:
    """Of the latest attempt, so far. Its amounts are means, since tasks end at different times."""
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
    preemptible = job.spec.preemptible if backend.keeps_checkpoints(job) else False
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
    engine: "Engine", caller: Caller, by: Sequence[Grouping], since: float, until: float
) -> list[wire.UsageRow]:
    """Of the jobs that the caller may see, running ones included. The most GPU-hours come first."""
    now, sight, columns = time.time(), caller.sight, [_COLUMNS[each] for each in by]
    sums: defaultdict[tuple[Any, ...], list[float]] = defaultdict(lambda: [0, 0, 0])
    with engine.stores.database.read() as connection:
        for *key, gpu, cpu, attempts in usage.totals(connection, columns, since, until, sight):
            if attempts:
                sums[tuple(key)] = [gpu, cpu, attempts]
        running = [job for job in picture.active_jobs(connection) if job.has_live_attempt]
    for job in running:
        row = row_for(job, engine.backend, now)
        seconds = min(row["ended_at"], until) - max(row["started_at"], since)
        if seconds > 0 and (sight is None or sight.covers(job)):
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


def series(engine: "Engine", caller: Caller, by: Grouping, last: float, points: int) -> wire.UsageSeries:
    """Of the jobs that the caller may see, up to now. The most GPU-hours come first."""
    now, sight, column = time.time(), caller.sight, _COLUMNS[by]
    since, span = now - last, last / points
    with engine.stores.database.read() as connection:
        changes = list(usage.changes(connection, column, since, span, sight))
        running = [job for job in picture.active_jobs(connection) if job.has_live_attempt]
    for row in (row_for(job, engine.backend, now) for job in running if sight is None or sight.covers(job)):
        changes += (
            usage.Change(row[column], resource, sign * row[resource], max(row[moment] - since, 0) / span)
            for sign, moment in ((1, "started_at"), (-1, "ended_at"))
            for resource in ("gpu", "cpu")
        )
    # By how much each span's mean differs from the last one's.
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


def history(engine: "Engine", since: float) -> list[wire.PastJob]:
    with engine.stores.database.read() as connection:
        attempts = usage.attempts_since(connection, since, _MOST_REPLAYED + 1)
    if len(attempts) > _MOST_REPLAYED:
        raise TooLarge(f"more than {_MOST_REPLAYED:,} attempts have ended in that time; choose a shorter one")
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
