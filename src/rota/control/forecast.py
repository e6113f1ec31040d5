"""Plays the scheduler forward from how things stand, to see who starts before a job, and when it does."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Connection

from rota.lifecycle.model import Job
from rota.scheduler.ledger import Ledger
from rota.scheduler.simulation import Play, Simulation
from rota.store import queries

_RUNS_COMPARED = 5
_NAMES_LOOKED_UP = 200
_MOST_STEPS = 2000
_ANY_DURATION = 3600.0
"""For finding the order, every job must end some time."""


class Forecast(NamedTuple):
    ahead: list[Job]
    start: float | None
    goes_by_history: bool


def forecast(
    connection: Connection, job_id: str, jobs: Sequence[Job], picture: Callable[[], Ledger], now: float
) -> Forecast:
    usual = {}
    for owner, name in islice(
        dict.fromkeys((job.owner, job.name) for job in jobs if job.id != job_id), _NAMES_LOOKED_UP
    ):
        if durations := queries.past_durations(connection, owner, name, _RUNS_COMPARED):
            usual[owner, name] = statistics.median(durations)
    by_timeout = {job.id: _left(job, None, now) for job in jobs}
    left = {job.id: _left(job, usual.get((job.owner, job.name)), now) for job in jobs}
    ahead, start = _play(picture(), job_id, left, now)
    if start is None:
        ahead, _ = _play(
            picture(), job_id, {id: _ANY_DURATION if s == math.inf else s for id, s in left.items()}, now
        )
    by_id = {job.id: job for job in jobs}
    return Forecast([by_id[id] for id in ahead], start, left != by_timeout)


def _left(job: Job, usual: float | None, now: float) -> float:
    if job.state == "stopping":
        return job.spec.grace
    spent = now - (job.attempt_started_at or now) if job.has_live_attempt else 0
    limits = [job.timeout and max(job.timeout - spent, 0), usual - spent if usual and usual > spent else None]
    return min((limit for limit in limits if limit is not None), default=math.inf)


def _play(
    ledger: Ledger, job_id: str, left: Mapping[str, float], now: float
) -> tuple[list[str], float | None]:
    state, simulation = ledger.state, Simulation(ledger.scheduler, now)
    own = state.waiting[job_id].shape
    rivals = {
        id
        for id, each in state.waiting.items()
        if not state.arena(each.shape).isdisjoint(state.arena(own)) and bool(each.shape.gpu) == bool(own.gpu)
    }
    for request in (*state.waiting.values(), *(holding.request for holding in state.holdings.values())):
        simulation.adopt(Play(request, now, left[request.id]))
    ahead: dict[str, None] = {}
    for decision in islice(simulation.steps(), _MOST_STEPS):
        for id in decision.starts:
            if id == job_id:
                return list(ahead), simulation.now
            if id in rivals:
                ahead[id] = None
    return list(ahead), None
