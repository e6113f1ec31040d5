"""Sorts jobs by a metric's last value. Those with none, or with NaN, follow with the newest first."""

from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, null, select, tuple_

from rota.store.db.tables import jobs, last_values
from rota.store.jobs.last_values import UNREAD_JOBS
from rota.store.jobs.listing import search
from rota.store.jobs.listing.filters import JobFilter, on_any_column
from rota.store.jobs.queries import IS_PUBLISHED

MAX_ROWS_SORTED = 15_000
"""If more jobs than this may pass the filter, it is quicker to follow the metric's index."""


class Order(NamedTuple):
    metric: str
    is_reversed: bool = False


class Position(NamedTuple):
    """A position is that of the previous page's last job."""

    seq: int
    value: float | None


def page(
    connection: Connection, wanted: JobFilter, order: Order, *, after: Position | None, limit: int
) -> list[Row[Any]]:
    """Each row also has the metric's value, as `sorted_by`."""
    is_past_values = after is not None and after.value is None
    rows = [] if is_past_values else _with_values(connection, wanted, order, after, limit)
    if len(rows) == limit:
        return rows
    query, seq, _ = search.plan(connection, wanted)
    query = query.add_columns(null().label("sorted_by")).where(_value_of(order.metric).is_(None))
    if after and is_past_values:
        query = query.where(seq < after.seq, jobs.c.seq < after.seq)
    return [*rows, *connection.execute(query.order_by(seq.desc()).limit(limit - len(rows)))]


def has_unread(connection: Connection, wanted: JobFilter) -> bool:
    """Returns whether any job that passes the filter has stopped since its metrics were read."""
    return (
        connection.scalar(search.among(wanted, UNREAD_JOBS).with_only_columns(jobs.c.seq).limit(1))
        is not None
    )


def _with_values(
    connection: Connection, wanted: JobFilter, order: Order, after: Position | None, limit: int
) -> list[Row[Any]]:
    value: ColumnElement[Any]
    if (source := search.few(connection, wanted, MAX_ROWS_SORTED)) is not None:
        query, value, seq = search.among(wanted, source), _value_of(order.metric), jobs.c.seq
    else:
        query = select(jobs).join_from(last_values, jobs).where(last_values.c.name == order.metric)
        query = query.where(*on_any_column(wanted), IS_PUBLISHED)
        value, seq = last_values.c.value, last_values.c.job
    query = query.add_columns(value.label("sorted_by")).where(value.is_not(None))
    if after:
        key, last = tuple_(value, seq), (after.value, after.seq)
        query = query.where(key < last if order.is_reversed else key > last)
    keys = (value.desc(), seq.desc()) if order.is_reversed else (value, seq)
    return list(connection.execute(query.order_by(*keys).limit(limit)))


def _value_of(metric: str) -> ColumnElement[Any]:
    is_own = last_values.c.job == jobs.c.seq, last_values.c.name == metric
    return select(last_values.c.value).where(*is_own).correlate(jobs).scalar_subquery()
