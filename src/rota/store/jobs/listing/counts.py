"""Counts jobs by state, exactly.

The counters answer any filter with at most one attribute: a name, a label, a project or being removed. With
more, or by param or time, every job that has one of them is read.
"""

from collections import Counter
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, func, select

from rota.store.db.tables import job_counts, job_counts_by_attribute, jobs
from rota.store.jobs.listing import search
from rota.store.jobs.listing.filters import JobFilter, on_any_column, on_counters
from rota.store.jobs.listing.patterns import matches
from rota.store.jobs.queries import OPEN_STATES, STAGED, UNINDEXED_STATE, id_starts
from rota.wire import FINAL_STATES

_FINAL_STATES = sorted(FINAL_STATES)


def count_by_state(connection: Connection, wanted: JobFilter) -> dict[str, int]:
    # The counters include staged rows.
    staged = select(jobs).where(jobs.c.seq.in_(STAGED), *on_any_column(wanted))
    if wanted.has_counters:
        sums = select(job_counts.c.state, func.sum(job_counts.c.jobs)).where(*on_counters(wanted))
        rows = connection.execute(sums.group_by(job_counts.c.state))
        return Counter({state: int(count) for state, count in rows}) - _count_rows(connection, staged)
    query, _, is_bounded = search.plan(connection, wanted)
    if is_bounded or wanted.is_by_param_or_time or len(asked := _attributes(wanted)) > 1:
        return _count_rows(connection, query)
    still_open = search.among(wanted, select(jobs.c.seq).where(jobs.c.state.in_(OPEN_STATES)))
    counts = _ended(connection, wanted, asked[0]) + _count_rows(connection, still_open)
    counts -= _count_rows(connection, staged.where(UNINDEXED_STATE.in_(_FINAL_STATES)))
    if wanted.search:
        by_id = search.among(wanted, select(jobs.c.seq).where(id_starts(wanted.search.lower())))
        by_name = matches(jobs.c.folded, wanted.searched_pattern)
        counts += _count_rows(connection, by_id.where(UNINDEXED_STATE.in_(_FINAL_STATES), ~by_name))
    return counts


def _attributes(wanted: JobFilter) -> list[ColumnElement[bool]]:
    exact = [("name", wanted.exact_name), ("project", wanted.project)]
    exact += [("removed", "" if wanted.removed else None), *(("label", label) for label in wanted.labels)]
    columns = job_counts_by_attribute.c
    asked = [(attribute, columns.value == value) for attribute, value in exact if value is not None]
    patterns = filter(None, (wanted.pattern, wanted.searched_pattern))
    asked += [("name", matches(columns.folded, parts)) for parts in patterns]
    return [(columns.attribute == attribute) & has_value for attribute, has_value in asked]


def _ended(connection: Connection, wanted: JobFilter, has_attribute: ColumnElement[bool]) -> Counter[str]:
    # With GROUP BY, SQLite would sort the rows.
    table = job_counts_by_attribute
    sums = (func.sum(table.c.jobs).filter(table.c.state == state) for state in _FINAL_STATES)
    counts = connection.execute(select(*sums).where(has_attribute, *on_counters(wanted, table))).one()
    return Counter({state: int(count) for state, count in zip(_FINAL_STATES, counts, strict=True) if count})


def _count_rows(connection: Connection, query: Select[*tuple[Any, ...]]) -> Counter[str]:
    counted = query.with_only_columns(UNINDEXED_STATE, func.count()).group_by(UNINDEXED_STATE)
    return Counter({row[0]: row[1] for row in connection.execute(counted)})
