"""Exact counts of jobs by state."""

from collections import Counter
from typing import Any

from sqlalchemy import Connection, Select, Table, func, select

from rota.store.listing import search
from rota.store.listing.filters import Conditions, JobFilter, of_tallies
from rota.store.listing.patterns import matches, names_matching
from rota.store.queries import OPEN_STATES, UNINDEXED_STATE, id_starts
from rota.store.tables import jobs, tallies, traits


def count_by_state(connection: Connection, wanted: JobFilter) -> dict[str, int]:
    if wanted.is_tallied:
        return _summed(connection, wanted, tallies, [])
    query, _, is_bounded = search.plan(connection, wanted)
    if is_bounded or len(asked := _traits(connection, wanted)) > 1:
        return _read(connection, query)
    counts = _summed(connection, wanted, traits, asked[0])
    counts += _read(connection, search.among(wanted, select(jobs.c.seq).where(jobs.c.state.in_(OPEN_STATES))))
    if wanted.search:
        by_id = search.among(wanted, select(jobs.c.seq).where(id_starts(wanted.search.lower())))
        by_name = matches(func.lower(jobs.c.name), wanted.searched_pattern)
        counts += _read(connection, by_id.where(UNINDEXED_STATE.not_in(OPEN_STATES), ~by_name))
    return counts


def _traits(connection: Connection, wanted: JobFilter) -> list[Conditions]:
    exact = [("name", wanted.exact_name), ("project", wanted.project)]
    exact += [("label", label) for label in wanted.labels] + [("removed", "")] * wanted.removed
    asked = [(trait, traits.c.value == value) for trait, value in exact if value is not None]
    for parts in filter(None, (wanted.pattern, wanted.searched_pattern)):
        asked.append(("name", traits.c.value.in_(names_matching(connection, parts))))
    return [[traits.c.trait == trait, has_value] for trait, has_value in asked]


def _summed(connection: Connection, wanted: JobFilter, table: Table, conditions: Conditions) -> Counter[str]:
    query = select(table.c.state, func.sum(table.c.jobs)).where(*of_tallies(wanted, table), *conditions)
    return Counter({state: int(jobs) for state, jobs in connection.execute(query.group_by(table.c.state))})


def _read(connection: Connection, query: Select[*tuple[Any, ...]]) -> Counter[str]:
    counted = query.with_only_columns(UNINDEXED_STATE, func.count()).group_by(UNINDEXED_STATE)
    return Counter(dict(connection.execute(counted).all()))
