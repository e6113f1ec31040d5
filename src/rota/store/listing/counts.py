"""Exact counts of jobs by state.

Tallies answer for any filter with at most one trait. With more, every job that has the first is read.
"""

from collections import Counter
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, func, select

from rota.store.listing import search
from rota.store.listing.filters import JobFilter, of_tallies
from rota.store.listing.patterns import matches
from rota.store.queries import OPEN_STATES, UNINDEXED_STATE, id_starts
from rota.store.tables import jobs, tallies, traits
from rota.wire import FINAL_STATES

_FINAL_STATES = sorted(FINAL_STATES)


def count_by_state(connection: Connection, wanted: JobFilter) -> dict[str, int]:
    if wanted.is_tallied:
        sums = select(tallies.c.state, func.sum(tallies.c.jobs)).where(*of_tallies(wanted))
        return {state: int(count) for state, count in connection.execute(sums.group_by(tallies.c.state))}
    query, _, is_bounded = search.plan(connection, wanted)
    if is_bounded or len(asked := _traits(wanted)) > 1:
        return _read(connection, query)
    still_open = search.among(wanted, select(jobs.c.seq).where(jobs.c.state.in_(OPEN_STATES)))
    counts = _ended(connection, wanted, asked[0]) + _read(connection, still_open)
    if wanted.search:
        by_id = search.among(wanted, select(jobs.c.seq).where(id_starts(wanted.search.lower())))
        by_name = matches(jobs.c.folded, wanted.searched_pattern)
        counts += _read(connection, by_id.where(UNINDEXED_STATE.in_(_FINAL_STATES), ~by_name))
    return counts


def _traits(wanted: JobFilter) -> list[ColumnElement[bool]]:
    exact = [("name", wanted.exact_name), ("project", wanted.project)]
    exact += [("label", label) for label in wanted.labels] + [("removed", "")] * wanted.removed
    asked = [(trait, traits.c.value == value) for trait, value in exact if value is not None]
    patterns = filter(None, (wanted.pattern, wanted.searched_pattern))
    asked += [("name", matches(traits.c.folded, parts)) for parts in patterns]
    return [(traits.c.trait == trait) & has_value for trait, has_value in asked]


def _ended(connection: Connection, wanted: JobFilter, has_trait: ColumnElement[bool]) -> Counter[str]:
    # To group them, SQLite would sort them.
    sums = (func.sum(traits.c.jobs).filter(traits.c.state == state) for state in _FINAL_STATES)
    counts = connection.execute(select(*sums).where(has_trait, *of_tallies(wanted, traits))).one()
    return Counter({state: int(count) for state, count in zip(_FINAL_STATES, counts, strict=True) if count})


def _read(connection: Connection, query: Select[*tuple[Any, ...]]) -> Counter[str]:
    counted = query.with_only_columns(UNINDEXED_STATE, func.count()).group_by(UNINDEXED_STATE)
    return Counter({row[0]: row[1] for row in connection.execute(counted)})
