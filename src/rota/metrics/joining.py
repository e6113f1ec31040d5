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
    """What one task gave in one attempt."""

    attempt: int
    has_restarted: bool
    points: Mapping[str, Points]
    """By the keys of their sources."""


class Curve(NamedTuple):
    points: Points
    kind: str
    counts: dict[int, int]
    """How many of the points each attempt gave, in their order."""
    has_true_steps: bool
    """Counted steps are not comparable with another job's after a restart, nor are a bar's redraws."""


def curves_of(parts: Iterable[Part]) -> dict[str, Curve]:
    """`parts` are one task's, the earliest first."""
    pieces: dict[str, dict[str, list[tuple[Part, Points]]]] = {}
    for kind, name, part, points in _pieces_of(parts):
        pieces.setdefault(name, {}).setdefault(kind, []).append((part, points))
    chosen = {name: min(by_kind, key=KINDS.index) for name, by_kind in pieces.items()}
    return {name: _joined(kind, pieces[name][kind]) for name, kind in chosen.items()}


def may_give(key: str, name: str) -> bool:
    """Whether this source's points can be part of the curve of that name."""
    own = Source.of(key).name
    return own == name or name.endswith(f"/{own}") or is_masked_form(own, name)


def is_masked_form(masked: str, name: str) -> bool:
    """Whether `name` would show as `masked` in a log, if a part of it were a secret."""
    return masked.count(MASK) == 1 and bool(re.fullmatch(".+".join(map(re.escape, masked.split(MASK))), name))


def _joined(kind: str, pieces: Sequence[tuple[Part, Points]]) -> Curve:
    """A later piece goes on from its first step, so it replaces the work that was lost and done again."""
    curve, counts, has_true_steps = Points(), dict[int, int](), kind != BAR
    for part, piece in pieces:
        if math.isnan(sum(piece.steps)):
            has_true_steps &= not (curve or part.has_restarted)
            piece, kept = _numbered(piece, len(curve)), len(curve)
        else:
            piece, kept = _resumed(curve, piece)
        del curve.steps[kept:], curve.values[kept:]
        for attempt, count in list(counts.items()):
            counts[attempt], kept = min(count, kept), max(kept - count, 0)
        curve.extend(piece)
        counts[part.attempt] = counts.get(part.attempt, 0) + len(piece)
    return Curve(curve, kind, {attempt: count for attempt, count in counts.items() if count}, has_true_steps)


def _resumed(curve: Points, piece: Points) -> tuple[Points, int]:
    """Returns what to add of the piece, and how many points of the curve stay before that."""

    def count_before(step: float) -> int:
        if not curve or curve.steps[-1] < step:
            return len(curve)
        return next(at for at, each in enumerate(curve.steps) if each >= step)

    # An evaluation by itself, or one before training resumes, is at step 0 and is no new start.
    if piece.steps[0] == 0 and len(piece) == 1:
        return piece, len(curve)
    if piece.steps[0] == 0 and (kept := count_before(piece.steps[1])) and curve.steps[kept - 1] > 0:
        return piece[1:], kept
    return piece, count_before(piece.steps[0])


def _numbered(points: Points, after: int) -> Points:
    steps = (number if math.isnan(step) else step for number, step in enumerate(points.steps, after + 1))
    return Points(array("d", steps), points.values)


def _across_versions(points: Points) -> Points:
    """A file that is written anew goes on from its first step, as a later attempt does."""
    if not math.isnan(sum(points.steps)):
        return points
    joined, marks = Points(), (at for at, step in enumerate(points.steps) if math.isnan(step))
    for mark, end in pairwise([-1, *marks, len(points)]):
        piece, kept = _resumed(joined, points[mark + 1 : end])
        del joined.steps[kept:], joined.values[kept:]
        joined.extend(piece)
    return joined


def _order_of(source: Source) -> tuple[int, bool]:
    """A file in one of Rota's folders comes last, since it is the copy if any is."""
    return source.run, source.path.startswith((OUTPUTS_PREFIX, CHECKPOINTS_PREFIX))


def _printed_pieces(part: Part, points: Points) -> Iterator[Points]:
    """A log does not show where its task restarted, but the steps go back there."""
    steps = enumerate(pairwise(points.steps), 1) if part.has_restarted else ()
    starts = [at for at, (before, step) in steps if step <= before]
    for start, end in pairwise([0, *starts, len(points)]):
        yield points[start:end] if starts else points


def _pieces_of(parts: Iterable[Part]) -> Iterator[tuple[str, str, Part, Points]]:
    """Yields kinds and names with their points, in a piece for each start of the task and each file."""
    logged: dict[tuple[str, str], dict[tuple[int, int], dict[str, Points]]] = {}
    by_attempt = {part.attempt: part for part in parts}
    for part in by_attempt.values():
        sources = ((Source.of(key), points) for key, points in part.points.items())
        for source, points in sorted(sources, key=lambda item: _order_of(item[0])):
            if source.kind in (EVENTS, CSV):
                runs = logged.setdefault((source.kind, source.name), {})
                runs.setdefault((part.attempt, source.run), {})[source.path] = _across_versions(points)
            else:
                yield from ((source.kind, source.name, part, each) for each in _printed_pieces(part, points))
    for (kind, name), runs in logged.items():
        files = {run: files_that_count(by_path) for run, by_path in runs.items()}
        prefixes = prefixes_of(files.values())
        for (attempt, _), by_path in files.items():
            for path, points in by_path.items():
                yield kind, prefixes[path] + name, by_attempt[attempt], points
