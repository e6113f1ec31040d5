"""Finds a job by its id or name, and answers other questions about jobs. Lists are in `listing`."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple, get_args

from sqlalchemy import ColumnElement, Connection, Row, Table, bindparam, exists, func, select

from rota.errors import InvalidInput, NotFound
from rota.lifecycle.model import Job
from rota.lifecycle.sweeps import trial_spec
from rota.spec.models import NativeSpec
from rota.store.db.batches import in_batches
from rota.store.db.tables import events, idempotency_keys, jobs, staged_jobs, submissions, tasks
from rota.store.jobs.unit_of_work import Submission, load_jobs, parse_spec
from rota.text import quote
from rota.wire import FINAL_STATES, JobState

OPEN_STATES = [state for state in get_args(JobState) if state not in FINAL_STATES]
ACTIVE_STATES = ("starting", "running", "stopping")
UNINDEXED_STATE = jobs.c.state.concat("")
"""The expression keeps a query off the index by state. SQLite would assume that few jobs share a state."""
STAGED = select(staged_jobs.c.job).correlate(None)
IS_PUBLISHED = jobs.c.seq.not_in(STAGED)
"""Every query that finds or counts jobs needs this condition. See `staging`."""
_MAX_CANDIDATES_SHOWN = 5
_BY_ID = select(jobs).where(jobs.c.id == bindparam("id"), IS_PUBLISHED)
_OPEN_SERVICES = (
    select(jobs).where(jobs.c.state.in_(OPEN_STATES), jobs.c.kind == "service").order_by(jobs.c.seq)
)
_BY_KEYS = (
    select(idempotency_keys.c.owner, idempotency_keys.c.key, jobs.c.id, idempotency_keys.c.fingerprint)
    .add_columns(exists().where(staged_jobs.c.job == jobs.c.seq))
    .join(jobs)
    .where(idempotency_keys.c.owner.in_(bindparam("owners", expanding=True)))
    .where(idempotency_keys.c.key.in_(bindparam("keys", expanding=True)))
)


class KnownKey(NamedTuple):
    job: str
    fingerprint: str
    is_staged: bool = False


class Visibility(NamedTuple):
    """A user who is not an administrator sees their own jobs, and those of their queues."""

    user: str
    queues: Collection[str]

    def condition(self, table: Table = jobs) -> ColumnElement[bool]:
        return (table.c.owner == self.user) | table.c.queue.in_(self.queues)

    def covers(self, job: Row[Any] | Job) -> bool:
        return job.owner == self.user or job.queue in self.queues


def find(
    connection: Connection,
    reference: str,
    *,
    removed: bool | None = False,
    visibility: Visibility | None = None,
) -> Row[Any]:
    """Returns the job with this id, or else the only one with this name, or with an id that starts so.

    A service's versions count as one.
    With `removed` None, a whole id finds its job either way. With `visibility`, the user's names come first.
    """
    exact = connection.execute(_BY_ID, {"id": reference}).first()
    if exact and visibility and not visibility.covers(exact):
        exact = None
    if exact and removed in (None, exact.removed_at is not None):
        return exact
    removed = bool(removed)
    if exact and not removed:
        raise NotFound(f"job {reference} was removed; bring it back with `rota restore {reference}`")
    named, newest = jobs.c.name == reference, jobs.c.seq.desc()
    lookups: list[tuple[ColumnElement[bool], Any]] = [(named, newest), (id_starts(reference), jobs.c.id)]
    if visibility:
        seen = [(matches & visibility.condition(), order) for matches, order in lookups]
        lookups = [(named & (jobs.c.owner == visibility.user), newest), *seen]
    for matches, order in lookups:
        query = select(jobs).where(matches, is_removed(removed), IS_PUBLISHED).order_by(order)
        found = connection.execute(query.limit(_MAX_CANDIDATES_SHOWN + 1)).all() if reference else []
        if len(found) == 1:
            return found[0]
        if found and all((row.kind, row.name) == ("service", reference) for row in found):
            return _current_version(connection, matches & named & is_removed(removed))
        if found:
            shown = ", ".join(f"{row.id} ({row.state})" for row in found[:_MAX_CANDIDATES_SHOWN])
            more = ", ..." if len(found) > _MAX_CANDIDATES_SHOWN else ""
            ids = "ids, newest first" if order is newest else "ids"
            raise InvalidInput(f"{quote(reference)} is ambiguous; use one of these {ids}: {shown}{more}")
    noun, listing = ("removed job", "rota ls --removed") if removed else ("job", "rota ls")
    raise NotFound(f"no {noun} has the id or name {quote(reference)}; see `{listing}`")


def _current_version(connection: Connection, matches: ColumnElement[bool]) -> Row[Any]:
    """Returns the service's newest version that is to go on, or else the last one to end."""
    versions = select(jobs).where(matches, jobs.c.kind == "service", IS_PUBLISHED)
    if rows := connection.execute(versions.where(UNINDEXED_STATE.in_(OPEN_STATES))).all():
        return max(rows, key=lambda row: (row.desired != "cancel" and not row.status.verdict, row.seq))
    return connection.execute(versions.order_by(jobs.c.ended_at.desc(), jobs.c.seq.desc()).limit(1)).one()


def queue_of(connection: Connection, id: str) -> str | None:
    queue: str | None = connection.scalar(select(jobs.c.queue).where(jobs.c.id == id))
    return queue


def open_ids(connection: Connection, states: Sequence[str] = OPEN_STATES) -> Sequence[str]:
    return connection.scalars(select(jobs.c.id).where(jobs.c.state.in_(states), IS_PUBLISHED)).all()


def any_has_a_unix_user(connection: Connection) -> bool:
    return connection.scalar(select(jobs.c.id).where(jobs.c.unix_user.is_not(None)).limit(1)) is not None


def active_versions(connection: Connection) -> dict[str, int]:
    query = select(jobs.c.id, jobs.c.version).where(jobs.c.state.in_(ACTIVE_STATES))
    return {row.id: row.version for row in connection.execute(query)}


def rows_of(connection: Connection, ids: Sequence[str]) -> Sequence[Row[Any]]:
    return connection.execute(select(jobs).where(jobs.c.id.in_(ids))).all()


def running_seqs(connection: Connection) -> set[int]:
    return set(connection.scalars(select(jobs.c.seq).where(jobs.c.state == "running")))


def open_services(connection: Connection) -> Sequence[Row[Any]]:
    return connection.execute(_OPEN_SERVICES.where(IS_PUBLISHED)).all()


def taken_service_names(connection: Connection) -> list[tuple[str, str, str, str]]:
    """Returns the name, id, owner and queue of each open service, including staged ones."""
    return [(row.name, row.id, row.owner, row.queue) for row in connection.execute(_OPEN_SERVICES)]


def open_federated(connection: Connection) -> Sequence[str]:
    query = select(jobs.c.id).where(jobs.c.state.in_(OPEN_STATES), jobs.c.federation_spec.is_not(None))
    return connection.scalars(query).all()


def last_approved(connection: Connection, job: Job) -> str | None:
    """Returns the owner's latest other job that this queue approved, of the same name if there is one.

    Whoever sees the job sees that one too, and what the two have in common has passed the same reviewers.
    """
    others = jobs.c.owner == job.owner, jobs.c.queue == job.queue, is_removed(False), jobs.c.id != job.id
    approved = jobs.c.approval.is_not(None), jobs.c.approval["verdict"].as_string() == "approved"
    query = select(jobs.c.id).where(*others, *approved)
    found: str | None = connection.scalar(query.order_by(jobs.c.name != job.name, jobs.c.seq.desc()).limit(1))
    return found


def count_of_others(connection: Connection, queue: str, user: str) -> int:
    """Counts a queue's jobs that are not the user's own, ended and removed ones included."""
    return connection.scalar(select(func.count()).where(jobs.c.queue == queue, jobs.c.owner != user)) or 0


def past_durations(connection: Connection, owner: str, name: str, limit: int) -> Sequence[float]:
    """Returns how long the user's latest jobs of this name took, if they succeeded at the first attempt."""
    alike = jobs.c.name == name, jobs.c.owner == owner, UNINDEXED_STATE == "succeeded", jobs.c.attempt == 1
    ran_for = func.coalesce(jobs.c.ran_for, jobs.c.ended_at - jobs.c.placed_at)
    query = select(ran_for).where(*alike).order_by(jobs.c.seq.desc()).limit(limit)
    return connection.scalars(query).all()


def open_gpus(connection: Connection, owner: str, queue: str) -> int:
    """Returns the thousandths of GPUs that a user's jobs in a queue hold or may hold. Staged jobs count."""
    cleared = jobs.c.state.in_([state for state in OPEN_STATES if state != "review"])
    query = select(func.sum(jobs.c.gpus)).where(cleared, jobs.c.owner == owner, jobs.c.queue == queue)
    return int(connection.scalar(query) or 0)


def by_keys(connection: Connection, keys: Iterable[tuple[str, str]]) -> dict[tuple[str, str], KnownKey]:
    """Looks up idempotency keys, each given with its owner."""
    return {
        (owner, key): KnownKey(*known)
        for owners, names in (zip(*batch, strict=True) for batch in in_batches(keys))
        for owner, key, *known in connection.execute(_BY_KEYS, {"owners": [*{*owners}], "keys": names})
    }


def submission_of(connection: Connection, seq: int) -> Submission:
    if row := connection.execute(select(submissions).where(submissions.c.job == seq)).first():
        return Submission(*(getattr(row, name) for name in Submission._fields))
    (trial,) = load_jobs(connection, connection.scalars(select(jobs.c.id).where(jobs.c.seq == seq)))
    source = trial.spec.model_dump_json(exclude_defaults=True)
    return Submission(f"sweep {trial.parent}", source, spec=trial.spec.model_dump_json())


def specs_of(connection: Connection, rows: Sequence[Row[Any]]) -> list[NativeSpec]:
    """Returns each job's spec. A trial's is derived from its sweep's, unless it has one stored."""
    ids = {row.id for row in rows} | {row.parent for row in rows if row.kind == "trial"}
    query = select(jobs.c.id, submissions.c.spec).join_from(jobs, submissions).where(jobs.c.id.in_(ids))
    stored = {id: parse_spec(spec) for id, spec in connection.execute(query)}
    return [stored.get(row.id) or trial_spec(stored[row.parent], row.name, row.params) for row in rows]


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
