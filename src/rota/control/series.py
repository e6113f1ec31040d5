"""A job's metrics. Each task's log and its record of points are kept, so no point is lost or doubled.

What has been read of a long one is packed into the database.
"""

import math
import time
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from rota.lifecycle.model import Job, output_order
from rota.metrics import record
from rota.metrics.joining import Curve, Part, curves_of, may_give
from rota.metrics.points import Points
from rota.metrics.printed import CONTEXT, LogReader
from rota.store import metrics
from rota.store.layout import log_key, points_key
from rota.store.metrics import Mark, Stream
from rota.store.stores import Stores

SYSTEM = "system/"
_USED = ("cpu", "memory", "gpu", "gpu_memory")
_PIECE = 256 * 1024
_WORTH_STORING = 64 * 1024
"""Less than this is quicker to read again."""

Read = dict[Stream, dict[str, Points]]
"""What each stream holds, by the keys of the sources."""


class Series(NamedTuple):
    name: str
    task: str
    points: Points
    counts: dict[int, int]
    """How many of the points each attempt gave, in their order."""


def series_of(
    stores: Stores,
    job: Job,
    names: Collection[str] = (),
    *,
    attempt: int | None = None,
    with_use: bool = False,
) -> list[Series]:
    """With no names, all. With no attempt, each is one curve across them.

    What tasks use has a series for each attempt, with its seconds for steps.
    """
    sizes = {each: size for each, size in sizes_of(stores, job).items() if attempt in (None, each.attempt)}
    store_new_points(stores, job, sizes)
    read: Read = {stream: {} for stream in sizes}
    with stores.database.read() as connection:
        marks = metrics.marks(connection, job.seq)
        keys = {key for mark in marks.values() for key in mark.state["keys"] if _is_wanted(key, names)}
        for stream, key, points in metrics.stored_points(connection, job.seq, keys if names else None):
            if stream in read:
                read[stream].setdefault(key, Points()).extend(points)
        used = metrics.samples_of(connection, job.seq) if with_use else ()
    for stream, size in sizes.items():
        read_on(stores, job, stream, size, marks.get(stream) or Mark(0, {}), read[stream], names)
    found = [
        Series(name, task, curve.points, curve.counts)
        for task, curves in joined(job, read)
        for name, curve in curves.items()
    ]
    of_use: dict[tuple[str, str, int], Points] = {}
    for row in (row for row in used if attempt in (None, row.attempt)):
        for name in (name for name in _USED if getattr(row, name) is not None):
            of_use.setdefault((SYSTEM + name, row.task, row.attempt), Points()).add(
                row.second, getattr(row, name)
            )
    found += [Series(name, task, points, {at: len(points)}) for (name, task, at), points in of_use.items()]
    chosen = (each for each in found if not names or each.name in names)
    return sorted(chosen, key=lambda each: (each.name, each.task, max(each.counts)))


def joined(job: Job, read: Read) -> Iterator[tuple[str, dict[str, Curve]]]:
    """Yields each task's curves, the lowest rank's first."""
    restarted = {task.name for task in job.tasks if task.restarts}
    parts: dict[str, dict[int, dict[str, Points]]] = {}
    for stream, points in read.items():
        parts.setdefault(stream.task, {}).setdefault(stream.attempt, {}).update(points)
    for task, by_attempt in parts.items():
        # Of an earlier attempt, the job no longer knows whether the task did restart.
        could = bool((role := job.spec.roles.get(task.rpartition("-")[0])) and role.restarts)
        yield (
            task,
            curves_of(
                Part(attempt, task in restarted if attempt == job.attempt else could, by_attempt[attempt])
                for attempt in sorted(by_attempt)
            ),
        )


def sizes_of(stores: Stores, job: Job) -> dict[Stream, int]:
    """Of its tasks' logs and records, by rank within each attempt."""
    streams = (Stream(*each, is_record) for each in output_order(job) for is_record in (False, True))
    return {stream: stores.storage.log_size(_key_of(job, stream)) for stream in streams}


def read_on(
    stores: Stores,
    job: Job,
    stream: Stream,
    size: int,
    mark: Mark,
    into: dict[str, Points],
    names: Collection[str],
) -> Mark:
    """Adds the points after the mark that may belong to these names, and returns the new mark."""
    for after, piece in _pieces(stores, job, stream, size, mark):
        mark = after
        for key in (key for key in piece if _is_wanted(key, names)):
            into.setdefault(key, Points()).extend(piece[key])
    return mark


def store_new_points(
    stores: Stores, job: Job, sizes: Mapping[Stream, int], seconds: float = math.inf
) -> None:
    """What takes more than `seconds` is left for the next call."""
    deadline = time.monotonic() + seconds
    streams = [stream for stream, size in sizes.items() if size >= _WORTH_STORING]
    if not streams:
        return
    with stores.database.read() as connection:
        marks = metrics.marks(connection, job.seq)
    for stream in streams:
        mark = marks.get(stream) or Mark(0, {})
        if sizes[stream] - mark.offset < _WORTH_STORING:
            continue
        start = mark.offset
        for after, piece in _pieces(stores, job, stream, sizes[stream], mark):
            mark = after
            if piece:
                _store(stores, job, stream, start, mark, piece)
                start = mark.offset
            if time.monotonic() > deadline:
                break
        if start < mark.offset:
            _store(stores, job, stream, start, mark, {})


def _is_wanted(key: str, names: Collection[str]) -> bool:
    return not names or any(may_give(key, name) for name in names)


def _key_of(job: Job, stream: Stream) -> str:
    return (points_key if stream.is_record else log_key)(job.id, stream.attempt, stream.task)


def _store(
    stores: Stores, job: Job, stream: Stream, start: int, after: Mark, piece: dict[str, Points]
) -> None:
    with stores.database.write() as connection:
        metrics.append(connection, job.seq, stream, start, after, piece)


def _pieces(
    stores: Stores, job: Job, stream: Stream, size: int, mark: Mark
) -> Iterator[tuple[Mark, dict[str, Points]]]:
    """Yields each run of whole lines after the mark, as a new mark and points. It changes `mark.state`."""
    if (offset := mark.offset) >= size:
        return
    reader: LogReader | record.RecordReader
    if stream.is_record:
        reader, most = record.RecordReader(mark.state), 2 * record.LONGEST_LINE
    else:
        reader, most = LogReader(job.spec.metrics, job.progress.get("metric"), mark.state), _PIECE
    # An attempt that was followed by another may have been killed in the middle of a number.
    may_end_open = stream.attempt == job.attempt and not job.has_live_attempt
    while offset < size:
        start = min(offset, CONTEXT)
        data = stores.storage.read_log(_key_of(job, stream), offset - start, start + min(size - offset, most))
        is_last = may_end_open and offset - start + len(data) == size
        if (end := len(data) if is_last else reader.whole_until(data, start)) <= start:
            return
        offset += end - start
        yield Mark(offset, mark.state), reader.read(data, start, end)
