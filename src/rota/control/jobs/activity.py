"""Describes what the cluster is doing now, for `rota top`."""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from statistics import fmean
from typing import Any

from sqlalchemy import Connection, Row

from rota import wire
from rota.control.cluster import nodes, queues
from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.control.jobs import views
from rota.control.jobs.log_view.text import plain
from rota.errors import RotaError
from rota.lifecycle.model import Job, slots_by_rank
from rota.lifecycle.reasons import IN_LINE
from rota.scheduler.resources import WHOLE
from rota.store.files.layout import log_key
from rota.store.jobs import metrics, waiting
from rota.store.stores import Stores
from rota.wire.activity import Activity, GpuActivity, RunningJob, WaitingJobs

_LOG_SECONDS = 0.25
"""On a slow storage, the jobs that are not reached in this time go without their last line."""
_TAIL_BYTES, _MAX_LINE_CHARS = 2048, 300

_Samples = dict[str, Row[Any]]
"""Maps the name of each of a job's tasks to its latest sample."""


def now(context: Context, caller: Caller, limit: int) -> Activity:
    held = nodes.gpu_allocations(context, caller)
    held.sort(key=lambda each: (each["node"], each["devices"]))
    with context.stores.database.read() as connection:
        with context.cluster.read(connection, time.time()) as (_, active):
            seen = {id: job for id, job in active.items() if job.has_tasks and caller.sees(job)}
        ranked = sorted(seen.values(), key=lambda job: (job.owner != caller.name, -job.gpus, -job.seq))[
            :limit
        ]
        holders = [seen.get(each["job"]["id"]) if each["job"] else None for each in held[:limit]]
        samples = _recent_samples(context, connection, [*ranked, *filter(None, holders)])
        groups = waiting.counts(connection, caller.visibility)
        order = sorted(groups, key=lambda group: (group.owner != caller.name, -groups[group].total(), group))
        waits = [_waiting(connection, group, groups[group]) for group in order[:limit]]
    deadline = time.monotonic() + _LOG_SECONDS
    return Activity(
        nodes=nodes.listing(context, caller),
        queues=queues.listing(context, caller),
        gpus=[
            _gpus(each, job, samples[job.seq] if job else {})
            for each, job in zip(held, holders, strict=False)
        ],
        running=[_running(context.stores, job, samples[job.seq].values(), deadline) for job in ranked],
        waiting=waits,
        totals={"gpus": len(held), "running": len(seen), "waiting": len(groups)},
    )


def _recent_samples(context: Context, connection: Connection, jobs: Sequence[Job]) -> dict[int, _Samples]:
    """Leaves out old samples, since a task that can no longer be sampled is not known to be as it was."""
    by_seq = {job.seq: job for job in jobs}
    since = time.time() - 3 * context.options.monitoring.every - 10
    found: dict[int, _Samples] = {seq: {} for seq in by_seq}
    for row in metrics.latest_samples(connection, list(by_seq)):
        if (by_seq[row.job].attempt_started_at or 0) + row.second >= since:
            found[row.job][row.task] = row
    return found


def _gpus(held: wire.GpuAllocation, job: Job | None, samples: _Samples) -> GpuActivity:
    """Kubernetes names no devices, so a job's tasks on one node all show their mean."""
    tasks = (
        [task for task in job.tasks if (task.node, task.gpus) == (held["node"], held["devices"])]
        if job
        else []
    )
    own = [samples[task.name] for task in tasks if task.name in samples]
    memory = _mean(each.gpu_memory for each in own)
    return GpuActivity(**held, utilisation=_mean(each.gpu for each in own), memory=_whole(memory))


def _running(stores: Stores, job: Job, samples: Collection[Row[Any]], deadline: float) -> RunningJob:
    return RunningJob(
        **views.summary(job),
        gpu=job.gpus / WHOLE,
        cpu=_sum(each.cpu for each in samples),
        memory=_whole(_sum(each.memory for each in samples)),
        gpu_utilisation=_mean(each.gpu for each in samples),
        gpu_memory=_whole(_sum(each.gpu_memory for each in samples)),
        last_line=_last_line(stores, job) if time.monotonic() < deadline else None,
    )


def _last_line(stores: Stores, job: Job) -> str | None:
    """Returns the last line with any text, and of a progress bar its latest state."""
    if not job.tasks:
        return None
    role, replica = slots_by_rank(job.spec)[0]
    key = log_key(job.id, job.attempt, f"{role}-{replica}")
    with suppress(OSError, RotaError):
        if size := stores.storage.log_size(key):
            tail = stores.storage.read_log(key, max(size - _TAIL_BYTES, 0), min(size, _TAIL_BYTES))
            lines = plain(tail.replace(b"\r", b"\n")).decode(errors="replace").splitlines()
            return next(
                (" ".join(line.split())[:_MAX_LINE_CHARS] for line in lines[::-1] if line.strip()), None
            )
    return None


def _waiting(connection: Connection, group: waiting.Group, kinds: Counter[str]) -> WaitingJobs:
    reasons: dict[str, str] = {}
    for row in (row for kind in kinds for row in waiting.oldest(connection, group, kind)):
        reasons.setdefault(views.reason_code_of(row), views.reason_of(row))
    # The scheduler explains only the front of a queue, and the rest wait behind that.
    explained = [text for code, text in reasons.items() if code != IN_LINE.code]
    return WaitingJobs(
        state=group.state,
        owner=group.owner,
        queue=group.queue,
        count=kinds.total(),
        reasons=explained or list(reasons.values()),
    )


def _sum(amounts: Iterable[float | None]) -> float | None:
    known = [each for each in amounts if each is not None]
    return round(sum(known), 3) if known else None


def _mean(amounts: Iterable[float | None]) -> float | None:
    known = [each for each in amounts if each is not None]
    return round(fmean(known), 3) if known else None


def _whole(amount: float | None) -> int | None:
    return None if amount is None else round(amount)
