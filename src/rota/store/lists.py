"""Lists and counts of jobs, in a time that does not grow with history where that can be had.

A filter by state, owner, queue and kind is answered from the tallies. Any other starts from the part of it
that few jobs pass or, if there is none, reads jobs from the newest until its page is full.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Row,
    Select,
    Table,
    and_,
    case,
    exists,
    func,
    select,
    union_all,
)

from rota.store.queries import UNINDEXED_STATE, Sight, id_starts, is_removed
from rota.store.tables import jobs, labels, names, tallies

_FEW = 2000
"""So many jobs can be read for one request."""

_others = jobs.alias()
_Conditions = list[ColumnElement[bool]]


@dataclass(frozen=True)
class JobFilter:
    states: Sequence[str] = ()
    owner: str | None = None
    queue: str | None = None
    name: str | None = None
    """`*` stands for any characters."""
    labels: Sequence[str] = ()
    """Each is `key` or `key=value`."""
    removed: bool = False
    sight: Sight | None = None
    within: str | None = None
    """The id of a sweep or workflow, or `*` for all jobs. By default, those that belong to none."""
    not_of: str | None = None
    """An owner."""
    project: str | None = None
    among: Collection[str] | None = None
    """Queues."""
    kinds: Sequence[str] = ()
    search: str = ""
    """Part of a name, or the start of an id."""

    @property
    def is_tallied(self) -> bool:
        others = self.name is not None or self.labels or self.removed or self.project is not None
        return self.within in (None, "*") and not (others or self.search)


class Page(NamedTuple):
    rows: Sequence[Row[Any]]
    total: int | None
    """None if too many jobs would have to be read for it."""


def page(connection: Connection, wanted: JobFilter, *, before: int | None, limit: int) -> Page:
    """Newest first."""
    if wanted.is_tallied:
        found = select(jobs).where(jobs.c.seq.in_(_newest_tallied(wanted, before, limit)))
        rows = connection.execute(found.order_by(jobs.c.seq.desc())).all()
        return Page(rows, _tallied(connection, wanted))
    query, seq, is_bounded = _search(connection, wanted)
    rest = query if before is None else query.where(seq < before)
    rows = connection.execute(rest.order_by(seq.desc()).limit(limit)).all()
    if before is None and len(rows) < limit:
        return Page(rows, len(rows))
    return Page(
        rows, connection.scalar(query.with_only_columns(func.count(jobs.c.seq))) if is_bounded else None
    )


def counts(connection: Connection, wanted: JobFilter) -> dict[str, int]:
    """By state."""
    if wanted.is_tallied:
        query = select(tallies.c.state, func.sum(tallies.c.jobs)).where(*_of_tallies(wanted))
    else:
        query = _search(connection, wanted).query.with_only_columns(UNINDEXED_STATE, func.count())
    return {state: int(n) for state, n in connection.execute(query.group_by(query.selected_columns[0]))}


def _tallied(connection: Connection, wanted: JobFilter) -> int:
    return int(connection.scalar(select(func.sum(tallies.c.jobs)).where(*_of_tallies(wanted))) or 0)


def _newest_tallied(wanted: JobFilter, before: int | None, limit: int) -> Select[int]:
    """The newest jobs are all in the tallies with the newest heads, and no older than the last such head."""
    head: ColumnElement[int] = tallies.c.newest
    if before is not None:
        earlier = _seqs_in(tallies, high=before - 1).limit(1).scalar_subquery()
        head = case((head < before, head), else_=func.coalesce(earlier, 0))
    head = head.label("head")
    heads = select(tallies, head).where(*_of_tallies(wanted)).order_by(head.desc()).limit(limit).cte("heads")
    last = select(heads.c.head).order_by(heads.c.head.desc()).offset(limit - 1).limit(1).correlate(None)
    floor = func.coalesce(last.scalar_subquery(), 0)
    tail = _seqs_in(heads, low=floor, high=heads.c.head).offset(limit - 1).limit(1).scalar_subquery()
    within = jobs.c.seq.between(func.coalesce(tail, floor), heads.c.head)
    found = select(jobs.c.seq).select_from(heads).join(jobs, _is_in(heads, jobs) & within)
    return found.order_by((jobs.c.seq + 0).desc()).limit(limit).correlate(None)


def _seqs_in(
    tally: FromClause, *, low: ColumnElement[int] | int = 0, high: ColumnElement[int] | int
) -> Select[int]:
    query = select(_others.c.seq).where(_is_in(tally, _others), _others.c.seq.between(low, high))
    return query.order_by(_others.c.seq.desc()).correlate(tally)


def _is_in(tally: FromClause, job: FromClause) -> ColumnElement[bool]:
    alike = (job.c[name] == tally.c[name] for name in ("state", "owner", "queue", "kind"))
    return and_(*alike, job.c.parent.is_(None) == tally.c.is_top, job.c.removed_at.is_(None))


class _Search(NamedTuple):
    query: Select[*tuple[Any, ...]]
    seq: ColumnElement[int]
    """The column whose index gives its rows in order."""
    is_bounded: bool


def _search(connection: Connection, wanted: JobFilter) -> _Search:
    query = select(jobs).where(*_of_jobs(wanted))
    has_labels = [exists().where(labels.c.job == jobs.c.seq, *_of_label(each)) for each in wanted.labels]
    if wanted.within not in (None, "*"):
        return _Search(query.where(*has_labels, *_of_name(wanted)), jobs.c.seq, True)
    for source in _sources(connection, wanted):
        probe = select(func.count()).select_from(source.limit(_FEW + 1).subquery())
        if connection.execute(probe).scalar_one() <= _FEW:
            few = jobs.c.seq.in_(source.limit(_FEW).correlate(None))
            return _Search(
                query.where(few, *has_labels, *_of_name(wanted, jobs.c.name.concat(""))), jobs.c.seq + 0, True
            )
    query = query.where(*_of_name(wanted))
    if wanted.labels and (wanted.name is None or "*" in wanted.name):
        first = labels.alias()
        query = query.join(first, first.c.job == jobs.c.seq).where(*_of_label(wanted.labels[0], first))
        return _Search(query.where(*has_labels[1:]), first.c.job, False)
    return _Search(query.where(*has_labels), jobs.c.seq, False)


def _sources(connection: Connection, wanted: JobFilter) -> Iterator[Select[int]]:
    """Each reads one index, and finds at least the wanted jobs."""
    seqs = select(jobs.c.seq)
    if wanted.name is not None and "*" not in wanted.name:
        yield seqs.where(jobs.c.name == wanted.name)
    for label in wanted.labels:
        yield select(labels.c.job).where(*_of_label(label))
    if wanted.project is not None:
        yield seqs.where(jobs.c.project == wanted.project)
    if wanted.removed:
        yield seqs.where(is_removed(True))
    elif _tallied(connection, wanted) <= _FEW:
        yield seqs.select_from(tallies).join(jobs, _is_in(tallies, jobs)).where(*_of_tallies(wanted))
    if (
        wanted.name is not None
        and "*" in wanted.name
        and (named := _named(connection, wanted.name.split("*"))) is not None
    ):
        yield named
    if wanted.search and (named := _named(connection, ["", wanted.search, ""])) is not None:
        yield select(union_all(named, seqs.where(id_starts(wanted.search.lower()))).subquery().c.seq)


def _named(connection: Connection, parts: Sequence[str]) -> Select[int] | None:
    """The jobs whose names match, unless too many names do."""
    matching = select(names.c.name).where(_matches(names.c.folded, parts)).limit(_FEW + 1)
    found = connection.scalars(matching).all()
    return select(jobs.c.seq).where(jobs.c.name.in_(found)) if len(found) <= _FEW else None


def _of_tallies(wanted: JobFilter) -> _Conditions:
    return [*_of_either(wanted, tallies, tallies.c.state), *[tallies.c.is_top] * (wanted.within is None)]


def _of_jobs(wanted: JobFilter) -> _Conditions:
    conditions = [is_removed(wanted.removed), *_of_either(wanted, jobs, UNINDEXED_STATE)]
    if wanted.within != "*":
        conditions.append(jobs.c.parent == wanted.within)
    if wanted.project is not None:
        conditions.append(jobs.c.project == wanted.project)
    return conditions


def _of_either(wanted: JobFilter, table: Table, state: ColumnElement[str]) -> _Conditions:
    conditions = [wanted.sight.condition(table)] if wanted.sight else []
    if wanted.not_of is not None:
        conditions.append(table.c.owner != wanted.not_of)
    if wanted.among is not None:
        conditions.append(table.c.queue.in_(wanted.among))
    if wanted.states:
        conditions.append(state.in_(wanted.states))
    if wanted.kinds:
        conditions.append(table.c.kind.in_(wanted.kinds))
    if wanted.owner is not None:
        conditions.append(table.c.owner == wanted.owner)
    if wanted.queue is not None:
        conditions.append(table.c.queue == wanted.queue)
    return conditions


def _of_label(label: str, table: FromClause = labels) -> _Conditions:
    key, has_value, value = label.partition("=")
    return [table.c.key == key, *[table.c.value == value] * bool(has_value)]


def _of_name(wanted: JobFilter, name: ColumnElement[str] = jobs.c.name) -> _Conditions:
    conditions, folded = [], func.lower(name)
    if wanted.name is not None:
        conditions.append(
            _matches(folded, wanted.name.split("*")) if "*" in wanted.name else name == wanted.name
        )
    if wanted.search:
        has_id = jobs.c.id.startswith(wanted.search.lower(), autoescape=True)
        conditions.append(_matches(folded, ["", wanted.search, ""]) | has_id)
    return conditions


def _matches(folded: ColumnElement[str], parts: Sequence[str]) -> ColumnElement[bool]:
    """Anything may stand between the parts."""
    literals = (re.sub(r"[/%_]", r"/\g<0>", part) for part in parts)
    return folded.like(func.lower("%".join(literals)), escape="/")
