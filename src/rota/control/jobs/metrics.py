"""Reads a job's metrics from each task's log and record of points, so that no point is lost or doubled.

The points already read from a long log or record are packed into the database.
"""

import math
import time
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from rota.errors import Conflict
from rota.lifecycle.model import Job, output_order
from rota.lifecycle.status import ParentStatus, TrialStatus
from rota.metrics import record
from rota.metrics.joining import Curve, Part, curves_of, may_give
from rota.metrics.points import Points
from rota.metrics.printed import CONTEXT, LogReader
from rota.store.files.layout import log_key, points_key
from rota.store.jobs import metrics, queries
from rota.store.jobs.metrics import Position, Stream
from rota.store.jobs.unit_of_work import load_jobs
from rota.store.stores import Stores

SYSTEM = "system/"
USAGE_FIELDS = ("cpu", "memory", "gpu", "gpu_memory")
_CHUNK = 256 * 1024
_MIN_STORED_BYTES = 64 * 1024
"""Fewer bytes than this are quicker to read again."""

_Names = Collection[str]
_ByKey = dict[str, Points]
Read = dict[Stream, _ByKey]
"""Maps each stream to its points, by the keys of their sources."""


class Series(NamedTuple):
    name: str
    task: str
    points: Points
    counts: dict[int, int]
    """Each attempt maps to the number of points that it gave, in the points' order."""


def series_for(
    stores: Stores, reference: str, names: _Names, attempt: int | None, system: bool
) -> list[Series]:
    """Returns the series of a job, or those of a sweep's best trial."""
    with stores.database.read() as connection:
        row = queries.find(connection, reference)
        best = row.status.best_trial
        if isinstance(row.status, ParentStatus) and not best:
            advice = f"ask for one of its jobs, which `rota show {row.id}` lists"
            raise Conflict(f"{row.id} is a {row.kind}; {advice}")
        found = load_jobs(connection, [best["id"] if best else row.id])
    if not found:
        raise Conflict(f"the best trial of {row.id} has been purged")
    with_usage = system or any(name.startswith(SYSTEM) for name in names)
    return series_of(stores, found[0], names, attempt=attempt, with_usage=with_usage)


def series_of(
    stores: Stores, job: Job, names: _Names = (), *, attempt: int | None = None, with_usage: bool = False
) -> list[Series]:
    """Returns the named series, or all, by name and then by rank.

    With no attempt, each is one curve across the attempts. Resource usage has a series for each attempt,
    whose steps are the attempt's seconds.
    """
    sizes = {each: size for each, size in sizes_of(stores, job).items() if attempt in (None, each.attempt)}
    store_new_points(stores, job, sizes)
    read: Read = {stream: {} for stream in sizes}
    with stores.database.read() as connection:
        positions = metrics.positions(connection, job.seq)
        keys = {key for each in positions.values() for key in each.state["keys"] if _is_wanted(key, names)}
        for stream, key, points in metrics.stored_points(connection, job.seq, keys if names else None):
            if stream in read:
                read[stream].setdefault(key, Points()).extend(points)
        used = metrics.samples_of(connection, job.seq) if with_usage else ()
    for stream, size in sizes.items():
        read_from(stores, job, stream, size, positions.get(stream) or Position(0, {}), read[stream], names)
    printed = joined(job, read)
    found = [Series(name, task, c.points, c.counts) for task, curves in printed for name, c in curves.items()]
    sampled: dict[tuple[str, str, int], Points] = {}
    for row in (row for row in used if attempt in (None, row.attempt)):
        for name in (name for name in USAGE_FIELDS if getattr(row, name) is not None):
            points = sampled.setdefault((SYSTEM + name, row.task, row.attempt), Points())
            points.add(row.second, getattr(row, name))
    found += [Series(name, task, points, {at: len(points)}) for (name, task, at), points in sampled.items()]
    chosen = (each for each in found if not names or each.name in names)
    ranks = {task: rank for rank, (_, task) in enumerate(output_order(job))}
    return sorted(chosen, key=lambda each: (each.name, ranks.get(each.task, 0), max(each.counts)))


def last_points(stores: Stores, job: Job) -> dict[str, float]:
    """Returns the value of each metric's last point, at the lowest rank that has the metric."""
    found: dict[str, float] = {}
    for each in series_of(stores, job):
        if each.points:
            found.setdefault(each.name, each.points.values[-1])
    return found


def last_values(stores: Stores, job: Job, seconds: float) -> dict[str, float] | None:
    """Returns each metric's last value, and the numbers among the job's values.

    A sweep has its best trial's, and a reused job its original's. The result is None if the logs are too
    long to read in this time, and the next call goes on from there.
    """
    sources = [job]
    if other := best["id"] if (best := job.status.best_trial) else job.status.ran_as:
        with stores.database.read() as connection:
            sources = load_jobs(connection, [other])
    found: dict[str, float] = {}
    for source in sources:
        if not store_new_points(stores, source, sizes := sizes_of(stores, source), seconds):
            return None
        if any(sizes.values()):
            found |= last_points(stores, source)
        found |= _numbers_in(source.values)
    return {name: value for name, value in (found | _numbers_in(job.values)).items() if name.isprintable()}


def _numbers_in(values: Mapping[str, object]) -> dict[str, float]:
    numbers = ((name, value) for name, value in values.items() if type(value) in (int, float))
    return {name: float(str(value)) for name, value in numbers}


def joined(job: Job, read: Read) -> Iterator[tuple[str, dict[str, Curve]]]:
    """Yields each task's curves, the lowest rank's first."""
    restarted = {task.name for task in job.tasks if task.restarts}
    parts: dict[str, dict[int, dict[str, Points]]] = {}
    for stream, points in read.items():
        parts.setdefault(stream.task, {}).setdefault(stream.attempt, {}).update(points)
    for task, by_attempt in parts.items():
        # The job no longer knows whether the task restarted in an earlier attempt.
        could = bool((role := job.spec.roles.get(task.rpartition("-")[0])) and role.restarts)
        has_restarted = {at: task in restarted if at == job.attempt else could for at in by_attempt}
        yield task, curves_of(Part(at, has_restarted[at], by_attempt[at]) for at in sorted(by_attempt))


def sizes_of(stores: Stores, job: Job) -> dict[Stream, int]:
    """Returns the sizes of the tasks' logs and records, by rank within each attempt."""
    streams = (Stream(*each, is_record) for each in output_order(job) for is_record in (False, True))
    return {stream: stores.storage.log_size(_key_of(job, stream)) for stream in streams}


def read_from(
    stores: Stores, job: Job, stream: Stream, size: int, position: Position, into: _ByKey, names: _Names
) -> Position:
    """Adds the points after the position that may belong to these names, and returns the new position."""
    for after, chunk in _chunks(stores, job, stream, size, position):
        position = after
        for key in (key for key in chunk if _is_wanted(key, names)):
            into.setdefault(key, Points()).extend(chunk[key])
    return position


def store_new_points(
    stores: Stores, job: Job, sizes: Mapping[Stream, int], seconds: float = math.inf
) -> bool:
    """Packs new points into the database. Returns False if some are left because `seconds` have passed."""
    deadline, is_done = time.monotonic() + seconds, True
    streams = [stream for stream, size in sizes.items() if size >= _MIN_STORED_BYTES]
    if not streams:
        return True
    with stores.database.read() as connection:
        positions = metrics.positions(connection, job.seq)
    for stream in streams:
        position = positions.get(stream) or Position(0, {})
        if sizes[stream] - position.offset < _MIN_STORED_BYTES:
            continue
        start = position.offset
        for after, chunk in _chunks(stores, job, stream, sizes[stream], position):
            position = after
            if chunk:
                _store(stores, job, stream, start, position, chunk)
                start = position.offset
            if time.monotonic() > deadline:
                is_done = False
                break
        if start < position.offset:
            _store(stores, job, stream, start, position, {})
    return is_done


def _is_wanted(key: str, names: Collection[str]) -> bool:
    return not names or any(may_give(key, name) for name in names)


def _key_of(job: Job, stream: Stream) -> str:
    return (points_key if stream.is_record else log_key)(job.id, stream.attempt, stream.task)


def _store(stores: Stores, job: Job, stream: Stream, start: int, after: Position, chunk: _ByKey) -> None:
    with stores.database.write() as connection:
        metrics.append(connection, job.seq, stream, start, after, chunk)


def _chunks(
    stores: Stores, job: Job, stream: Stream, size: int, position: Position
) -> Iterator[tuple[Position, dict[str, Points]]]:
    """Yields a new position and the points for each run of whole lines. It changes `position.state`."""
    if (offset := position.offset) >= size:
        return
    reader: LogReader | record.RecordReader
    if stream.is_record:
        reader, limit = record.RecordReader(position.state), 2 * record.MAX_LINE_BYTES
    else:
        objective = job.status.metric if isinstance(job.status, TrialStatus) else None
        reader, limit = LogReader(job.spec.metrics, objective, position.state), _CHUNK
    # An attempt that was followed by another may have been killed in the middle of a number.
    may_end_open = stream.attempt == job.attempt and not job.has_live_attempt
    key = _key_of(job, stream)
    while offset < size:
        start = min(offset, CONTEXT)
        data = stores.storage.read_log(key, offset - start, start + min(size - offset, limit))
        is_last = may_end_open and offset - start + len(data) == size
        if (end := len(data) if is_last else reader.whole_until(data, start)) <= start:
            return
        offset += end - start
        yield Position(offset, position.state), reader.read(data, start, end)
