"""Reads the queued jobs, and those that a new leader must look at, without loading all the open ones."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, bindparam, exists, func, select, text

from rota.scheduler.backlog import CHUNK, QueuedJob
from rota.store.db.tables import IS_QUEUED, IS_TO_RECOVER, jobs, needs
from rota.store.jobs.queries import IS_PUBLISHED, UNINDEXED_STATE

_KEY = jobs.c.scheduling_key
_QUEUED_JOBS = select(_KEY, jobs.c.seq, jobs.c.id, jobs.c.preemptions)


def _with_key(query: Select[*tuple[Any, ...]], key: ColumnElement[str]) -> Select[*tuple[Any, ...]]:
    # Given `=`, PostgreSQL may look for a common key by going through all jobs in order.
    return query.where(text(IS_QUEUED), IS_PUBLISHED, _KEY.between(key, key)).order_by(_KEY, jobs.c.seq)


_NEXT_JOBS = (
    _with_key(_QUEUED_JOBS, bindparam("key"))
    .where(jobs.c.seq > bindparam("after"), jobs.c.seq <= bindparam("until"))
    .limit(CHUNK)
)


def nth_of_each_key(connection: Connection, position: int) -> list[QueuedJob]:
    """Returns each scheduling key's queued job at this position by age. It jumps from key to key."""
    lowest = select(_KEY).where(text(IS_QUEUED)).order_by(_KEY).limit(1)
    keys = select(lowest.scalar_subquery().label("key")).cte("keys", recursive=True)
    following = lowest.where(keys.c.key < _KEY).correlate(keys).scalar_subquery()
    keys = keys.union_all(select(following).where(keys.c.key.is_not(None)))
    nth = _with_key(select(jobs.c.seq), keys.c.key).correlate(keys).offset(position).limit(1)
    seqs = select(nth.scalar_subquery()).select_from(keys)
    return [QueuedJob(*row) for row in connection.execute(_QUEUED_JOBS.where(jobs.c.seq.in_(seqs)))]


def next_with_key(connection: Connection, key: str, after: int, *, until: int) -> list[QueuedJob]:
    rows = connection.execute(_NEXT_JOBS, {"key": key, "after": after, "until": until})
    return [QueuedJob(*row) for row in rows]


def all_with_key(connection: Connection, key: str) -> Sequence[str]:
    return connection.scalars(_with_key(select(jobs.c.id), bindparam("key")), {"key": key}).all()


def last_seq(connection: Connection) -> int:
    return connection.scalar(select(func.max(jobs.c.seq))) or 0


def queued_after(connection: Connection, seq: int) -> list[QueuedJob]:
    query = _QUEUED_JOBS.where(jobs.c.seq > seq, UNINDEXED_STATE == "queued", IS_PUBLISHED)
    return [QueuedJob(*row) for row in connection.execute(query.order_by(jobs.c.seq))]


def to_recover(connection: Connection) -> Sequence[str]:
    """Returns the open jobs that have a timer, have been passed in their queue, or are federated."""
    return connection.scalars(select(jobs.c.id).where(text(IS_TO_RECOVER))).all()


def ready_to_release(connection: Connection) -> Sequence[str]:
    """Returns the jobs that are still `waiting` although they need no other job any more."""
    is_free = ~exists().where(needs.c.job == jobs.c.seq)
    return connection.scalars(select(jobs.c.id).where(jobs.c.state == "waiting", IS_PUBLISHED, is_free)).all()


def front(connection: Connection, limit: int) -> list[str]:
    """Returns the first queued jobs by priority and age, and all that later ones have passed."""
    queued = select(jobs.c.seq).where(text(IS_QUEUED), IS_PUBLISHED)
    first = queued.order_by(jobs.c.priority.desc(), jobs.c.seq).limit(limit)
    passed = select(jobs.c.id).where(text(IS_TO_RECOVER), jobs.c.passed_at.is_not(None))
    return [
        *connection.scalars(select(jobs.c.id).where(jobs.c.seq.in_(first))),
        *connection.scalars(passed.where(jobs.c.not_before.is_(None))),
    ]


def count_ahead(connection: Connection, job: Row[Any]) -> int:
    """Counts the jobs of its own queue that are ahead of the job by priority and age."""
    earlier = (jobs.c.priority > job.priority) | ((jobs.c.priority == job.priority) & (jobs.c.seq < job.seq))
    query = select(func.count()).where(text(IS_QUEUED), IS_PUBLISHED, jobs.c.queue == job.queue, earlier)
    return connection.scalar(query) or 0


def reserved_before(connection: Connection, at: float) -> str | None:
    """Returns a queued job that has held a reservation since before that time."""
    query = select(jobs.c.id).where(text(IS_TO_RECOVER), jobs.c.reserved_at < at)
    found: str | None = connection.scalar(query.limit(1))
    return found
