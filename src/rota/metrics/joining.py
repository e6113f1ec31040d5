"""Joins the points of a task's attempts, restarts and files into one curve for each name."""

import math
import re
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress, pairwise, takewhile
from typing import NamedTuple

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
    for part in parts:
        for kind, name, points in _pieces_of(part):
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
        elif len(piece) == 1 and piece.steps[0] == 0:
            # An evaluation by itself is at step 0, and is no new start.
            kept = len(curve)
        else:
            kept = next((at for at, step in enumerate(curve.steps) if step >= piece.steps[0]), len(curve))
        del curve.steps[kept:], curve.values[kept:]
        for attempt, count in list(counts.items()):
            counts[attempt], kept = min(count, kept), max(kept - count, 0)
        curve.extend(piece)
        counts[part.attempt] = counts.get(part.attempt, 0) + len(piece)
    return Curve(curve, kind, {attempt: count for attempt, count in counts.items() if count}, has_true_steps)


def _numbered(points: Points, after: int) -> Points:
    steps = (number if math.isnan(step) else step for number, step in enumerate(points.steps, after + 1))
    return Points(array("d", steps), points.values)


def _pieces_of(part: Part) -> Iterator[tuple[str, str, Points]]:
    """Yields kinds, names and points, with a piece for each time that the task started."""
    files: dict[tuple[int, str, str], dict[str, Points]] = {}
    sources = sorted(((Source.of(key), points) for key, points in part.points.items()), key=_by_version)
    for source, points in sources:
        if source.kind in (EVENTS, CSV):
            files.setdefault((source.run, source.kind, source.name), {})[source.path] = points
            continue
        # A log does not show where its task restarted, but the steps go back there.
        steps = enumerate(pairwise(points.steps), 1) if part.has_restarted else ()
        starts = [at for at, (before, step) in steps if step <= before]
        for start, end in pairwise([0, *starts, len(points)]):
            yield source.kind, source.name, points[start:end] if starts else points
    for (_, kind, name), by_path in sorted(files.items()):
        for prefix, points in _by_folder(by_path).items():
            yield kind, f"{prefix}/{name}" if prefix else name, points


def _by_version(item: tuple[Source, Points]) -> int:
    return item[0].version


def _by_folder(by_path: Mapping[str, Points]) -> dict[str, Points]:
    """Names each folder by what sets its path apart, such as Keras's `train` and `validation`."""
    folders: dict[str, Points] = {}
    for path, points in sorted(_without_copies(by_path).items()):
        folder = path.rpartition("/")[0]
        folders[folder] = _merged(folders[folder], points) if folder in folders else points
    words = [folder.split("/") for folder in folders]
    start = _count_shared(words)
    end = _count_shared([each[start:][::-1] for each in words])
    return {
        "/".join(each[start : len(each) - end]): points
        for each, points in zip(words, folders.values(), strict=True)
    }


def _count_shared(paths: list[list[str]]) -> int:
    """How many of their first parts are the same in all."""
    return len([*takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))])


def _without_copies(by_path: Mapping[str, Points]) -> dict[str, Points]:
    """A task may copy or move its logs, as to its outputs."""
    kept: dict[str, dict[str, Points]] = {}
    for path, points in sorted(by_path.items(), key=lambda item: -len(item[1])):
        namesakes = kept.setdefault(path.rpartition("/")[2], {})
        if not any(_begins_with(other, points) for other in namesakes.values()):
            namesakes[path] = points
    return {path: points for namesakes in kept.values() for path, points in namesakes.items()}


def _begins_with(whole: Points, start: Points) -> bool:
    # Bytes are compared, since NaN equals nothing.
    return all(
        memoryview(ours).cast("B")[: 8 * len(start)] == memoryview(theirs).cast("B")
        for ours, theirs in ((whole.values, start.values), (whole.steps, start.steps))
    )


def _merged(first: Points, later: Points) -> Points:
    """Joins two files of one folder. Two that start together are two ranks', and the first counts."""
    if later.steps[0] == first.steps[0]:
        last = max(first.steps)
        later = _chosen(later, [step > last for step in later.steps])
        first = first[:]
    else:
        least, most = min(later.steps), max(later.steps)
        overlaps = least <= max(first.steps)
        first = _chosen(first, [not least <= step <= most for step in first.steps]) if overlaps else first[:]
    first.extend(later)
    return first


def _chosen(points: Points, choices: Sequence[bool]) -> Points:
    return Points(array("d", compress(points.steps, choices)), array("d", compress(points.values, choices)))
