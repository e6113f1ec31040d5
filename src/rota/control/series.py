"""A job's metrics. Its logs are the record, so none is lost or doubled; what is read of them is stored."""

import math
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from rota.lifecycle.model import Job, output_order
from rota.spec.points import MAX_LINE, Points, read_points
from rota.store import metrics
from rota.store.layout import log_key
from rota.store.metrics import Mark
from rota.store.stores import Stores

SYSTEM = "system/"
_USED = ("cpu", "memory", "gpu", "gpu_memory")
_PIECE = 256 * 1024
_WORTH_STORING = 64 * 1024
"""Less than this is quicker to read again."""

Key = tuple[str, str, int]
"""A series' name, task and attempt."""


def series_of(
    stores: Stores, job: Job, names: Collection[str] = (), *, with_use: bool = False
) -> dict[Key, Points]:
    """With no names, all. What tasks use has seconds for steps."""
    store_new_points(stores, job, log_sizes(stores, job))
    found: dict[Key, Points] = {}
    with stores.database.read() as connection:
        marks = metrics.marks(connection, job.seq)
        for attempt, task, name, points in metrics.stored_points(connection, job.seq, names):
            found.setdefault((name, task, attempt), Points()).extend(points)
        used = metrics.samples_of(connection, job.seq) if with_use else ()
    for log in output_order(job):
        for _, piece in _pieces(stores, job, log, marks.get(log) or Mark(0, {})):
            for name, points in piece.items():
                found.setdefault((name, log[1], log[0]), Points()).extend(points)
    for row in used:
        for name in (name for name in _USED if getattr(row, name) is not None):
            points = found.setdefault((SYSTEM + name, row.task, row.attempt), Points())
            points.steps.append(row.second)
            points.values.append(getattr(row, name))
    return {key: found[key] for key in sorted(found) if not names or key[0] in names}


def log_sizes(stores: Stores, job: Job) -> dict[tuple[int, str], int]:
    """By attempt and task."""
    return {log: _size(stores, job, log) for log in output_order(job)}


def store_new_points(
    stores: Stores, job: Job, sizes: Mapping[tuple[int, str], int], seconds: float = math.inf
) -> None:
    """What takes more than `seconds` is left for the next call."""
    deadline = time.monotonic() + seconds
    logs = [log for log, size in sizes.items() if size >= _WORTH_STORING]
    if not logs:
        return
    with stores.database.read() as connection:
        marks = metrics.marks(connection, job.seq)
    for log in logs:
        mark = marks.get(log) or Mark(0, {})
        if sizes[log] - mark.offset < _WORTH_STORING:
            continue
        start = mark.offset
        for after, piece in _pieces(stores, job, log, mark):
            mark = after
            if piece:
                _store(stores, job, log, start, mark, piece)
                start = mark.offset
            if time.monotonic() > deadline:
                break
        if start < mark.offset:
            _store(stores, job, log, start, mark, {})


class Curves:
    """Follows one metric of running jobs, reading each line once."""

    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._marks: dict[str, dict[tuple[int, str], tuple[Mark, Points]]] = {}

    def follow(self, job: Job, name: str) -> tuple[float | None, Iterator[tuple[float, float]]]:
        """Its last value, and its steps and values, of the latest attempt and lowest rank that has any.

        A `::value` of that name stands in for a metric.
        """
        known = self._marks.pop(job.id, {})
        chosen = Points()
        for log in output_order(job):
            mark, points = known.get(log) or (Mark(0, {}), Points())
            for after, piece in _pieces(self._stores, job, log, mark):
                mark = after
                points.extend(piece.get(name) or Points())
            known[log] = mark, points
            if (chosen := points).values:
                break
        if not job.is_final:
            self._marks[job.id] = known
        last = chosen.values[-1] if chosen.values else None
        with suppress(KeyError, ValueError, TypeError):
            last = float(job.values[name]) if last is None else last
        return last, zip(chosen.steps, chosen.values, strict=True)


def _size(stores: Stores, job: Job, log: tuple[int, str]) -> int:
    return stores.storage.log_size(log_key(job.id, *log))


def _store(
    stores: Stores, job: Job, log: tuple[int, str], start: int, after: Mark, piece: dict[str, Points]
) -> None:
    with stores.database.write() as connection:
        metrics.append(connection, job.seq, log, start, after, piece)


def _pieces(
    stores: Stores, job: Job, log: tuple[int, str], mark: Mark
) -> Iterator[tuple[Mark, dict[str, Points]]]:
    """For each run of whole lines after the mark: the mark after it, and its points."""
    offset, counts, size = mark.offset, dict(mark.counts), _size(stores, job, log)
    is_whole = log[0] < job.attempt or not job.has_live_attempt
    while offset < size and (
        data := stores.storage.read_log(log_key(job.id, *log), offset, min(size - offset, _PIECE))
    ):
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if (is_whole and offset + len(data) == size) or (not end and len(data) > MAX_LINE):
            end = len(data)
        if not end:
            return
        piece = read_points(data[:end], job.spec.metrics, counts)
        yield Mark(offset + end, dict(counts)), piece
        offset += end
