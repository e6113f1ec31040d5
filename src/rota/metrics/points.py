"""Runs of points, and where they come from. Supervisors load this, so it imports little."""

import math
from array import array
from collections.abc import Sequence
from typing import NamedTuple

MAX_SERIES = 1000
MAX_NAME = 127

REPORTED, EVENTS, CSV, TRAINER, FOUND, BAR = KINDS = ("reported", "events", "csv", "trainer", "found", "bar")
"""Where a task gives one name in several of these ways, the first counts.

REPORTED is a `::metric` line or a pattern of the job file. FOUND and BAR are a sweep's metric as it stands in
ordinary output, and in a progress bar.
"""
_SEPARATOR = "\x1f"


class Source(NamedTuple):
    kind: str
    name: str
    path: str = ""
    run: int = 0
    """How often the task had restarted within its attempt."""

    @property
    def key(self) -> str:
        return _SEPARATOR.join(map(str, self))

    @classmethod
    def of(cls, key: str) -> "Source":
        kind, name, path, run = key.split(_SEPARATOR)
        return cls(kind, name, path, int(run))


class Points:
    """Until points are joined into a curve, a step may be NaN.

    In a log's points that means that the task gave none. In a file's it marks where that was written anew.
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


def thinned(points: Points, most: int) -> Points:
    """Keeps both ends and, of each stretch, the least, the greatest and one that is not finite."""
    values, size = points.values, len(points.values)
    if size <= most:
        return points
    kept, width = {0, size - 1}, math.ceil(size / max((most - 2) // 3, 1))
    for start in range(0, size, width):
        stretch = values[start : start + width]
        finite: Sequence[float] = stretch
        if not math.isfinite(sum(stretch)):
            finite = list(filter(math.isfinite, stretch))
            kept.add(start + next((at for at, value in enumerate(stretch) if not math.isfinite(value)), 0))
        if finite:
            kept.update(start + stretch.index(extreme) for extreme in (min(finite), max(finite)))
    order = sorted(kept)
    return Points(array("d", (points.steps[at] for at in order)), array("d", (values[at] for at in order)))
