"""Reads metrics out of lines of output."""

import math
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from rota.spec.reporting import NAME, NUMBER, compile_pattern

MAX_SERIES = 1000
MAX_LINE = 16 * 1024
_MARK = "::metric"
_PAIR = re.compile(rf"[ \t,]({NAME})=(?:tensor\()?+({NUMBER})(?![^\s,)])")


@dataclass
class Points:
    steps: "array[float]" = field(default_factory=lambda: array("d"))
    values: "array[float]" = field(default_factory=lambda: array("d"))

    def extend(self, more: "Points") -> None:
        self.steps += more.steps
        self.values += more.values


def read_points(data: bytes, patterns: Sequence[str], counts: dict[str, int]) -> dict[str, Points]:
    """`data` is whole lines. `counts` has each series' points so far, which numbers those with no `step`."""
    found: dict[str, Points] = {}
    if not patterns and _MARK.encode() not in data:
        return found
    for pairs in _reports(data.decode(errors="replace").replace("\r", "\n").split("\n"), patterns):
        step = float(pairs.pop("step", "nan"))
        for name, text in pairs.items():
            if name in counts or len(counts) < MAX_SERIES:
                counts[name] = counts.get(name, 0) + 1
                points = found.get(name) or found.setdefault(name, Points())
                points.steps.append(step if math.isfinite(step) else counts[name])
                points.values.append(float(text))
    return found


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


def _reports(lines: Iterable[str], patterns: Sequence[str]) -> Iterator[dict[str, str]]:
    compiled = list(map(compile_pattern, patterns))
    for line in lines:
        if len(line) > MAX_LINE:
            continue
        if line.startswith(_MARK):
            yield dict(_PAIR.findall(line))
        elif compiled:
            matches = ((names, pattern.search(line)) for pattern, names in compiled)
            yield {
                name: text
                for names, match in matches
                if match
                for name, text in zip(names, match.groups(), strict=True)
            }
