"""Decides which of the files that have one tag count, and how their folders set their curves' names apart."""

import re
from collections.abc import Collection, Iterable, Mapping
from itertools import takewhile

from rota.metrics.points import Points

_WRITER = re.compile(r"\.tfevents\.(\d{1,12})\.(.+\.\d{1,9})\.\d{1,9}(?:\.v2)?$")
"""The second in which an event file was made, and the host and process that made it."""
_RANKS_START_WITHIN = 2
_NUMBERED_PART = re.compile(r"(?i:fold|seed|split|stage|phase|rank|class|task)[-_=]?\d{1,6}$")


def files_that_count(by_path: Mapping[str, Points]) -> dict[str, Points]:
    """Of one run's files, in the order that they were made. Copies and the later ranks' are left out."""
    kept: dict[str, Points] = {}
    writers: dict[str, re.Match[str] | None] = {}
    for path, points in sorted(_without_copies(by_path).items(), key=lambda item: _natural(item[0])):
        folder, writer = path.rpartition("/")[0], _WRITER.search(path)
        if not _are_ranks(writers.get(folder), writer):
            kept[path], writers[folder] = points, writer
    return kept


def prefixes_of(runs: Iterable[Collection[str]]) -> dict[str, str]:
    """Gives each path what sets its folder apart, such as Keras's `train/` and `validation/`.

    Many loggers make a new folder at each start, as in `version_1` or with the time. So a part with a digit
    counts only if it tells two folders of one run apart, or is one such as `fold2`.
    """
    folders = [{path: tuple(path.split("/")[:-1]) for path in paths} for paths in runs]
    telling = {at for run in folders for at, parts in _by_depth(run.values()).items() if len(parts) > 1}
    of_all = {path: folder for run in folders for path, folder in run.items()}
    stamps = {
        at
        for at, parts in _by_depth(of_all.values()).items()
        if at not in telling
        and any(re.search(r"\d", each) and not _NUMBERED_PART.search(each) for each in parts)
    }
    words = {
        path: [part for at, part in enumerate(folder) if at not in stamps] for path, folder in of_all.items()
    }
    start = _count_shared(words.values())
    end = _count_shared(each[start:][::-1] for each in words.values())
    return {
        path: "".join(f"{part}/" for part in each[start : len(each) - end]) for path, each in words.items()
    }


def _by_depth(folders: Iterable[tuple[str, ...]]) -> dict[int, set[str]]:
    parts: dict[int, set[str]] = {}
    for folder in folders:
        for at, part in enumerate(folder):
            parts.setdefault(at, set()).add(part)
    return parts


def _count_shared(paths: Iterable[list[str]]) -> int:
    """How many of their first parts are the same in all."""
    return len([*takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))])


def _natural(path: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), path)


def _are_ranks(first: re.Match[str] | None, later: re.Match[str] | None) -> bool:
    if not (first and later):
        return False
    return first[2] != later[2] and int(later[1]) - int(first[1]) <= _RANKS_START_WITHIN


def _without_copies(by_path: Mapping[str, Points]) -> dict[str, Points]:
    """A task may copy or move its logs, as to its outputs. The longest counts, under the first path."""
    kept: dict[str, dict[str, Points]] = {}
    for path, points in by_path.items():
        namesakes = kept.setdefault(path.rpartition("/")[2], {})
        original = next((at for at, other in namesakes.items() if _begin_alike(other, points)), path)
        namesakes[original] = max(namesakes.get(original, points), points, key=len)
    return {path: points for namesakes in kept.values() for path, points in namesakes.items()}


def _begin_alike(one: Points, other: Points) -> bool:
    size = 8 * min(len(one), len(other))
    # Bytes are compared, since NaN equals nothing.
    return all(
        memoryview(ours).cast("B")[:size] == memoryview(theirs).cast("B")[:size]
        for ours, theirs in ((one.values, other.values), (one.steps, other.steps))
    )
