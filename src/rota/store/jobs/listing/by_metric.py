"""Sorts jobs by a metric's last value. Those with none, or with NaN, follow with the newest first.

The metric's index usually fills a page at once. If few of its first jobs pass the filter, every job that
passes is sorted instead.
"""

from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, case, exists, func, null, select, true, tuple_

from rota.store.db.tables import jobs, last_values
from rota.store.jobs.last_values import UNREAD_JOBS
from rota.store.jobs.listing import search
from rota.store.jobs.listing.filters import JobFilter, on_any_column
from rota.store.jobs.queries import IS_PUBLISHED

MAX_VALUES_READ = 5000

_Rows = list[Row[Any]]
_value = last_values.c.value


class Order(NamedTuple):
    metric: str
    is_reversed: bool = False


class Position(NamedTuple):
    """A position is that of the previous page's last job."""

    seq: int
    value: float | None


def page(
    connection: Connection, wanted: JobFilter, order: Order, *, after: Position | None, limit: int
) -> _Rows:
    """Each row also has the metric's value, as `sorted_by`."""
    if after and after.value is None:
        return _without_values(connection, wanted, order.metric, after.seq, limit)
    first = select(last_values).where(
        last_values.c.name == order.metric, _value.is_not(None), _is_after(order, after)
    )
    head = first.order_by(*_keys(order, _value, last_values.c.job)).limit(MAX_VALUES_READ).subquery()
    query = select(jobs, head.c.value.label("sorted_by")).join_from(head, jobs, jobs.c.seq == head.c.job)
    query = query.where(*on_any_column(wanted), IS_PUBLISHED).order_by(
        *_keys(order, head.c.value, head.c.job)
    )
    if len(rows := list(connection.execute(query.limit(limit)))) == limit:
        return rows
    if connection.scalar(select(func.count()).select_from(head)) == MAX_VALUES_READ:
        return _sort_all(connection, wanted, order, after, limit)
    return rows + _without_values(connection, wanted, order.metric, None, limit - len(rows))


def has_unread(connection: Connection, wanted: JobFilter) -> bool:
    """Returns whether any job that passes the filter has stopped since its metrics were read."""
    unread = search.among(wanted, UNREAD_JOBS).with_only_columns(jobs.c.seq)
    return connection.scalar(unread.limit(1)) is not None


def _sort_all(
    connection: Connection, wanted: JobFilter, order: Order, after: Position | None, limit: int
) -> _Rows:
    query = search.plan(connection, wanted).query.with_only_columns(jobs.c.seq)
    query = query.outerjoin_from(jobs, last_values, _is_own(order.metric)).where(
        _is_after(order, after) | _value.is_(None)
    )
    # Jobs with no value are told apart by the second key, and the others by the last two.
    newest_first = case((_value.is_(None), -jobs.c.seq), else_=0)
    keys = _value.is_(None), newest_first, *_keys(order, _value, jobs.c.seq)
    seqs = list(connection.scalars(query.order_by(*keys).limit(limit)))
    whole = select(jobs, _value.label("sorted_by")).outerjoin_from(jobs, last_values, _is_own(order.metric))
    rows = {row.seq: row for row in connection.execute(whole.where(jobs.c.seq.in_(seqs)))}
    return [rows[seq] for seq in seqs]


def _without_values(
    connection: Connection, wanted: JobFilter, metric: str, before: int | None, limit: int
) -> _Rows:
    query, seq, _ = search.plan(connection, wanted)
    query = query.add_columns(null().label("sorted_by"))
    query = query.where(~exists().where(_is_own(metric), _value.is_not(None)))
    if before is not None:
        query = query.where(seq < before, jobs.c.seq < before)
    return list(connection.execute(query.order_by(seq.desc()).limit(limit)))


def _is_own(metric: str) -> ColumnElement[bool]:
    return (last_values.c.job == jobs.c.seq) & (last_values.c.name == metric)


def _is_after(order: Order, after: Position | None) -> ColumnElement[bool]:
    if after is None:
        return true()
    key, last = tuple_(_value, last_values.c.job), (after.value, after.seq)
    return key < last if order.is_reversed else key > last


def _keys(order: Order, *columns: ColumnElement[Any]) -> list[ColumnElement[Any]]:
    return [each.desc() if order.is_reversed else each for each in columns]
