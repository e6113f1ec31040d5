from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, FromClause, Row, Select, case, func, select

from rota.store.db.tables import job_counts, jobs
from rota.store.jobs.listing import search
from rota.store.jobs.listing.counts import count_by_state
from rota.store.jobs.listing.filters import JobFilter, is_counted_by, on_counters, on_jobs
from rota.store.jobs.queries import IS_PUBLISHED, STAGED

_others = jobs.alias()


class Page(NamedTuple):
    rows: Sequence[Row[Any]]
    total: int | None
    """The total is None if too many jobs would have to be read for it."""


def page(connection: Connection, wanted: JobFilter, *, before: int | None, limit: int) -> Page:
    """Returns the jobs that pass the filter, newest first."""
    if wanted.has_counters:
        total = sum(count_by_state(connection, wanted).values())
        return Page(_from_counters(connection, wanted, before, limit), total)
    query, seq, is_bounded = search.plan(connection, wanted)
    # Told of only one side of a join, PostgreSQL reads the other from its newest row.
    rest = query if before is None else query.where(seq < before, jobs.c.seq < before)
    rows = connection.execute(rest.order_by(seq.desc()).limit(limit)).all()
    if before is None and len(rows) < limit:
        return Page(rows, len(rows))
    counted = query.with_only_columns(func.count(jobs.c.seq))
    return Page(rows, connection.scalar(counted) if is_bounded else None)


def _from_counters(
    connection: Connection, wanted: JobFilter, before: int | None, limit: int
) -> Sequence[Row[Any]]:
    newest = select(jobs).where(IS_PUBLISHED).order_by(jobs.c.seq.desc())
    # A later page would have to search under each counter. If those are many, the next rows soon fill it.
    if before is not None:
        near = newest.where(jobs.c.seq.between(before - search.MAX_ROWS_READ, before - 1), *on_jobs(wanted))
        if len(rows := connection.execute(near.limit(limit)).all()) == limit:
            return rows
    return connection.execute(newest.where(jobs.c.seq.in_(_newest_counted(wanted, before, limit)))).all()


def _newest_counted(wanted: JobFilter, before: int | None, limit: int) -> Select[int]:
    """Selects the newest jobs. They all fall under the counters with the newest heads.

    A counter's head is its newest job. No job on the page is older than the last of those heads.
    """
    newest = job_counts.c.newest
    high: ColumnElement[int] | int = newest if before is None else before - 1
    earlier = _seqs_in(job_counts, high=high).limit(1).scalar_subquery()
    is_listed = (newest <= high) & newest.not_in(STAGED)
    head = case((is_listed, newest), else_=func.coalesce(earlier, 0)).label("head")
    counters = select(job_counts, head).where(*on_counters(wanted))
    heads = counters.order_by(head.desc()).limit(limit).cte("heads")
    last = select(heads.c.head).order_by(heads.c.head.desc()).offset(limit - 1).limit(1).correlate(None)
    floor = func.coalesce(last.scalar_subquery(), 0)
    tail = _seqs_in(heads, low=floor, high=heads.c.head).offset(limit - 1).limit(1).scalar_subquery()
    within = jobs.c.seq.between(func.coalesce(tail, floor), heads.c.head)
    is_candidate = is_counted_by(heads, jobs) & within & IS_PUBLISHED
    found = select(jobs.c.seq).select_from(heads).join(jobs, is_candidate)
    return found.order_by((jobs.c.seq + 0).desc()).limit(limit).correlate(None)


def _seqs_in(
    counter: FromClause, *, low: ColumnElement[int] | int = 0, high: ColumnElement[int] | int
) -> Select[int]:
    query = select(_others.c.seq).where(is_counted_by(counter, _others), _others.c.seq.between(low, high))
    return query.where(_others.c.seq.not_in(STAGED)).order_by(_others.c.seq.desc()).correlate(counter)
