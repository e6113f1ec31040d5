"""Defines sequences of points and their sources. Supervisors load this, so it imports little."""

import math
from array import array
from collections.abc import Sequence
from typing import NamedTuple

MAX_SERIES = 1000
MAX_NAME = 127

REPORTED, EVENTS, CSV, TRAINER, FOUND, BAR = KINDS = ("reported", "events", "csv", "trainer", "found", "bar")
"""If a task reports one name through several kinds of source, the earliest in this list wins.

REPORTED is a `::metric` line or a match of the job file's patterns. FOUND is a sweep's metric in ordinary
output, and BAR is that metric in a progress bar.
"""
_SEPARATOR = "\x1f"


class Source(NamedTuple):
    kind: str
    name: str
    path: str = ""
    run: int = 0
    """The task had restarted this many times within its attempt."""

    @property
    def key(self) -> str:
        return _SEPARATOR.join(map(str, self))

    @classmethod
    def of(cls, key: str) -> "Source":
        kind, name, path, run = key.split(_SEPARATOR)
        return cls(kind, name, path, int(run))


class Points:
    """Holds a sequence of steps and values. Until points are joined into a curve, a step may be NaN.

    In a log's points, NaN means that the task gave no step. In a file's, it marks a rewrite of the file.
    """

    def __init__(self, steps: "array[float] | None" = None, values: "array[float] | None" = None) -> None:
        self.steps, self.values = steps or array("d"), values or array("d")

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, part: slice) -> "Points":
        return Points(self.steps[part], self.values[part])

    def add(self, step: float, value: float) -> None:
        self.steps.append(step)
        self.values.append(value)

    def extend(self, more: "Points") -> None:
        self.steps += more.steps
        self.values += more.values


def downsample(points: Points, limit: int) -> Points:
    """Downsamples, keeping both ends and each bucket's minimum, maximum and first non-finite value."""
    values, size = points.values, len(points.values)
    if size <= limit:
        return points
    kept, width = {0, size - 1}, math.ceil(size / max((limit - 2) // 3, 1))
    for start in range(0, size, width):
        bucket = values[start : start + width]
        finite: Sequence[float] = bucket
        if not math.isfinite(sum(bucket)):
            finite = list(filter(math.isfinite, bucket))
            kept.add(start + next((at for at, value in enumerate(bucket) if not math.isfinite(value)), 0))
        if finite:
            kept.update(start + bucket.index(extreme) for extreme in (min(finite), max(finite)))
    order = sorted(kept)
    return Points(array("d", (points.steps[at] for at in order)), array("d", (values[at] for at in order)))
