import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import BindParameter, Connection, Row, bindparam, case, exists, func, select, union

from rota.lifecycle.status import KINDS_WITH_TASKS
from rota.store.db.batches import in_batches
from rota.store.db.tables import cascades, events, jobs, needs, submissions
from rota.store.jobs.queries import ACTIVE_STATES, IS_PUBLISHED

_MAX_EVENTS_READ_PER_HIT = 3
"""A timeline reads all events in order only while about one in so many is the group's."""
_MAX_NAMES_LOOKED_UP = 500
_ANY: BindParameter[list[str]] = bindparam("any", expanding=True)
_NAMED = select(jobs.c.id).where(jobs.c.parent == bindparam("parent"), jobs.c.name.in_(_ANY))
_OUTPUTS = select(jobs.c.name, jobs.c.outputs).where(
    jobs.c.parent == bindparam("parent"), jobs.c.outputs.concat("").is_not(None)
)
_NAMED_OUTPUTS = _OUTPUTS.where(jobs.c.name.in_(_ANY))
_UNCOUNTED = select(jobs.c.id, jobs.c.state).where(jobs.c.uncounted_by == bindparam("group"))
_OPEN = _UNCOUNTED.where(jobs.c.ended_at.is_(None))
_UNQUEUED = _UNCOUNTED.where(jobs.c.state != "queued").order_by(jobs.c.seq + 0)


def after(connection: Connection, group: str, seq: int, limit: int, *, ended_too: bool) -> Sequence[str]:
    """Returns the group's next children in the order of submission."""
    query = select(jobs.c.id).where(jobs.c.parent == bindparam("group")) if ended_too else _OPEN
    query = query.where(jobs.c.seq > seq).order_by(jobs.c.seq).limit(limit)
    return connection.scalars(query, {"group": group}).all()


def first_not_ending(connection: Connection, group: str) -> str | None:
    """Returns the name of an open child that is not already ending."""
    not_ending = (
        jobs.c.pending_state.is_(None),
        jobs.c.desired.is_distinct_from("cancel"),
        jobs.c.stop_cause.is_distinct_from("succeeded"),
    )
    query = _OPEN.with_only_columns(jobs.c.name).where(*not_ending).order_by(jobs.c.seq).limit(1)
    name: str | None = connection.scalar(query, {"group": group})
    return name


def open_federated(connection: Connection, group: str) -> Sequence[str]:
    return connection.scalars(_OPEN.where(jobs.c.federation_spec.is_not(None)), {"group": group}).all()


def open_queues(connection: Connection, group: str) -> Sequence[str]:
    return connection.scalars(_OPEN.with_only_columns(jobs.c.queue).distinct(), {"group": group}).all()


def outputs_by_name(connection: Connection, parent: str, names: Collection[str]) -> dict[str, str]:
    if not (wanted := set(names)):
        return {}
    query = _NAMED_OUTPUTS if len(wanted) <= _MAX_NAMES_LOOKED_UP else _OUTPUTS
    rows = connection.execute(query, {"parent": parent, "any": list(wanted)})
    return {name: outputs for name, outputs in rows if name in wanted}


def named(connection: Connection, parent: str, names: Iterable[str]) -> list[str]:
    batches = ({"parent": parent, "any": batch} for batch in in_batches(names))
    return [id for batch in batches for id in connection.scalars(_NAMED, batch)]


def uncounted(connection: Connection, group: str) -> Sequence[str]:
    """Returns the group's open children, and those whose end it has yet to act on."""
    return connection.scalars(_UNCOUNTED, {"group": group}).all()


def unqueued_states(connection: Connection, group: str) -> dict[str, str]:
    """Returns the states of the group's uncounted children that are not queued, oldest first."""
    return {row.id: row.state for row in connection.execute(_UNQUEUED, {"group": group})}


def all_uncounted(connection: Connection) -> Sequence[str]:
    """Returns the jobs whose end, or whose request, a controller has yet to act on in full."""
    has_ended = jobs.c.ended_at.is_not(None) & IS_PUBLISHED
    uncounted = select(jobs.c.id).where(jobs.c.uncounted_by.is_not(None), has_ended)
    needed = select(jobs.c.id).where(jobs.c.id.in_(select(needs.c.needed)), has_ended)
    unfinished = union(uncounted, needed.where(jobs.c.parent.concat("").is_not(None)), select(cascades.c.job))
    return connection.scalars(unfinished).all()


def first_open(connection: Connection, group: str, limit: int) -> Sequence[Row[Any]]:
    """Returns the group's first open children. Those that wait for other jobs come last."""
    query = select(jobs).where(jobs.c.uncounted_by == group, jobs.c.ended_at.is_(None))
    return connection.execute(query.order_by(jobs.c.state == "waiting", jobs.c.seq).limit(limit)).all()


def has_active(connection: Connection, group: str, besides: Iterable[str]) -> bool:
    active = select(jobs.c.id).where(jobs.c.uncounted_by == group, jobs.c.state.in_(ACTIVE_STATES))
    return not set(connection.scalars(active)).issubset(besides)


def children(
    connection: Connection, group: str, *, goal: str | None = None, limit: int | None = None
) -> Sequence[Row[Any]]:
    """Returns the children in the order that they were made or, with a goal, the best first."""
    query = select(jobs).where(jobs.c.parent == group)
    if goal:
        rank = case((jobs.c.score.is_(None), 2), (jobs.c.state == "succeeded", 0), else_=1)
        query = query.order_by(rank, jobs.c.score.desc() if goal == "max" else jobs.c.score)
    return connection.execute(query.order_by(jobs.c.seq).limit(limit)).all()


def needs_within(connection: Connection, workflow: str) -> dict[str, list[str]]:
    """Returns the names that each job of the workflow needs, as it was submitted."""
    query = select(jobs.c.name, submissions.c.spec).join(submissions).where(jobs.c.parent == workflow)
    rows = connection.execute(query.order_by(jobs.c.seq))
    return {name: json.loads(spec).get("needs", []) for name, spec in rows}


def timeline(
    connection: Connection, group: Row[Any], after: int | None, limit: int
) -> tuple[Sequence[Row[Any]], int]:
    """Returns the events of the group's jobs and of their trials, and the cursor to go on from."""
    start = after or connection.scalar(select(func.min(events.c.seq)).where(events.c.job == group.seq)) or 0
    end = connection.scalar(select(func.max(events.c.seq))) or 0
    others = jobs.alias()
    is_grandchild = exists().where(others.c.id == jobs.c.parent, others.c.parent == group.id)
    is_below = (jobs.c.parent == group.id) | is_grandchild
    query = select(events, jobs.c.id, jobs.c.name).join(jobs).limit(limit)
    soon = start + _MAX_EVENTS_READ_PER_HIT * limit
    next_ones = query.where(events.c.seq > start, events.c.seq <= soon, is_below).order_by(events.c.seq)
    rows = list(connection.execute(next_ones))
    if len(rows) < limit and soon < end:
        # The rest of history is long, so go by the group's jobs; `+ 0` rules out the events' order.
        inner = select(jobs.c.id).where(jobs.c.parent == group.id, jobs.c.kind.not_in(KINDS_WITH_TASKS))
        parents = [group.id, *connection.scalars(inner)]
        later = query.where(jobs.c.parent.in_(parents), events.c.seq + 0 > soon)
        rows += connection.execute(later.order_by(events.c.seq + 0).limit(limit - len(rows)))
    return rows, rows[-1].seq if len(rows) == limit else end
