"""What attempts have held, and what jobs keep in the storage."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, get_args

from sqlalchemy import Connection, Row, Select, case, func, select, union

from rota.store.queries import Sight
from rota.store.tables import held_trees, jobs, trees, usage
from rota.wire import JobState


class Change(NamedTuple):
    """More or less of a resource is held, in thousandths, from a moment that is counted in spans."""

    name: str | None
    resource: str
    amount: float
    at: float


def latest_requests(connection: Connection, limit: int) -> Sequence[dict[str, Any]]:
    """Oldest first."""
    latest = select(usage.c.request, usage.c.gpu).order_by(usage.c.seq.desc()).limit(limit).subquery()
    return connection.scalars(select(latest.c.request).where(latest.c.gpu > 0)).all()[::-1]


def totals(
    connection: Connection, by: Sequence[str], since: float, until: float, sight: Sight | None
) -> Sequence[Sequence[Any]]:
    """For each group: its keys, thousandths of GPUs and of CPUs times seconds, and how many attempts."""
    start = case((usage.c.started_at < since, since), else_=usage.c.started_at)
    seconds = case((usage.c.ended_at > until, until), else_=usage.c.ended_at) - start
    keys = [usage.c[name] for name in by]
    sums = func.sum(usage.c.gpu * seconds), func.sum(usage.c.cpu * seconds), func.count()
    query = select(*keys, *sums).where(usage.c.ended_at >= since, usage.c.started_at < until).group_by(*keys)
    return connection.execute(_within(query, sight)).all()


def changes(
    connection: Connection, by: str, since: float, span: float, sight: Sight | None
) -> Iterator[Change]:
    """The starts of each group's attempts, summed by span, and then their ends."""
    for sign, moment in ((1, usage.c.started_at), (-1, usage.c.ended_at)):
        at = case((moment < since, 0), else_=(moment - since) / span)
        amounts = (usage.c.gpu, usage.c.cpu)
        sums = *map(func.sum, amounts), *(func.sum(amount * at) for amount in amounts)
        keys = usage.c[by], func.floor(at).label("span")
        query = select(*keys, *sums).where(usage.c.ended_at >= since)
        for name, index, gpu, cpu, gpu_at, cpu_at in connection.execute(
            _within(query, sight).group_by(usage.c[by], "span")
        ):
            for resource, amount, weighted in (("gpu", gpu, gpu_at), ("cpu", cpu, cpu_at)):
                if amount:
                    yield Change(name, resource, sign * amount, max(weighted / amount, index))


def _within(query: Select[*tuple[Any, ...]], sight: Sight | None) -> Select[*tuple[Any, ...]]:
    return query.where((usage.c.owner == sight.user) | usage.c.queue.in_(sight.queues)) if sight else query


def attempts_since(connection: Connection, since: float, limit: int) -> Sequence[Row[Any]]:
    query = select(usage).where(usage.c.ended_at >= since).order_by(usage.c.ended_at).limit(limit)
    return connection.execute(query).all()


def unmeasured(connection: Connection, owner: str, queue: str) -> Sequence[str]:
    """The user's ended jobs whose `kept_bytes` is not known yet."""
    ended = jobs.c.ended_at.is_not(None), jobs.c.kept_bytes.is_(None)
    return connection.scalars(select(jobs.c.id).where(*_theirs(owner, queue), *ended)).all()


def stored_bytes(connection: Connection, owner: str, queue: str) -> int:
    """A tree that several jobs share counts once."""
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
    return (
        jobs.c.state.in_(get_args(JobState)),
        jobs.c.owner == owner,
        jobs.c.queue == queue,
        jobs.c.removed_at.is_(None),
    )
