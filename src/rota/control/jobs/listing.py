import json
import math
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row

from rota import wire
from rota.control.context import Context
from rota.control.identity.permissions import Caller, Permission
from rota.control.jobs import views
from rota.control.paging import Pager
from rota.errors import InvalidInput
from rota.spec.descriptions import describe
from rota.store.jobs import last_values
from rota.store.jobs.listing import by_metric, pages
from rota.store.jobs.listing.by_metric import Order, Position
from rota.store.jobs.listing.counts import count_by_state
from rota.store.jobs.listing.filters import JobFilter
from rota.store.jobs.queries import specs_of

_JOBS_THAT_NAME_METRICS = 200


def page(
    context: Context,
    wanted: JobFilter,
    cursor: str | None,
    limit: int,
    metrics: Sequence[str] = (),
    sort: str | None = None,
    reverse: bool = False,
) -> wire.JobPage:
    if reverse and not sort:
        raise InvalidInput("only a list that is sorted by a metric can be reversed")
    if names := list(dict.fromkeys([sort, *metrics] if sort else metrics)):
        context.last_values.catch_up()
    with context.stores.database.read() as connection:
        if sort:
            rows, total, following = _by_metric(connection, wanted, Order(sort, reverse), cursor, limit)
        else:
            rows, total, following = _newest(connection, wanted, cursor, limit)
        specs = specs_of(connection, rows)
        values = last_values.values_of(connection, [row.seq for row in rows], names) if names else {}
        is_reading = bool(names) and by_metric.has_unread(connection, wanted)
    jobs = [
        wire.ListedJob(
            **views.summary(row),
            command=described.command,
            params=described.params,
            options=described.options,
            detail=described.detail,
            metrics={name: _as_json(values[row.seq, name]) for name in names if (row.seq, name) in values},
        )
        for row, described in zip(rows, describe(specs), strict=True)
    ]
    return wire.JobPage(jobs=jobs, total=total, next=following, is_reading_metrics=is_reading)


def counts(context: Context, wanted: JobFilter) -> dict[str, int]:
    with context.stores.database.read() as connection:
        return count_by_state(connection, wanted)


def metric_names(context: Context, wanted: JobFilter) -> list[str]:
    context.last_values.catch_up()
    with context.stores.database.read() as connection:
        rows, _ = pages.page(connection, wanted, before=None, limit=_JOBS_THAT_NAME_METRICS)
        return last_values.names_of(connection, [row.seq for row in rows])


def in_project(
    context: Context, caller: Caller, project: str, cursor: str | None, limit: int
) -> wire.JobPage:
    return page(context, JobFilter(project=project, visibility=caller.visibility, within="*"), cursor, limit)


def to_review(context: Context, caller: Caller, cursor: str | None, limit: int) -> wire.JobPage:
    queues = None if caller.is_admin else caller.queues_for(Permission.REVIEW_JOB)
    return page(context, JobFilter(["review"], within="*", not_of=caller.name, among=queues), cursor, limit)


_Page = tuple[Sequence[Row[Any]], int | None, str | None]


def _newest(connection: Connection, wanted: JobFilter, cursor: str | None, limit: int) -> _Page:
    if cursor and not cursor.isdigit():
        raise InvalidInput("the cursor is of a sorted list; give the same `sort` as for the first page")
    pager = Pager(cursor, limit)
    rows, total = pages.page(connection, wanted, before=pager.before, limit=pager.limit)
    rows, following = pager.split(rows)
    return rows, total, following


def _by_metric(
    connection: Connection, wanted: JobFilter, order: Order, cursor: str | None, limit: int
) -> _Page:
    """The cursor holds the last job's value too, since that may change or go before the next request."""
    seq, _, value = (cursor or "").partition("_")
    after = Position(int(seq), float(value) if value else None) if cursor else None
    rows = by_metric.page(connection, wanted, order, after=after, limit=limit + 1)
    total = sum(count_by_state(connection, wanted).values()) if wanted.has_counters else None
    if len(rows) <= limit:
        return rows, total if after else len(rows), None
    last = rows[limit - 1]
    return rows[:limit], total, str(last.seq) if last.sorted_by is None else f"{last.seq}_{last.sorted_by!r}"


def _as_json(value: float) -> Any:
    return value if math.isfinite(value) else json.dumps(value)
