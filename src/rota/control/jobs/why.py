"""Explains why a job waits or why it ended, and what to do about it."""

import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection, Row

from rota import threads
from rota.control import cluster_state
from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.control.jobs import views
from rota.control.jobs.forecast import forecast
from rota.control.jobs.sites import notes_on
from rota.lifecycle.model import Job
from rota.lifecycle.reasons import IN_LINE
from rota.lifecycle.status import ParentStatus
from rota.scheduler.admission import never_starts
from rota.scheduler.job_adapter import request_of, roles_of
from rota.scheduler.reasons import guarantee_notes, why_waiting
from rota.store import queues, users
from rota.store.jobs import backlog, children, needs, queries
from rota.store.jobs.unit_of_work import load_jobs
from rota.text import format_duration, plural, timestamp
from rota.wire import Explanation

_MAX_NAMED = 5
_MAX_FORECAST = 300
"""With more waiting jobs than this ahead, simulating the scheduler would take too long."""


def explain(context: Context, caller: Caller, reference: str) -> Explanation:
    now = time.time()
    with context.stores.database.read() as connection:
        job = queries.find(connection, reference)
        explanation = views.explanation(job)
        if job.state == "queued" and not job.not_before:
            _place_in_queue(context, caller, connection, job, explanation, now)
        else:
            explanation["notes"] = _notes(connection, caller, job, now)
        explanation["notes"] += notes_on(connection, job)
        if job.ended_at is None:
            explanation["notes"] += [
                f"In the server, {each.message}; see `rota doctor`." for each in threads.problems()
            ]
        if job.state == "running" and job.status.idle_gpus:
            explanation["notes"].append(job.status.idle_gpus)
        if job.preemptions and job.state in ("queued", "running"):
            *_, last = (each for each in queries.events_of(connection, job.seq) if each.kind == "preempted")
            count = plural(job.preemptions, "preemption")
            explanation["notes"].append(f"It has had {count}, and was last {last.message}.")
    return explanation


def _states_of(caller: Caller, jobs: Sequence[Row[Any]]) -> list[str]:
    """Describes each job. A workflow may span queues, of which the caller sees only some."""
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
        members = (m for m in users.all_members(connection) if m.queue == job.queue and m.name != job.owner)
        names = dict.fromkeys(m.name for m in members if m.role in ("reviewer", "admin"))
        who = ", ".join([*list(names)[: 4 * _MAX_NAMED], "any other administrator"])
        return [
            f"Read it with `rota review {job.id}`. It can be approved with `rota approve {job.id}` by: {who}."
        ]
    if job.state == "waiting":
        return _states_of(caller, needs.still_needed(connection, job.seq, _MAX_NAMED))
    if isinstance(job.status, ParentStatus) and job.state != "paused":
        notes = _states_of(caller, children.first_open(connection, job.id, _MAX_NAMED))
        if (job.kind, job.state) == ("workflow", "failed"):
            notes.append(f"Go on from the failed jobs with `rota rerun {job.id}`.")
        return notes
    if job.state == "paused":
        return [f"It holds no resources. Go on with `rota resume {job.id}`."]
    if job.federation_spec:
        return []
    if job.state == "running" and job.timeout:
        left = format_duration(job.attempt_started_at + job.timeout - now)
        return [f"It times out in {left}. Give it longer with `rota extend {job.id} DURATION`."]
    if job.state == "failed" and job.failure is None and job.started_at:
        return [f"If it wrote checkpoints, go on from them with `rota clone --resume {job.id}`."]
    return []


def _place_in_queue(
    context: Context,
    caller: Caller,
    connection: Connection,
    job: Row[Any],
    explanation: Explanation,
    now: float,
) -> None:
    front = backlog.front(connection, _MAX_FORECAST)
    active = cluster_state.active_jobs(connection)
    jobs = [*active, *load_jobs(connection, dict.fromkeys([*front, job.id]))]
    settings = context.options.scheduler
    load_state = partial(
        cluster_state.load, connection, context.backend, settings, jobs, now, with_usage=True
    )
    adapter, notes = load_state(), explanation["notes"]
    state, request = adapter.state, adapter.state.waiting[job.id]
    if (reason := why_waiting(adapter.scheduler, job.id)) != IN_LINE and job.reason_code != "making_room":
        explanation["reason_code"], explanation["reason"] = reason
    with context.idle_site(queues.load(connection)) as idle:
        waiting = next(each for each in jobs if each.id == job.id)
        misfit = never_starts(idle, request_of(idle, waiting, roles_of(waiting.spec, context.backend.needs)))
    if misfit:
        notes.append(f"It can never start with the present nodes and limits: {misfit.cause}.")
        return
    notes += guarantee_notes(state, request)
    if job.reserved_at:
        notes.append(
            "Room is reserved for it: later jobs use that only if they can be stopped or end in time."
        )
    if job.id not in front:
        notes.append(f"Behind about {plural(backlog.count_ahead(connection, job), 'job')} of its queue.")
        notes.append("Its start cannot be estimated: too many jobs are ahead of it.")
        return
    ahead, start, goes_by_history = forecast(connection, job.id, jobs, load_state, now)
    # A limit is shared only with the jobs that count against it.
    if excesses := list(state.accounts.excesses(request, state.accounts.limits(request))):
        is_own_limit = any(each.limit.name == "user" for each in excesses)

        def shares_the_limit(other: Job) -> bool:
            return other.queue == job.queue and (other.owner == job.owner or not is_own_limit)

        ahead, active = list(filter(shares_the_limit, ahead)), list(filter(shares_the_limit, active))
    notes.append(f"Behind {_names(caller, ahead)}." if ahead else "It is first in line.")
    eligible = state.eligible_classes(request.shape)
    nodes = {name for node_class in eligible for name in node_class.names}
    holders = [each for each in active if not nodes.isdisjoint(each.nodes_held)]
    if holders := [each for each in holders if each.gpus] or holders if request.shape.gpu else holders:
        notes.append(f"In use by {_names(caller, holders)}.")
    if start is None:
        unknown = "that depends on jobs that have no timeout and no earlier run"
        notes.append(f"Its start cannot be estimated: {unknown if eligible else 'no node will take it'}.")
        return
    explanation["estimated_start"], wait = timestamp(start), format_duration(start - now)
    if goes_by_history:
        notes.append(f"By their timeouts and earlier runs, it should start in about {wait}.")
    else:
        notes.append(f"By their timeouts, it should start within {wait}.")


def _names(caller: Caller, jobs: Sequence[Job]) -> str:
    """Names the jobs that the caller may see, and only counts the others."""
    seen = list(filter(caller.sees, jobs))
    names = [
        f"{job.id} ({job.name})" if job.owner == caller.name else f"{job.id} ({job.name}, of {job.owner})"
        for job in seen[:_MAX_NAMED]
    ]
    if len(seen) > _MAX_NAMED:
        names.append("...")
    unseen = Counter(job.queue for job in jobs if not caller.sees(job))
    counts = [f"{count} of the queue {queue}" for queue, count in unseen.most_common(_MAX_NAMED)]
    return f"{plural(len(jobs), 'job')}: {', '.join(names + counts)}"
