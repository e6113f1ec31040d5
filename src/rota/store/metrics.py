"""Metrics, packed in runs of points, and samples of what tasks use."""

from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, insert, select

from rota.spec.points import Points
from rota.store.database import upsert
from rota.store.tables import jobs, metric_marks, metric_points, samples

_MARKS = select(metric_marks).where(metric_marks.c.job == bindparam("job"))


class Mark(NamedTuple):
    """How far a log has been read."""

    offset: int
    counts: dict[str, int]


def marks(connection: Connection, job: int) -> dict[tuple[int, str], Mark]:
    """By attempt and task."""
    return {
        (row.attempt, row.task): Mark(row.offset, row.counts)
        for row in connection.execute(_MARKS, {"job": job})
    }


def append(
    connection: Connection,
    job: int,
    log: tuple[int, str],
    start: int,
    mark: Mark,
    found: Mapping[str, Points],
) -> None:
    """Does nothing if another reader has stored this part of the log, or the job is gone."""
    key = {"job": job, "attempt": log[0], "task": log[1]}
    stored = connection.scalar(select(metric_marks.c.offset).filter_by(**key)) or 0
    if stored != start or connection.scalar(select(jobs.c.seq).where(jobs.c.seq == job)) is None:
        return
    connection.execute(upsert(connection, metric_marks), key | mark._asdict())
    rows = [
        key
        | {"name": name, "offset": start, "steps": points.steps.tobytes(), "values": points.values.tobytes()}
        for name, points in found.items()
    ]
    if rows:
        connection.execute(insert(metric_points), rows)


def stored_points(
    connection: Connection, job: int, names: Collection[str]
) -> Iterator[tuple[int, str, str, Points]]:
    """With each run's attempt, task and name. With no names, of all."""
    query = select(metric_points).where(metric_points.c.job == job).order_by(metric_points.c.offset)
    for row in connection.execute(
        query.where(metric_points.c.name.in_(names)) if names else query
    ).mappings():
        yield (
            row["attempt"],
            row["task"],
            row["name"],
            Points(array("d", row["steps"]), array("d", row["values"])),
        )


def samples_of(connection: Connection, job: int) -> Sequence[Row[Any]]:
    return connection.execute(select(samples).where(samples.c.job == job).order_by(samples.c.second)).all()
