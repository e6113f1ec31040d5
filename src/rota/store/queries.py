"""Finding a job, and what is asked about jobs besides lists."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple, get_args

from sqlalchemy import ColumnElement, Connection, Row, Table, bindparam, func, select

from rota.errors import InvalidInput, NotFound
from rota.lifecycle.model import RUNNING_KINDS, Job
from rota.store.jobs import in_batches
from rota.store.tables import events, idempotency_keys, jobs, submissions, tasks
from rota.text import quote
from rota.wire import FINAL_STATES, JobState

OPEN_STATES = [state for state in get_args(JobState) if state not in FINAL_STATES]
ACTIVE_STATES = ("starting", "running", "stopping")
UNINDEXED_STATE = jobs.c.state.concat("")
"""For a query that another index serves better. SQLite would take it that few jobs share a state."""
_SHOWN_CANDIDATES = 5
_BY_ID = select(jobs).where(jobs.c.id == bindparam("id"))
_BY_KEYS = (
    select(idempotency_keys.c.owner, idempotency_keys.c.key, idempotency_keys.c.fingerprint, jobs.c.id)
    .join(jobs)
    .where(idempotency_keys.c.owner.in_(bindparam("owners", expanding=True)))
    .where(idempotency_keys.c.key.in_(bindparam("keys", expanding=True)))
)


class Sight(NamedTuple):
    """The jobs that one who is not an administrator sees: their own, and those of their queues."""

    user: str
    queues: Collection[str]

    def condition(self, table: Table = jobs) -> ColumnElement[bool]:
        return (table.c.owner == self.user) | table.c.queue.in_(self.queues)

    def covers(self, job: Row[Any] | Job) -> bool:
        return job.owner == self.user or job.queue in self.queues


def find(
    connection: Connection, reference: str, *, removed: bool | None = False, sight: Sight | None = None
) -> Row[Any]:
    """The job with this id, or else the only one with this name, or the only one whose id starts so.

    A service's versions count as one.
    With `removed` None, a whole id finds its job either way. With `sight`, a name is first the user's own.
    """
    exact = connection.execute(_BY_ID, {"id": reference}).first()
    if exact and sight and not sight.covers(exact):
        exact = None
    if exact and removed in (None, exact.removed_at is not None):
        return exact
    removed = bool(removed)
    if exact and not removed:
        raise NotFound(f"job {reference} was removed; bring it back with `rota restore {reference}`")
    named, newest = jobs.c.name == reference, jobs.c.seq.desc()
    ways: list[tuple[ColumnElement[bool], ColumnElement[Any]]] = [
        (named, newest),
        (id_starts(reference), jobs.c.id),
    ]
    if sight:
        seen = [(matches & sight.condition(), order) for matches, order in ways]
        ways = [(named & (jobs.c.owner == sight.user), newest), *seen]
    for matches, order in ways:
        query = select(jobs).where(matches, is_removed(removed)).order_by(order)
        found = connection.execute(query.limit(_SHOWN_CANDIDATES + 1)).all() if reference else []
        if len(found) == 1:
            return found[0]
        if found and all((row.kind, row.name) == ("service", reference) for row in found):
            return _present_version(connection, matches & named & is_removed(removed))
        if found:
            shown = ", ".join(f"{row.id} ({row.state})" for row in found[:_SHOWN_CANDIDATES])
            more = ", ..." if len(found) > _SHOWN_CANDIDATES else ""
            ids = "ids, newest first" if order is newest else "ids"
            raise InvalidInput(f"{quote(reference)} is ambiguous; use one of these {ids}: {shown}{more}")
    listing = "rota ls --removed" if removed else "rota ls"
    raise NotFound(f"no {'removed ' * removed}job has the id or name {quote(reference)}; see `{listing}`")


def _present_version(connection: Connection, matches: ColumnElement[bool]) -> Row[Any]:
    """Of a service: the newest that is to go on, or else the last to end."""
    versions = select(jobs).where(matches, jobs.c.kind == "service")
    if rows := connection.execute(versions.where(UNINDEXED_STATE.in_(OPEN_STATES))).all():
        return max(rows, key=lambda row: (row.request != "cancel" and "verdict" not in row.progress, row.seq))
    return connection.execute(versions.order_by(jobs.c.ended_at.desc(), jobs.c.seq.desc()).limit(1)).one()


def queue_of(connection: Connection, id: str) -> str | None:
    queue: str | None = connection.scalar(select(jobs.c.queue).where(jobs.c.id == id))
    return queue


def open_ids(connection: Connection, states: Sequence[str] = OPEN_STATES) -> Sequence[str]:
    return connection.scalars(select(jobs.c.id).where(jobs.c.state.in_(states))).all()


def open_services(connection: Connection) -> Sequence[Row[Any]]:
    query = select(jobs).where(jobs.c.state.in_(OPEN_STATES), jobs.c.kind == "service")
    return connection.execute(query.order_by(jobs.c.seq)).all()


def open_federated(connection: Connection) -> Sequence[str]:
    query = select(jobs.c.id).where(jobs.c.state.in_(OPEN_STATES), jobs.c.pact.is_not(None))
    return connection.scalars(query).all()


def last_approved(connection: Connection, job: Job) -> str | None:
    """The owner's latest other job that this queue approved: one of the same name, if there is any.

    Whoever sees the job sees that one too, and what the two have in common has passed the same reviewers.
    """
    query = select(jobs.c.id).where(
        jobs.c.owner == job.owner,
        jobs.c.queue == job.queue,
        jobs.c.removed_at.is_(None),
        jobs.c.id != job.id,
        jobs.c.approval.is_not(None),
        jobs.c.approval["verdict"].as_string() == "approved",
    )
    found: str | None = connection.scalar(query.order_by(jobs.c.name != job.name, jobs.c.seq.desc()).limit(1))
    return found


def counts_by_queue(
    connection: Connection, kinds: Sequence[str] = RUNNING_KINDS
) -> dict[tuple[str, str], int]:
    """Of the open jobs, by queue and state."""
    keys = jobs.c.queue, jobs.c.state
    query = (
        select(*keys, func.count())
        .where(jobs.c.state.in_(OPEN_STATES), jobs.c.kind.in_(kinds))
        .group_by(*keys)
    )
    return {(queue, state): count for queue, state, count in connection.execute(query)}


def count_of_others(connection: Connection, queue: str, user: str) -> int:
    """Counts a queue's jobs that are not the user's own, ended and removed ones included."""
    return connection.scalar(select(func.count()).where(jobs.c.queue == queue, jobs.c.owner != user)) or 0


def front_of_line(connection: Connection, limit: int) -> list[str]:
    """The ids of the first queued jobs by priority and age, and of all that later ones have passed."""
    waiting = select(jobs.c.id).where(jobs.c.state == "queued", jobs.c.not_before.is_(None))
    first = waiting.order_by(jobs.c.priority.desc(), jobs.c.seq).limit(limit)
    return [*connection.scalars(first), *connection.scalars(waiting.where(jobs.c.passed_at.is_not(None)))]


def count_ahead(connection: Connection, job: Row[Any]) -> int:
    """Of its own queue's waiting jobs, by priority and age."""
    earlier = (jobs.c.priority > job.priority) | ((jobs.c.priority == job.priority) & (jobs.c.seq < job.seq))
    query = select(func.count()).where(jobs.c.state == "queued", jobs.c.queue == job.queue, earlier)
    return connection.scalar(query) or 0


def reserved_before(connection: Connection, at: float) -> str | None:
    """The id of a waiting job that has had room reserved since before then."""
    query = select(jobs.c.id).where(jobs.c.state == "queued", jobs.c.reserved_at < at)
    found: str | None = connection.scalar(query.limit(1))
    return found


def past_durations(connection: Connection, owner: str, name: str, limit: int) -> Sequence[float]:
    """Of the user's latest jobs of this name that succeeded at their first attempt."""
    alike = jobs.c.name == name, jobs.c.owner == owner, UNINDEXED_STATE == "succeeded", jobs.c.attempt == 1
    ran_for = func.coalesce(jobs.c.ran_for, jobs.c.ended_at - jobs.c.placed_at)
    query = select(ran_for).where(*alike).order_by(jobs.c.seq.desc()).limit(limit)
    return connection.scalars(query).all()


def open_gpus(connection: Connection, owner: str, queue: str) -> int:
    """What a user's jobs in a queue hold or are cleared to hold, in thousandths."""
    cleared = jobs.c.state.in_([state for state in OPEN_STATES if state != "review"])
    query = select(func.sum(jobs.c.gpus)).where(cleared, jobs.c.owner == owner, jobs.c.queue == queue)
    return int(connection.scalar(query) or 0)


def by_keys(
    connection: Connection, keys: Iterable[tuple[str, str]]
) -> dict[tuple[str, str], tuple[str, str]]:
    """The fingerprint and job id of each owner's idempotency key that is known."""
    return {
        (owner, key): (fingerprint, id)
        for owners, names in (zip(*batch, strict=True) for batch in in_batches(keys))
        for owner, key, fingerprint, id in connection.execute(
            _BY_KEYS, {"owners": [*{*owners}], "keys": names}
        )
    }


def submission_of(connection: Connection, seq: int) -> Row[Any]:
    return connection.execute(select(submissions).where(submissions.c.job == seq)).one()


def tasks_of(connection: Connection, seq: int) -> Sequence[Row[Any]]:
    query = select(tasks).where(tasks.c.job == seq).order_by(tasks.c.attempt, tasks.c.position)
    return connection.execute(query).all()


def events_of(connection: Connection, seq: int) -> Sequence[Row[Any]]:
    return connection.execute(select(events).where(events.c.job == seq).order_by(events.c.seq)).all()


def id_starts(prefix: str) -> ColumnElement[bool]:
    # The range uses the index. It is not enough alone, since some collations pass over case and punctuation.
    return jobs.c.id.between(prefix, prefix + "z" * 32) & jobs.c.id.startswith(prefix, autoescape=True)


def is_removed(removed: bool) -> ColumnElement[bool]:
    return jobs.c.removed_at.is_not(None) if removed else jobs.c.removed_at.is_(None)
