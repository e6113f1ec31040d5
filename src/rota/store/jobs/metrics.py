from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, Text, and_, bindparam, cast, func, insert, select

from rota.metrics.points import Points
from rota.store.db.database import upsert
from rota.store.db.tables import jobs, metric_offsets, metric_points, samples, tasks

_POSITIONS = select(metric_offsets).where(metric_offsets.c.job == bindparam("job"))
_RECORD_SUFFIX = "/points"


class Stream(NamedTuple):
    """A stream is a task's log in one attempt, or its record of points."""

    attempt: int
    task: str
    is_record: bool


class Position(NamedTuple):
    """A position says how far a stream has been read, with the state that its reader needs to continue."""

    offset: int
    state: dict[str, Any]


def positions(connection: Connection, job: int) -> dict[Stream, Position]:
    rows = connection.execute(_POSITIONS, {"job": job})
    return {_stream_of(row): Position(row.offset, row.state) for row in rows}


def append(
    connection: Connection, job: int, stream: Stream, start: int, after: Position, found: Mapping[str, Points]
) -> None:
    """Does nothing if another reader has stored this part of the stream, or the job is gone."""
    task = stream.task + _RECORD_SUFFIX if stream.is_record else stream.task
    key = {"job": job, "attempt": stream.attempt, "task": task}
    stored = connection.scalar(select(metric_offsets.c.offset).filter_by(**key)) or 0
    if stored != start or connection.scalar(select(jobs.c.seq).where(jobs.c.seq == job)) is None:
        return
    connection.execute(upsert(connection, metric_offsets), key | after._asdict())
    rows = [
        key | {"name": name, "offset": start, "steps": run.steps.tobytes(), "values": run.values.tobytes()}
        for name, run in found.items()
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
    return Stream(row.attempt, row.task.removesuffix(_RECORD_SUFFIX), row.task.endswith(_RECORD_SUFFIX))


def latest_samples(connection: Connection, seqs: Sequence[int]) -> Sequence[Row[Any]]:
    """Returns the last sample of each running task of these jobs, without reading the earlier ones."""
    name, own = tasks.c.role + "-" + cast(tasks.c.replica, Text), samples.alias()
    last = select(func.max(own.c.second)).filter_by(job=tasks.c.job, attempt=tasks.c.attempt, task=name)
    key = samples.c.job == tasks.c.job, samples.c.attempt == tasks.c.attempt, samples.c.task == name
    query = select(samples).select_from(tasks).where(tasks.c.job.in_(seqs), tasks.c.state == "running")
    is_last = samples.c.second == last.correlate(tasks).scalar_subquery()
    # An outer join makes SQLite start from the tasks.
    rows = connection.execute(query.outerjoin(samples, and_(*key, is_last)))
    return [row for row in rows if row.job is not None]


def samples_of(connection: Connection, job: int) -> Sequence[Row[Any]]:
    return connection.execute(select(samples).where(samples.c.job == job).order_by(samples.c.second)).all()
