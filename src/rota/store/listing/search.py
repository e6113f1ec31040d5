"""The jobs that pass a filter by name, label, project or removal.

It starts from a part of the filter that few jobs pass or, if there is none, reads jobs from the newest.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, func, select, union_all

from rota.store.listing.filters import JobFilter, is_in, of_jobs, of_label, of_labels, of_name, of_tallies
from rota.store.listing.patterns import names_matching
from rota.store.queries import id_starts, is_removed
from rota.store.tables import jobs, labels, tallies

FEW = 2000
"""So many jobs can be read for one request."""


class Search(NamedTuple):
    query: Select[*tuple[Any, ...]]
    seq: ColumnElement[int]
    """The column whose index gives its rows in order."""
    is_bounded: bool


def plan(connection: Connection, wanted: JobFilter) -> Search:
    query, has_labels = select(jobs).where(*of_jobs(wanted)), of_labels(wanted)
    if wanted.parent is not None:
        return Search(query.where(*has_labels, *of_name(wanted)), jobs.c.seq, True)
    for source in _sources(connection, wanted):
        probe = select(func.count()).select_from(source.limit(FEW + 1).subquery())
        if connection.execute(probe).scalar_one() <= FEW:
            return Search(among(wanted, source.limit(FEW)), jobs.c.seq + 0, True)
    query = query.where(*of_name(wanted))
    if wanted.labels and wanted.exact_name is None:
        first = labels.alias()
        query = query.join(first, first.c.job == jobs.c.seq).where(*of_label(wanted.labels[0], first))
        return Search(query.where(*has_labels[1:]), first.c.job, False)
    return Search(query.where(*has_labels), jobs.c.seq, False)


def among(wanted: JobFilter, seqs: Select[int]) -> Select[*tuple[Any, ...]]:
    """It reads only those jobs."""
    conditions = *of_jobs(wanted), *of_labels(wanted), *of_name(wanted, jobs.c.name.concat(""))
    return select(jobs).where(jobs.c.seq.in_(seqs.correlate(None)), *conditions)


def tallied(connection: Connection, wanted: JobFilter) -> int:
    """How many jobs pass as much of the filter as is tallied."""
    return int(connection.scalar(select(func.sum(tallies.c.jobs)).where(*of_tallies(wanted))) or 0)


def _sources(connection: Connection, wanted: JobFilter) -> Iterator[Select[int]]:
    """Each reads one index, and finds at least the wanted jobs."""
    seqs = select(jobs.c.seq)
    if wanted.exact_name is not None:
        yield seqs.where(jobs.c.name == wanted.exact_name)
    for label in wanted.labels:
        yield select(labels.c.job).where(*of_label(label))
    if wanted.project is not None:
        yield seqs.where(jobs.c.project == wanted.project)
    if wanted.removed:
        yield seqs.where(is_removed(True))
    elif tallied(connection, wanted) <= FEW:
        yield seqs.select_from(tallies).join(jobs, is_in(tallies, jobs)).where(*of_tallies(wanted))
    if wanted.pattern and (named := _named(connection, wanted.pattern)) is not None:
        yield named
    if wanted.search and (named := _named(connection, wanted.searched_pattern)) is not None:
        yield select(union_all(named, seqs.where(id_starts(wanted.search.lower()))).subquery().c.seq)


def _named(connection: Connection, parts: Sequence[str]) -> Select[int] | None:
    """The jobs whose names match, unless too many names do."""
    found = connection.scalars(names_matching(connection, parts).limit(FEW + 1)).all()
    return select(jobs.c.seq).where(jobs.c.name.in_(found)) if len(found) <= FEW else None
