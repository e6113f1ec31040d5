import operator
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, FromClause, Table, and_, exists

from rota.spec.param_filters import ParamFilter
from rota.store.db.tables import job_counts, job_params, jobs, labels
from rota.store.jobs.listing.patterns import matches
from rota.store.jobs.queries import UNINDEXED_STATE, Visibility, is_removed

Conditions = list[ColumnElement[bool]]
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class JobFilter:
    states: Sequence[str] = ()
    owner: str | None = None
    queue: str | None = None
    name: str | None = None
    """`*` stands for any characters."""
    labels: Sequence[str] = ()
    """Each label is `key` or `key=value`."""
    removed: bool = False
    visibility: Visibility | None = None
    within: str | None = None
    """Only this sweep's or workflow's jobs pass, or all with `*`. By default, only top-level jobs do."""
    not_of: str | None = None
    """This owner's jobs do not pass."""
    project: str | None = None
    among: Collection[str] | None = None
    """Only the jobs of these queues pass."""
    kinds: Sequence[str] = ()
    search: str = ""
    """The text is part of a name, or the start of an id."""
    params: Sequence[ParamFilter] = ()
    since: float | None = None
    until: float | None = None
    """A job passes if it was submitted at `since` or later, and before `until`."""

    @property
    def has_counters(self) -> bool:
        others = self.name is not None or self.labels or self.removed or self.project is not None
        return not (others or self.search or self.parent is not None or self.is_by_param_or_time)

    @property
    def is_by_param_or_time(self) -> bool:
        """No counter covers these."""
        return bool(self.params) or self.since is not None or self.until is not None

    @property
    def parent(self) -> str | None:
        return None if self.within == "*" else self.within

    @property
    def exact_name(self) -> str | None:
        return None if self.name is None or "*" in self.name else self.name

    @property
    def pattern(self) -> list[str]:
        """Returns the literal parts of `name`, if it has a `*`."""
        return self.name.split("*") if self.name and "*" in self.name else []

    @property
    def searched_pattern(self) -> list[str]:
        return ["", self.search, ""] if self.search else []


def on_counters(wanted: JobFilter, table: Table = job_counts) -> Conditions:
    is_top = table.c.is_top.in_([True] if wanted.within is None else [True, False])
    return [*_on_shared_columns(wanted, table, table.c.state), is_top]


def is_counted_by(counter: FromClause, job: FromClause) -> ColumnElement[bool]:
    alike = (job.c[name] == counter.c[name] for name in ("state", "owner", "queue", "kind"))
    return and_(*alike, job.c.parent.is_(None) == counter.c.is_top, job.c.removed_at.is_(None))


def on_jobs(wanted: JobFilter) -> Conditions:
    """Returns the filter's conditions, except those on names and labels."""
    conditions = [is_removed(wanted.removed), *_on_shared_columns(wanted, jobs, UNINDEXED_STATE)]
    if wanted.within != "*":
        conditions.append(jobs.c.parent == wanted.within)
    if wanted.project is not None:
        conditions.append(jobs.c.project == wanted.project)
    conditions += on_time(wanted, jobs.c.submitted_at + 0)
    return conditions + [_has_param(each) for each in wanted.params]


def on_any_column(wanted: JobFilter) -> Conditions:
    """Returns all the filter's conditions, in a form that does not draw a query to the index of names."""
    return [*on_jobs(wanted), *on_labels(wanted), *on_name(wanted, jobs.c.name.concat(""))]


def on_name(wanted: JobFilter, name: ColumnElement[str] = jobs.c.name) -> Conditions:
    conditions, folded = [], jobs.c.folded
    if wanted.name is not None:
        conditions.append(matches(folded, wanted.pattern) if wanted.pattern else name == wanted.name)
    if wanted.search:
        has_id = jobs.c.id.startswith(wanted.search.lower(), autoescape=True)
        conditions.append(matches(folded, wanted.searched_pattern) | has_id)
    return conditions


def on_labels(wanted: JobFilter) -> Conditions:
    return [exists().where(labels.c.job == jobs.c.seq, *on_label(each)) for each in wanted.labels]


def on_label(label: str, table: FromClause = labels) -> Conditions:
    key, has_value, value = label.partition("=")
    return [table.c.key == key, table.c.value == value] if has_value else [table.c.key == key]


def on_time(wanted: JobFilter, at: ColumnElement[float] = jobs.c.submitted_at) -> Conditions:
    conditions = [] if wanted.since is None else [at >= wanted.since]
    return conditions if wanted.until is None else [*conditions, at < wanted.until]


def on_param(wanted: ParamFilter) -> Conditions:
    conditions = [job_params.c.name == wanted.name]
    if wanted.digests:
        conditions.append(job_params.c.digest.in_(wanted.digests))
    if wanted.comparison:
        sign, number = wanted.comparison
        conditions.append(_COMPARISONS[sign](job_params.c.number, number))
    return conditions


def _has_param(wanted: ParamFilter) -> ColumnElement[bool]:
    return exists().where(job_params.c.job == jobs.c.seq, *on_param(wanted))


def _on_shared_columns(wanted: JobFilter, table: Table, state: ColumnElement[str]) -> Conditions:
    conditions = [wanted.visibility.condition(table)] if wanted.visibility else []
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
