"""The jobs of sweeps and workflows, and what they still wait for."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import BindParameter, Connection, Row, bindparam, case, delete, exists, func, select

from rota.lifecycle.model import RUNNING_KINDS
from rota.store.jobs import in_batches
from rota.store.queries import ACTIVE_STATES
from rota.store.tables import events, jobs, needs, submissions

_EVENTS_PASSED = 3
"""For each one wanted, before a timeline stops reading all events in order."""
_ANY: BindParameter[list[str]] = bindparam("any", expanding=True)
_DEPENDENTS = (
    select(jobs.c.id, needs.c.needed).join(needs, needs.c.job == jobs.c.seq).where(needs.c.needed.in_(_ANY))
)
_MEET = delete(needs).where(needs.c.needed.in_(_ANY))
_READY = select(jobs.c.id).where(jobs.c.id.in_(_ANY), ~exists().where(needs.c.job == jobs.c.seq))
_NAMED = select(jobs.c.id).where(jobs.c.parent == bindparam("parent"), jobs.c.name.in_(_ANY))
_UNCOUNTED = select(jobs.c.id, jobs.c.state).where(jobs.c.reports_to == bindparam("group"))


def dependents(connection: Connection, ids: Iterable[str]) -> list[tuple[str, str]]:
    """Each job that needs one of these, with that one."""
    found = (connection.execute(_DEPENDENTS, {"any": batch}) for batch in in_batches(ids))
    return [(id, needed) for rows in found for id, needed in rows]


def meet_needs(connection: Connection, ended: Sequence[str]) -> list[str]:
    """Forgets that these are needed. Returns the jobs that needed one."""
    found = dependents(connection, ended)
    for batch in in_batches({needed for _, needed in found}):
        connection.execute(_MEET, {"any": batch})
    return list(dict.fromkeys(id for id, _ in found))


def without_needs(connection: Connection, ids: Iterable[str]) -> list[str]:
    return [id for batch in in_batches(ids) for id in connection.scalars(_READY, {"any": batch})]


def still_needed(connection: Connection, seq: int, limit: int) -> Sequence[Row[Any]]:
    """The open jobs that it waits for, also through others that have ended."""
    found = select(needs.c.needed).where(needs.c.job == seq).cte(recursive=True)
    further = select(needs.c.needed).join(jobs, jobs.c.seq == needs.c.job)
    found = found.union(further.join(found, found.c.needed == jobs.c.id).where(jobs.c.ended_at.is_not(None)))
    query = select(jobs).join(found, found.c.needed == jobs.c.id).where(jobs.c.ended_at.is_(None))
    return connection.execute(query.limit(limit)).all()


def named(connection: Connection, parent: str, names: Iterable[str]) -> list[str]:
    return [
        id
        for batch in in_batches(names)
        for id in connection.scalars(_NAMED, {"parent": parent, "any": batch})
    ]


def uncounted(connection: Connection, group: str) -> Sequence[str]:
    """Its open jobs, and those whose end it has yet to act on."""
    return connection.scalars(_UNCOUNTED, {"group": group}).all()


def uncounted_states(connection: Connection, group: str) -> dict[str, str]:
    return dict(connection.execute(_UNCOUNTED, {"group": group}).tuples().all())


def all_uncounted(connection: Connection) -> Sequence[str]:
    return connection.scalars(
        select(jobs.c.id).where(jobs.c.reports_to.is_not(None), jobs.c.ended_at.is_not(None))
    ).all()


def first_open(connection: Connection, group: str, limit: int) -> Sequence[Row[Any]]:
    """Those that wait for other jobs come last."""
    query = select(jobs).where(jobs.c.reports_to == group, jobs.c.ended_at.is_(None))
    return connection.execute(query.order_by(jobs.c.state == "waiting", jobs.c.seq).limit(limit)).all()


def has_active(connection: Connection, group: str, besides: Iterable[str]) -> bool:
    active = select(jobs.c.id).where(jobs.c.reports_to == group, jobs.c.state.in_(ACTIVE_STATES))
    return not set(connection.scalars(active)).issubset(besides)


def children(
    connection: Connection, group: str, *, goal: str | None = None, limit: int | None = None
) -> Sequence[Row[Any]]:
    """In the order that they were made or, with a goal, the best first."""
    query = select(jobs).where(jobs.c.parent == group)
    if goal:
        standing = case((jobs.c.score.is_(None), 2), (jobs.c.state == "succeeded", 0), else_=1)
        query = query.order_by(standing, jobs.c.score.desc() if goal == "max" else jobs.c.score)
    return connection.execute(query.order_by(jobs.c.seq).limit(limit)).all()


def needs_within(connection: Connection, workflow: str) -> dict[str, list[str]]:
    """As they were submitted, by name."""
    query = select(jobs.c.name, submissions.c.spec).join(submissions).where(jobs.c.parent == workflow)
    rows = connection.execute(query.order_by(jobs.c.seq))
    return {name: json.loads(spec).get("needs", []) for name, spec in rows}


def timeline(
    connection: Connection, group: Row[Any], after: int | None, limit: int
) -> tuple[Sequence[Row[Any]], int]:
    """The events of its jobs and of their trials, and where to go on from."""
    start = after or connection.scalar(select(func.min(events.c.seq)).where(events.c.job == group.seq)) or 0
    end = connection.scalar(select(func.max(events.c.seq))) or 0
    others = jobs.alias()
    is_below = (jobs.c.parent == group.id) | exists().where(
        others.c.id == jobs.c.parent, others.c.parent == group.id
    )
    query = select(events, jobs.c.id, jobs.c.name).join(jobs).limit(limit)
    soon = start + _EVENTS_PASSED * limit
    next_ones = query.where(events.c.seq > start, events.c.seq <= soon, is_below).order_by(events.c.seq)
    rows = list(connection.execute(next_ones))
    if len(rows) < limit and soon < end:
        # The rest of history is long, so go by the group's jobs; `+ 0` rules out the events' order.
        inner = select(jobs.c.id).where(jobs.c.parent == group.id, jobs.c.kind.not_in(RUNNING_KINDS))
        later = query.where(
            jobs.c.parent.in_([group.id, *connection.scalars(inner)]), events.c.seq + 0 > soon
        )
        rows += connection.execute(later.order_by(events.c.seq + 0).limit(limit - len(rows)))
    return rows, rows[-1].seq if len(rows) == limit else end
