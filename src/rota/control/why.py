"""Why a job waits, or why it ended, and what to do about it."""

import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection, Row

from rota import threads
from rota.control import picture, views
from rota.control.access import Caller
from rota.control.engine import Engine
from rota.control.federation.views import notes_on
from rota.control.forecast import forecast
from rota.lifecycle.model import RUNNING_KINDS, Job
from rota.lifecycle.reasons import IN_LINE
from rota.scheduler.reasons import standing, why_waiting
from rota.store import groups, people, queries
from rota.store.jobs import load_jobs
from rota.text import format_duration, plural
from rota.wire import Explanation

_NAMED = 5
_FORESEEN = 300
"""Waiting jobs. With more of them ahead, playing the scheduler forward would take too long."""


def explain(engine: Engine, caller: Caller, reference: str) -> Explanation:
    now = time.time()
    with engine.stores.database.read() as connection:
        job = queries.find(connection, reference)
        told = views.explanation(job)
        if job.state == "queued" and not job.not_before:
            _place_in_line(engine, caller, connection, job, told, now)
        else:
            told["notes"] = _notes(connection, caller, job, now)
        told["notes"] += notes_on(connection, job)
        if job.ended_at is None:
            told["notes"] += [
                f"In the server, {each.message}; see `rota doctor`." for each in threads.ailments()
            ]
        if job.state == "running" and "idle_gpus" in job.progress:
            told["notes"].append(job.progress["idle_gpus"])
        if job.preemptions and job.state in ("queued", "running"):
            *_, last = (each for each in queries.events_of(connection, job.seq) if each.kind == "preempted")
            count = plural(job.preemptions, "preemption")
            told["notes"].append(f"It has had {count}, and was last {last.message}.")
    return told


def _states_of(caller: Caller, jobs: Sequence[Row[Any]]) -> list[str]:
    """A workflow may span queues, of which the caller sees only some."""
    return [
        f"{each.name} ({each.id}) is {each.state}: {views.reason_of(each)}"
        if caller.sees(each)
        else f"A job of the queue {each.queue} has yet to end."
        for each in jobs
    ]


def _notes(connection: Connection, caller: Caller, job: Row[Any], now: float) -> list[str]:
    if job.state == "queued":
        return [f"It joins the queue again in {format_duration(job.not_before - now)}."]
    if job.state == "review":
        members = (each for each in people.all_members(connection) if each.queue == job.queue)
        names = dict.fromkeys(
            m.name for m in members if m.role in ("reviewer", "admin") and m.name != job.owner
        )
        who = ", ".join([*list(names)[: 4 * _NAMED], "any other administrator"])
        return [
            f"Read it with `rota review {job.id}`. It can be approved with `rota approve {job.id}` by: {who}."
        ]
    if job.state == "waiting":
        return _states_of(caller, groups.still_needed(connection, job.seq, _NAMED))
    if job.kind not in RUNNING_KINDS and job.state != "paused":
        told = _states_of(caller, groups.first_open(connection, job.id, _NAMED))
        return told + [f"Go on from the failed jobs with `rota rerun {job.id}`."] * (
            (job.kind, job.state) == ("workflow", "failed")
        )
    if job.state == "paused":
        return [f"It holds no resources. Go on with `rota resume {job.id}`."]
    if job.pact:
        return []
    if job.state == "running" and job.timeout:
        left = format_duration(job.attempt_started_at + job.timeout - now)
        return [f"It times out in {left}. Give it longer with `rota extend {job.id} DURATION`."]
    if job.state == "failed" and job.failure is None and job.started_at:
        return [f"If it wrote checkpoints, go on from them with `rota clone --resume {job.id}`."]
    return []


def _place_in_line(
    engine: Engine, caller: Caller, connection: Connection, job: Row[Any], told: Explanation, now: float
) -> None:
    front = queries.front_of_line(connection, _FORESEEN)
    active = picture.active_jobs(connection)
    jobs = [*active, *load_jobs(connection, dict.fromkeys([*front, job.id]))]
    draw = partial(
        picture.ledger_of, connection, engine.backend, engine.options.scheduler, jobs, now, with_usage=True
    )
    ledger, notes = draw(), told["notes"]
    state, request = ledger.state, ledger.state.waiting[job.id]
    if (reason := why_waiting(ledger.scheduler, job.id)) != IN_LINE and job.reason_code != "making_room":
        told["reason_code"], told["reason"] = reason
    notes += standing(state, request)
    if job.reserved_at:
        notes.append(
            "Room is reserved for it: later jobs use that only if they can be stopped or end in time."
        )
    if job.id not in front:
        notes.append(f"Behind about {plural(queries.count_ahead(connection, job), 'job')} of its queue.")
        notes.append("Its start cannot be estimated: too many jobs are ahead of it.")
        return
    ahead, start, goes_by_history = forecast(connection, job.id, jobs, draw, now)
    # A limit is shared only with the jobs that count against it.
    is_limited = any(state.accounts.excesses(request, limits := state.accounts.limits(request)))
    is_own_limit = any(each.limit.name == "user" for each in state.accounts.excesses(request, limits))
    if is_limited:
        ahead, active = (
            [
                each
                for each in listed
                if each.queue == job.queue and (each.owner == job.owner or not is_own_limit)
            ]
            for listed in (ahead, active)
        )
    notes.append(f"Behind {_names(caller, ahead)}." if ahead else "It is first in line.")
    arena = state.arena(request.shape)
    nodes = {name for group in state.floor.groups() if group.kind in arena for name in group.names}
    holders = [each for each in active if not nodes.isdisjoint(each.nodes_held)]
    if holders := [each for each in holders if each.gpus] or holders if request.shape.gpu else holders:
        notes.append(f"In use by {_names(caller, holders)}.")
    if start is None:
        cause = (
            "that depends on jobs that have no timeout and no earlier run"
            if arena
            else "no node will take it"
        )
        notes.append(f"Its start cannot be estimated: {cause}.")
        return
    told["estimated_start"], wait = views.timestamp(start), format_duration(start - now)
    if goes_by_history:
        notes.append(f"By their timeouts and earlier runs, it should start in about {wait}.")
    else:
        notes.append(f"By their timeouts, it should start within {wait}.")


def _names(caller: Caller, jobs: Sequence[Job]) -> str:
    """Of other queues' jobs, only how many there are."""
    seen = list(filter(caller.sees, jobs))
    names = [
        f"{job.id} ({job.name}{f', of {job.owner}' * (job.owner != caller.name)})" for job in seen[:_NAMED]
    ]
    unseen = Counter(job.queue for job in jobs if not caller.sees(job))
    counts = [f"{count} of the queue {queue}" for queue, count in unseen.most_common(_NAMED)]
    return f"{plural(len(jobs), 'job')}: {', '.join([*names, *['...'] * (len(seen) > _NAMED), *counts])}"
