from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, get_args

from sqlalchemy import Connection, Row, Select, case, func, select, union

from rota.store.db.tables import held_trees, jobs, trees, usage
from rota.store.jobs.queries import Visibility
from rota.wire import JobState


class Change(NamedTuple):
    """The amount held of a resource changes, in thousandths, at a time that is counted in spans."""

    name: str | None
    resource: str
    amount: float
    at: float


def latest_requests(connection: Connection, limit: int) -> Sequence[dict[str, Any]]:
    """Returns the GPU requests among the latest attempts, oldest first."""
    latest = select(usage.c.request, usage.c.gpu).order_by(usage.c.seq.desc()).limit(limit).subquery()
    return connection.scalars(select(latest.c.request).where(latest.c.gpu > 0)).all()[::-1]


def totals(
    connection: Connection, by: Sequence[str], since: float, until: float, visibility: Visibility | None
) -> Sequence[Sequence[Any]]:
    """Returns each group's keys, its GPU and CPU seconds in thousandths, and its number of attempts."""
    start = case((usage.c.started_at < since, since), else_=usage.c.started_at)
    seconds = case((usage.c.ended_at > until, until), else_=usage.c.ended_at) - start
    keys = [usage.c[name] for name in by]
    sums = func.sum(usage.c.gpu * seconds), func.sum(usage.c.cpu * seconds), func.count()
    query = select(*keys, *sums).where(usage.c.ended_at >= since, usage.c.started_at < until).group_by(*keys)
    return connection.execute(_within(query, visibility)).all()


def changes(
    connection: Connection, by: str, since: float, span: float, visibility: Visibility | None
) -> Iterator[Change]:
    """Yields the starts of each group's attempts, summed by span, and then their ends."""
    for sign, moment in ((1, usage.c.started_at), (-1, usage.c.ended_at)):
        at = case((moment < since, 0), else_=(moment - since) / span)
        amounts = (usage.c.gpu, usage.c.cpu)
        sums = *map(func.sum, amounts), *(func.sum(amount * at) for amount in amounts)
        keys = usage.c[by], func.floor(at).label("span")
        query = select(*keys, *sums).where(usage.c.ended_at >= since)
        grouped = _within(query, visibility).group_by(usage.c[by], "span")
        for name, index, gpu, cpu, gpu_at, cpu_at in connection.execute(grouped):
            for resource, amount, weighted in (("gpu", gpu, gpu_at), ("cpu", cpu, cpu_at)):
                if amount:
                    yield Change(name, resource, sign * amount, max(weighted / amount, index))


def _within(query: Select[*tuple[Any, ...]], visibility: Visibility | None) -> Select[*tuple[Any, ...]]:
    return query.where(visibility.condition(usage)) if visibility else query


def attempts_since(connection: Connection, since: float, limit: int) -> Sequence[Row[Any]]:
    query = select(usage).where(usage.c.ended_at >= since).order_by(usage.c.ended_at).limit(limit)
    return connection.execute(query).all()


def unmeasured(connection: Connection, owner: str, queue: str) -> Sequence[str]:
    """Returns the user's ended jobs whose `kept_bytes` is not known yet."""
    ended = jobs.c.ended_at.is_not(None), jobs.c.kept_bytes.is_(None)
    return connection.scalars(select(jobs.c.id).where(*_theirs(owner, queue), *ended)).all()


def stored_bytes(connection: Connection, owner: str, queue: str) -> int:
    """Returns what the user's jobs in the queue keep. A tree that several share counts once."""
    theirs = _theirs(owner, queue)
    held = select(held_trees.c.digest).join(jobs, jobs.c.id == held_trees.c.job).where(*theirs)
    digests = union(select(jobs.c.code).where(*theirs), select(jobs.c.outputs).where(*theirs), held)
    # A tree has a row for each owner, and a job may hold one that another user stored.
    size = func.max(trees.c.size).label("size")
    sizes = select(size).where(trees.c.digest.in_(digests)).group_by(trees.c.digest).subquery()
    in_trees = select(func.sum(sizes.c.size))
    beside = select(func.sum(jobs.c.kept_bytes)).where(*theirs)
    return int(connection.scalar(in_trees) or 0) + int(connection.scalar(beside) or 0)


def _theirs(owner: str, queue: str) -> tuple[Any, ...]:
    # The index begins with the state.
    any_state = jobs.c.state.in_(get_args(JobState))
    return any_state, jobs.c.owner == owner, jobs.c.queue == queue, jobs.c.removed_at.is_(None)
