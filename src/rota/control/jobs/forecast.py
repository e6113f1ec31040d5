"""Simulates the scheduler from the present state, to estimate which jobs start before one, and when."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Connection

from rota.lifecycle.model import Job
from rota.scheduler.job_adapter import JobAdapter
from rota.scheduler.simulation import SimulatedJob, Simulation
from rota.store.jobs import queries

_RUNS_COMPARED = 5
_NAMES_LOOKED_UP = 200
_MAX_STEPS = 2000
_ANY_DURATION = 3600.0
"""A job with no known end is given this duration, so that an order can still be found."""


class Forecast(NamedTuple):
    ahead: list[Job]
    start: float | None
    goes_by_history: bool


def forecast(
    connection: Connection, job_id: str, jobs: Sequence[Job], load_state: Callable[[], JobAdapter], now: float
) -> Forecast:
    usual, names = {}, dict.fromkeys((job.owner, job.name) for job in jobs if job.id != job_id)
    for owner, name in islice(names, _NAMES_LOOKED_UP):
        if durations := queries.past_durations(connection, owner, name, _RUNS_COMPARED):
            usual[owner, name] = statistics.median(durations)
    by_timeout = {job.id: _left(job, None, now) for job in jobs}
    left = {job.id: _left(job, usual.get((job.owner, job.name)), now) for job in jobs}
    ahead, start = _simulate(load_state(), job_id, left, now)
    if start is None:
        finite = {id: _ANY_DURATION if seconds == math.inf else seconds for id, seconds in left.items()}
        ahead, _ = _simulate(load_state(), job_id, finite, now)
    by_id = {job.id: job for job in jobs}
    return Forecast([by_id[id] for id in ahead], start, left != by_timeout)


def _left(job: Job, usual: float | None, now: float) -> float:
    if job.state == "stopping":
        return job.spec.grace
    spent = now - (job.attempt_started_at or now) if job.has_live_attempt else 0
    limits = [job.timeout and max(job.timeout - spent, 0), usual - spent if usual and usual > spent else None]
    return min((limit for limit in limits if limit is not None), default=math.inf)


def _simulate(
    adapter: JobAdapter, job_id: str, left: Mapping[str, float], now: float
) -> tuple[list[str], float | None]:
    state, simulation = adapter.state, Simulation(adapter.scheduler, now)
    own = state.waiting[job_id].shape
    rivals = {
        id
        for id, each in state.waiting.items()
        if not state.eligible_classes(each.shape).isdisjoint(state.eligible_classes(own))
        and bool(each.shape.gpu) == bool(own.gpu)
    }
    running = [allocation.request for allocation in state.allocations.values()]
    for request in (*state.waiting.values(), *running):
        simulation.adopt(SimulatedJob(request, now, left[request.id]))
    ahead: dict[str, None] = {}
    for decision in islice(simulation.steps(), _MAX_STEPS):
        for id in decision.starts:
            if id == job_id:
                return list(ahead), simulation.now
            if id in rivals:
                ahead[id] = None
    return list(ahead), None
