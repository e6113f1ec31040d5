"""Summarises the jobs that wait, from the counters and a few rows, however long the backlog is."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, func, select

from rota.lifecycle.status import KINDS_WITH_TASKS
from rota.store.db.tables import job_counts, jobs
from rota.store.jobs.queries import IS_PUBLISHED, STAGED, Visibility
from rota.wire import JobState

WAITING_STATES = ("queued", "review", "waiting", "paused")
_KEYS = ("state", "owner", "queue", "kind")
_OLDEST = (
    select(jobs.c.reason, jobs.c.reason_code, jobs.c.blocked_by, jobs.c.pending_state)
    .where(*(jobs.c[key] == bindparam(key) for key in _KEYS), IS_PUBLISHED)
    .order_by(jobs.c.seq)
    .limit(20)
)


class Group(NamedTuple):
    state: JobState
    owner: str
    queue: str


def counts(connection: Connection, visibility: Visibility | None) -> dict[Group, Counter[str]]:
    """Counts each group's jobs by kind."""
    keys, own = [job_counts.c[key] for key in _KEYS], [jobs.c[key] for key in _KEYS]
    stored = select(*keys, func.sum(job_counts.c.jobs)).where(job_counts.c.state.in_(WAITING_STATES))
    staged = select(*own, -func.count()).where(jobs.c.seq.in_(STAGED)).group_by(*own)
    if visibility:
        stored = stored.where(visibility.condition(job_counts))
    found: dict[Group, Counter[str]] = {}
    for query in (stored.group_by(*keys), staged):
        for *group, kind, count in connection.execute(query):
            if kind in KINDS_WITH_TASKS:
                found.setdefault(Group(*group), Counter())[kind] += int(count)
    return {group: +kinds for group, kinds in found.items() if +kinds}


def oldest(connection: Connection, group: Group, kind: str) -> Sequence[Row[*tuple[Any, ...]]]:
    return connection.execute(_OLDEST, group._asdict() | {"kind": kind}).all()
