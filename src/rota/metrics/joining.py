"""Joins the points of a task's attempts, restarts and files into one curve for each name."""

import math
import re
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from rota.metrics.following import CHECKPOINTS_PREFIX, OUTPUTS_PREFIX
from rota.metrics.log_folders import files_that_count, prefixes_of
from rota.metrics.markers import MASK
from rota.metrics.points import BAR, CSV, EVENTS, KINDS, Points, Source


class Part(NamedTuple):
    """A part holds the points that one task produced in one attempt."""

    attempt: int
    has_restarted: bool
    points: Mapping[str, Points]
    """The points are keyed by their source."""


class Curve(NamedTuple):
    points: Points
    kind: str
    counts: dict[int, int]
    """Each attempt maps to its number of points, in order."""
    has_true_steps: bool
    """Steps are not true if they count a bar's redraws, or lines across a restart, and so compare badly."""


def curves_of(parts: Iterable[Part]) -> dict[str, Curve]:
    """Returns one task's curves by name. `parts` must be in order, the earliest first."""
    segments: dict[str, dict[str, list[tuple[Part, Points]]]] = {}
    for kind, name, part, points in _segments_of(parts):
        segments.setdefault(name, {}).setdefault(kind, []).append((part, points))
    chosen = {name: min(by_kind, key=KINDS.index) for name, by_kind in segments.items()}
    return {name: _joined(kind, segments[name][kind]) for name, kind in chosen.items()}


def may_give(key: str, name: str) -> bool:
    """Says whether the source with this key can contribute to the curve of that name."""
    own = Source.of(key).name
    return own == name or name.endswith(f"/{own}") or is_masked_form(own, name)


def is_masked_form(masked: str, name: str) -> bool:
    """Says whether a log would show `name` as `masked` if part of it were a secret."""
    return masked.count(MASK) == 1 and bool(re.fullmatch(".+".join(map(re.escape, masked.split(MASK))), name))


def _joined(kind: str, segments: Sequence[tuple[Part, Points]]) -> Curve:
    """Joins segments. Each replaces the curve from its first step on, since that work was done again."""
    curve, counts, has_true_steps = Points(), dict[int, int](), kind != BAR
    for part, segment in segments:
        if math.isnan(sum(segment.steps)):
            has_true_steps &= not (curve or part.has_restarted)
            segment, kept = _numbered(segment, len(curve)), len(curve)
        else:
            segment, kept = _resumed(curve, segment)
        del curve.steps[kept:], curve.values[kept:]
        for attempt, count in list(counts.items()):
            counts[attempt], kept = min(count, kept), max(kept - count, 0)
        curve.extend(segment)
        counts[part.attempt] = counts.get(part.attempt, 0) + len(segment)
    return Curve(curve, kind, {attempt: count for attempt, count in counts.items() if count}, has_true_steps)


def _resumed(curve: Points, segment: Points) -> tuple[Points, int]:
    """Returns the points to add from the segment, and how many of the curve's points stay before them."""

    def count_before(step: float) -> int:
        if not curve or curve.steps[-1] < step:
            return len(curve)
        return next(at for at, each in enumerate(curve.steps) if each >= step)

    # An evaluation on its own, or one before training resumes, is at step 0 but is not a fresh start.
    if segment.steps[0] == 0 and len(segment) == 1:
        return segment, len(curve)
    if segment.steps[0] == 0 and (kept := count_before(segment.steps[1])) and curve.steps[kept - 1] > 0:
        return segment[1:], kept
    return segment, count_before(segment.steps[0])


def _numbered(points: Points, after: int) -> Points:
    steps = (number if math.isnan(step) else step for number, step in enumerate(points.steps, after + 1))
    return Points(array("d", steps), points.values)


def _across_versions(points: Points) -> Points:
    """Joins the versions of a rewritten file. Each replaces the curve from its first step on."""
    if not math.isnan(sum(points.steps)):
        return points
    joined, marks = Points(), (at for at, step in enumerate(points.steps) if math.isnan(step))
    for mark, end in pairwise([-1, *marks, len(points)]):
        segment, kept = _resumed(joined, points[mark + 1 : end])
        del joined.steps[kept:], joined.values[kept:]
        joined.extend(segment)
    return joined


def _order_of(source: Source) -> tuple[int, bool]:
    """Sorts files in Rota's folders last, since if one file is a copy, it is the one there."""
    return source.run, source.path.startswith((OUTPUTS_PREFIX, CHECKPOINTS_PREFIX))


def _printed_segments(part: Part, points: Points) -> Iterator[Points]:
    """Splits a log's points at each restart, which shows only in the steps going back."""
    steps = enumerate(pairwise(points.steps), 1) if part.has_restarted else ()
    starts = [at for at, (before, step) in steps if step <= before]
    for start, end in pairwise([0, *starts, len(points)]):
        yield points[start:end] if starts else points


def _segments_of(parts: Iterable[Part]) -> Iterator[tuple[str, str, Part, Points]]:
    """Yields a segment, with its kind, name and part, for each start of the task and each file."""
    logged: dict[tuple[str, str], dict[tuple[int, int], dict[str, Points]]] = {}
    by_attempt = {part.attempt: part for part in parts}
    for part in by_attempt.values():
        sources = ((Source.of(key), points) for key, points in part.points.items())
        for source, points in sorted(sources, key=lambda item: _order_of(item[0])):
            if source.kind in (EVENTS, CSV):
                runs = logged.setdefault((source.kind, source.name), {})
                runs.setdefault((part.attempt, source.run), {})[source.path] = _across_versions(points)
            else:
                for segment in _printed_segments(part, points):
                    yield source.kind, source.name, part, segment
    for (kind, name), runs in logged.items():
        files = {run: files_that_count(by_path) for run, by_path in runs.items()}
        prefixes = prefixes_of(files.values())
        for (attempt, _), by_path in files.items():
            for path, points in by_path.items():
                yield kind, prefixes[path] + name, by_attempt[attempt], points
