"""Metrics, packed in runs of points, and samples of what tasks use."""

from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, insert, select

from rota.metrics.points import Points
from rota.store.database import upsert
from rota.store.tables import jobs, metric_marks, metric_points, samples

_MARKS = select(metric_marks).where(metric_marks.c.job == bindparam("job"))
_OF_THE_RECORD = "/points"


class Stream(NamedTuple):
    """A task's log in one attempt, or its record of points."""

    attempt: int
    task: str
    is_record: bool


class Mark(NamedTuple):
    """How far a stream has been read, and what its reader needs to go on."""

    offset: int
    state: dict[str, Any]


def marks(connection: Connection, job: int) -> dict[Stream, Mark]:
    return {_stream_of(row): Mark(row.offset, row.state) for row in connection.execute(_MARKS, {"job": job})}


def append(
    connection: Connection, job: int, stream: Stream, start: int, mark: Mark, found: Mapping[str, Points]
) -> None:
    """Does nothing if another reader has stored this part of the stream, or the job is gone."""
    task = stream.task + _OF_THE_RECORD if stream.is_record else stream.task
    key = {"job": job, "attempt": stream.attempt, "task": task}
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
    connection: Connection, job: int, keys: Collection[str] | None
) -> Iterator[tuple[Stream, str, Points]]:
    """Yields the runs of points of the sources with these keys, or of all, each with its stream and key."""
    query = select(metric_points).where(metric_points.c.job == job).order_by(metric_points.c.offset)
    for row in connection.execute(query if keys is None else query.where(metric_points.c.name.in_(keys))):
        yield _stream_of(row), row.name, Points(array("d", row.steps), array("d", row._mapping["values"]))


def _stream_of(row: Row[Any]) -> Stream:
    return Stream(row.attempt, row.task.removesuffix(_OF_THE_RECORD), row.task.endswith(_OF_THE_RECORD))


def samples_of(connection: Connection, job: int) -> Sequence[Row[Any]]:
    return connection.execute(select(samples).where(samples.c.job == job).order_by(samples.c.second)).all()
