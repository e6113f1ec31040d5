"""Reads and changes which jobs wait for which. A row goes once its job need no longer wait."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import BindParameter, Connection, Row, Select
from sqlalchemy.sql import bindparam, delete, exists, select, tuple_, update

from rota.store.db.batches import in_batches
from rota.store.db.tables import jobs, needs

_ANY: BindParameter[list[Any]] = bindparam("any", expanding=True)
_NEEDING = select(needs.c.job, needs.c.needed).where(needs.c.needed.in_(_ANY))
_FIRST = _NEEDING.limit(bindparam("limit")).correlate(None)
_KEY = tuple_(needs.c.job, needs.c.needed)
_IS_UNMARKED = _KEY.in_(_FIRST.where(~needs.c.is_unsatisfied))
_MARK = update(needs).where(_IS_UNMARKED).values(is_unsatisfied=True).returning(needs.c.job, needs.c.needed)
_RESOLVE = delete(needs).where(_KEY.in_(_FIRST)).returning(needs.c.job)
_IDS = select(jobs.c.id).where(jobs.c.seq.in_(_ANY))
_OPEN_IDS = _IDS.where(jobs.c.ended_at.is_(None))
_IS_NEEDED = exists().where(needs.c.needed == jobs.c.id)
_UNBLOCKED = _IDS.where(~exists().where(needs.c.job == jobs.c.seq), jobs.c.ended_at.is_(None) | _IS_NEEDED)


def mark_unsatisfied(
    connection: Connection, unsuccessful: Collection[str], limit: int
) -> Sequence[tuple[int, str]]:
    """Marks up to `limit` more dependencies on these jobs. Returns each one's job and needed job."""
    given = {"any": list(unsuccessful), "limit": limit}
    return connection.execute(_MARK, given).tuples().all() if unsuccessful and limit else []


def resolve(connection: Connection, ended: Sequence[str], limit: int) -> Sequence[int]:
    """Deletes up to `limit` dependencies on these jobs. Returns each one's job."""
    return connection.scalars(_RESOLVE, {"any": ended, "limit": limit}).all() if ended else []


def dependents(connection: Connection, id: str) -> Sequence[str]:
    query = select(jobs.c.id).join(needs, needs.c.job == jobs.c.seq).where(needs.c.needed == id)
    return connection.scalars(query).all()


def with_dependents(connection: Connection, ids: Iterable[str]) -> list[str]:
    return _ids(connection, select(jobs.c.id).where(jobs.c.id.in_(_ANY), _IS_NEEDED), ids)


def open_ids(connection: Connection, seqs: Iterable[int]) -> list[str]:
    return _ids(connection, _OPEN_IDS, seqs)


def unblocked(connection: Connection, seqs: Iterable[int]) -> list[str]:
    """Returns those of the jobs that wait for no other, and are either open or still waited for."""
    return _ids(connection, _UNBLOCKED, seqs)


def still_needed(connection: Connection, seq: int, limit: int) -> Sequence[Row[Any]]:
    """Returns the open jobs that this one waits for, also through others that have ended."""
    found = select(needs.c.needed).where(needs.c.job == seq).cte(recursive=True)
    further = select(needs.c.needed).join(jobs, jobs.c.seq == needs.c.job)
    found = found.union(further.join(found, found.c.needed == jobs.c.id).where(jobs.c.ended_at.is_not(None)))
    query = select(jobs).join(found, found.c.needed == jobs.c.id).where(jobs.c.ended_at.is_(None))
    return connection.execute(query.limit(limit)).all()


def _ids(connection: Connection, query: Select[str], keys: Iterable[Any]) -> list[str]:
    return [id for batch in in_batches({*keys}) for id in connection.scalars(query, {"any": batch})]
