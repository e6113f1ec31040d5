"""Finds the jobs that pass a filter by name, label, param, time, project or removal.

A search starts from a part of the filter that few jobs pass or, if there is none, reads jobs from the newest.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, and_, func, select, union_all

from rota.spec.param_filters import ParamFilter
from rota.store.db.tables import job_counts, job_params, jobs, labels
from rota.store.jobs.listing import filters
from rota.store.jobs.listing.filters import JobFilter, is_counted_by, on_any_column, on_counters, on_label
from rota.store.jobs.listing.patterns import names_matching
from rota.store.jobs.queries import IS_PUBLISHED, id_starts, is_removed

MAX_ROWS_READ = 2000
"""A request can afford to read this many jobs."""


class Search(NamedTuple):
    query: Select[*tuple[Any, ...]]
    seq: ColumnElement[int]
    """This column's index gives the rows in order."""
    is_bounded: bool


def plan(connection: Connection, wanted: JobFilter) -> Search:
    query = select(jobs).where(*filters.on_jobs(wanted), IS_PUBLISHED)
    has_labels, has_name = filters.on_labels(wanted), filters.on_name(wanted)
    if wanted.parent is not None:
        return Search(query.where(*has_labels, *has_name), jobs.c.seq, True)
    for source in _sources(connection, wanted):
        probe = select(func.count()).select_from(source.limit(MAX_ROWS_READ + 1).subquery())
        if connection.execute(probe).scalar_one() <= MAX_ROWS_READ:
            return Search(among(wanted, source.limit(MAX_ROWS_READ)), jobs.c.seq + 0, True)
    if wanted.is_by_param_or_time:
        # Such jobs are often all old, so reading from the newest could pass over the whole history.
        sources = [_with_param(each) for each in wanted.params] or [
            select(jobs.c.seq).where(*filters.on_time(wanted))
        ]
        query = among(replace(wanted, params=()), sources[0])
        return Search(query.where(*((jobs.c.seq + 0).in_(each) for each in sources[1:])), jobs.c.seq, False)
    query = query.where(*has_name)
    if wanted.labels and wanted.exact_name is None:
        first = labels.alias()
        query = query.join(first, first.c.job == jobs.c.seq).where(*on_label(wanted.labels[0], first))
        return Search(query.where(*has_labels[1:]), first.c.job, False)
    return Search(query.where(*has_labels), jobs.c.seq, False)


def among(wanted: JobFilter, seqs: Select[int]) -> Select[*tuple[Any, ...]]:
    """Returns a query that applies the filter to these jobs, and reads no others."""
    return select(jobs).where(jobs.c.seq.in_(seqs.correlate(None)), *on_any_column(wanted), IS_PUBLISHED)


def matching_ids(connection: Connection, wanted: JobFilter) -> list[str]:
    """Returns the ids of all the jobs that pass the filter, oldest first."""
    query, _, is_bounded = plan(connection, wanted)
    if wanted.states and not is_bounded:
        query = among(wanted, select(jobs.c.seq).where(jobs.c.state.in_(wanted.states)))
    return list(connection.scalars(query.with_only_columns(jobs.c.id).order_by(jobs.c.seq + 0)))


def matching_among(connection: Connection, wanted: JobFilter, ids: Sequence[str]) -> set[str]:
    """Returns those of the ids whose jobs pass the filter."""
    # As a column and not a condition, the filter cannot lead the database away from the index of ids.
    passes = and_(*on_any_column(wanted), IS_PUBLISHED)
    rows = connection.execute(select(jobs.c.id, passes).where(jobs.c.id.in_(ids)))
    return {id for id, is_match in rows if is_match}


def _upper_bound(connection: Connection, wanted: JobFilter) -> int:
    """Returns an upper bound on the jobs that pass, from the counters alone."""
    return int(connection.scalar(select(func.sum(job_counts.c.jobs)).where(*on_counters(wanted))) or 0)


def _sources(connection: Connection, wanted: JobFilter) -> Iterator[Select[int]]:
    """Yields queries that each read one index, and find at least the wanted jobs."""
    seqs = select(jobs.c.seq)
    if wanted.exact_name is not None:
        yield seqs.where(jobs.c.name == wanted.exact_name)
    for label in wanted.labels:
        yield select(labels.c.job).where(*on_label(label))
    yield from map(_with_param, wanted.params)
    if in_time := filters.on_time(wanted):
        yield seqs.where(*in_time)
    if wanted.project is not None:
        yield seqs.where(jobs.c.project == wanted.project)
    if wanted.removed:
        yield seqs.where(is_removed(True))
    elif _upper_bound(connection, wanted) <= MAX_ROWS_READ:
        counted = seqs.select_from(job_counts).join(jobs, is_counted_by(job_counts, jobs))
        yield counted.where(*on_counters(wanted))
    if wanted.pattern and (named := _named(connection, wanted.pattern)) is not None:
        yield named
    if wanted.search and (named := _named(connection, wanted.searched_pattern)) is not None:
        yield select(union_all(named, seqs.where(id_starts(wanted.search.lower()))).subquery().c.seq)


def _with_param(wanted: ParamFilter) -> Select[int]:
    return select(job_params.c.job).where(*filters.on_param(wanted))


def _named(connection: Connection, parts: Sequence[str]) -> Select[int] | None:
    """Returns a query for the jobs whose names match, or None if too many names do."""
    found = connection.scalars(names_matching(connection, parts).limit(MAX_ROWS_READ + 1)).all()
    return select(jobs.c.seq).where(jobs.c.name.in_(found)) if len(found) <= MAX_ROWS_READ else None
