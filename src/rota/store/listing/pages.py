"""A page of a list of jobs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, FromClause, Row, Select, case, func, select

from rota.store.listing import search
from rota.store.listing.filters import JobFilter, is_in, of_jobs, of_tallies
from rota.store.tables import jobs, tallies

_others = jobs.alias()


class Page(NamedTuple):
    rows: Sequence[Row[Any]]
    total: int | None
    """None if too many jobs would have to be read for it."""


def page(connection: Connection, wanted: JobFilter, *, before: int | None, limit: int) -> Page:
    """Newest first."""
    if wanted.is_tallied:
        return Page(_tallied(connection, wanted, before, limit), search.tallied(connection, wanted))
    query, seq, is_bounded = search.plan(connection, wanted)
    # Told of only one side of a join, PostgreSQL reads the other from its newest row.
    rest = query if before is None else query.where(seq < before, jobs.c.seq < before)
    rows = connection.execute(rest.order_by(seq.desc()).limit(limit)).all()
    if before is None and len(rows) < limit:
        return Page(rows, len(rows))
    return Page(
        rows, connection.scalar(query.with_only_columns(func.count(jobs.c.seq))) if is_bounded else None
    )


def _tallied(connection: Connection, wanted: JobFilter, before: int | None, limit: int) -> Sequence[Row[Any]]:
    newest = select(jobs).order_by(jobs.c.seq.desc())
    # A later page has to look into each tally. Where those are many, so are their jobs among the next few.
    if before is not None:
        near = newest.where(jobs.c.seq.between(before - search.FEW, before - 1), *of_jobs(wanted))
        if len(rows := connection.execute(near.limit(limit)).all()) == limit:
            return rows
    return connection.execute(newest.where(jobs.c.seq.in_(_newest_tallied(wanted, before, limit)))).all()


def _newest_tallied(wanted: JobFilter, before: int | None, limit: int) -> Select[int]:
    """The newest jobs are all in the tallies with the newest heads, and no older than the last such head."""
    head: ColumnElement[int] = tallies.c.newest
    if before is not None:
        earlier = _seqs_in(tallies, high=before - 1).limit(1).scalar_subquery()
        head = case((head < before, head), else_=func.coalesce(earlier, 0))
    head = head.label("head")
    heads = select(tallies, head).where(*of_tallies(wanted)).order_by(head.desc()).limit(limit).cte("heads")
    last = select(heads.c.head).order_by(heads.c.head.desc()).offset(limit - 1).limit(1).correlate(None)
    floor = func.coalesce(last.scalar_subquery(), 0)
    tail = _seqs_in(heads, low=floor, high=heads.c.head).offset(limit - 1).limit(1).scalar_subquery()
    within = jobs.c.seq.between(func.coalesce(tail, floor), heads.c.head)
    found = select(jobs.c.seq).select_from(heads).join(jobs, is_in(heads, jobs) & within)
    return found.order_by((jobs.c.seq + 0).desc()).limit(limit).correlate(None)


def _seqs_in(
    tally: FromClause, *, low: ColumnElement[int] | int = 0, high: ColumnElement[int] | int
) -> Select[int]:
    query = select(_others.c.seq).where(is_in(tally, _others), _others.c.seq.between(low, high))
    return query.order_by(_others.c.seq.desc()).correlate(tally)
