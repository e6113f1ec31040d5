"""Why a job waits, or why it ended, and what to do about it."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row

from rota.control import views
from rota.store import queries
from rota.store.queries import JobFilter
from rota.text import format_duration, plural
from rota.wire import Explanation

_NAMED = 5


def explain(connection: Connection, job: Row[Any]) -> Explanation:
    return Explanation(
        state=job.state, reason=views.reason_of(job), notes=_notes(connection, job), failure=job.failure
    )


def _notes(connection: Connection, job: Row[Any]) -> list[str]:
    now = time.time()
    if job.state == "queued" and job.not_before:
        return [f"It joins the queue again in {format_duration(job.not_before - now)}."]
    if job.state == "queued":
        return _place_in_line(connection, job, now)
    if job.state == "paused":
        return [f"It holds no resources. Go on with `rota resume {job.id}`."]
    if job.state == "running" and job.timeout:
        left = format_duration(job.attempt_started_at + job.timeout - now)
        return [f"It times out in {left}. Give it longer with `rota extend {job.id} DURATION`."]
    if job.state == "failed" and job.failure is None and job.started_at:
        return [f"If it wrote checkpoints, go on from them with `rota clone --resume {job.id}`."]
    return []


def _place_in_line(connection: Connection, job: Row[Any], now: float) -> list[str]:
    count, ahead = queries.ahead_of(connection, job.priority, job.seq, _NAMED)
    notes = [f"Behind {plural(count, 'job')}: {_names(ahead, count)}." if count else "It is first in line."]
    active = JobFilter(states=queries.ACTIVE_STATES)
    holders = queries.page(connection, active, before=None, limit=1000)
    if holders:
        notes.append(f"In use by {plural(len(holders), 'job')}: {_names(holders[:_NAMED], len(holders))}.")
    ends = [holder.timeout and (holder.attempt_started_at or now) + holder.timeout for holder in holders]
    if holders and not count and all(ends):
        notes.append(f"By their timeouts, it should start within {format_duration(max(ends) - now)}.")
    else:
        notes.append("Its start cannot be estimated: that depends on how long the jobs before it run.")
    return notes


def _names(jobs: Sequence[Row[Any]], count: int) -> str:
    return ", ".join(f"{job.id} ({job.name})" for job in jobs) + (", ..." if count > len(jobs) else "")
