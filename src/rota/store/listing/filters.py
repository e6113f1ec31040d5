"""What a list or a count asks for, as conditions on the jobs and on their tallies."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, FromClause, Table, and_, exists

from rota.store.listing.patterns import matches
from rota.store.queries import UNINDEXED_STATE, Sight, is_removed
from rota.store.tables import jobs, labels, tallies

Conditions = list[ColumnElement[bool]]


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
        return not (others or self.search or self.parent is not None)

    @property
    def parent(self) -> str | None:
        return None if self.within == "*" else self.within

    @property
    def exact_name(self) -> str | None:
        return None if self.name is None or "*" in self.name else self.name

    @property
    def pattern(self) -> list[str]:
        """The parts of a name, between which anything may stand."""
        return self.name.split("*") if self.name and "*" in self.name else []

    @property
    def searched_pattern(self) -> list[str]:
        return ["", self.search, ""] if self.search else []


def of_tallies(wanted: JobFilter, table: Table = tallies) -> Conditions:
    return [
        *_of_either(wanted, table, table.c.state),
        table.c.is_top.in_([True] if wanted.within is None else [True, False]),
    ]


def is_in(tally: FromClause, job: FromClause) -> ColumnElement[bool]:
    alike = (job.c[name] == tally.c[name] for name in ("state", "owner", "queue", "kind"))
    return and_(*alike, job.c.parent.is_(None) == tally.c.is_top, job.c.removed_at.is_(None))


def of_jobs(wanted: JobFilter) -> Conditions:
    """All but those on names and labels."""
    conditions = [is_removed(wanted.removed), *_of_either(wanted, jobs, UNINDEXED_STATE)]
    if wanted.within != "*":
        conditions.append(jobs.c.parent == wanted.within)
    if wanted.project is not None:
        conditions.append(jobs.c.project == wanted.project)
    return conditions


def of_name(wanted: JobFilter, name: ColumnElement[str] = jobs.c.name) -> Conditions:
    conditions, folded = [], jobs.c.folded
    if wanted.name is not None:
        conditions.append(matches(folded, wanted.pattern) if wanted.pattern else name == wanted.name)
    if wanted.search:
        has_id = jobs.c.id.startswith(wanted.search.lower(), autoescape=True)
        conditions.append(matches(folded, wanted.searched_pattern) | has_id)
    return conditions


def of_labels(wanted: JobFilter) -> Conditions:
    return [exists().where(labels.c.job == jobs.c.seq, *of_label(each)) for each in wanted.labels]


def of_label(label: str, table: FromClause = labels) -> Conditions:
    key, has_value, value = label.partition("=")
    return [table.c.key == key, *[table.c.value == value] * bool(has_value)]


def _of_either(wanted: JobFilter, table: Table, state: ColumnElement[str]) -> Conditions:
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
