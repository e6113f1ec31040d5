"""Chooses among the files that log the same tag, and names their curves after their folders."""

import re
from collections.abc import Collection, Iterable, Mapping
from itertools import takewhile

from rota.metrics.points import Points

_WRITER = re.compile(r"\.tfevents\.(\d{1,12})\.(.+\.\d{1,9})\.\d{1,9}(?:\.v2)?$")
"""An event file's name gives the second it was made in, and the host and process that made it."""
_RANKS_START_WITHIN = 2
_NUMBERED_PART = re.compile(r"(?i:fold|seed|split|stage|phase|rank|class|task)[-_=]?\d{1,6}$")


def files_that_count(by_path: Mapping[str, Points]) -> dict[str, Points]:
    """Returns one run's files in the order they were made, without copies or the files of later ranks."""
    kept: dict[str, Points] = {}
    writers: dict[str, re.Match[str] | None] = {}
    for path, points in sorted(_without_copies(by_path).items(), key=lambda item: _natural(item[0])):
        folder, writer = path.rpartition("/")[0], _WRITER.search(path)
        if not _are_ranks(writers.get(folder), writer):
            kept[path], writers[folder] = points, writer
    return kept


def prefixes_of(runs: Iterable[Collection[str]]) -> dict[str, str]:
    """Gives each path the prefix that distinguishes its folder, such as Keras's `train/` and `validation/`.

    Many loggers make a new folder at each start, as in `version_1` or with the time. So a part with a digit
    counts only if it tells two folders of one run apart, or is one such as `fold2`.
    """
    folders = [{path: tuple(path.split("/")[:-1]) for path in paths} for paths in runs]
    distinguishing = {at for run in folders for at, each in _by_depth(run.values()).items() if len(each) > 1}
    of_all = {path: folder for run in folders for path, folder in run.items()}
    stamps = {
        at
        for at, parts in _by_depth(of_all.values()).items()
        if at not in distinguishing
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
    """Counts the leading parts that all the paths share."""
    return len([*takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))])


def _natural(path: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), path)


def _are_ranks(first: re.Match[str] | None, later: re.Match[str] | None) -> bool:
    if not (first and later):
        return False
    return first[2] != later[2] and int(later[1]) - int(first[1]) <= _RANKS_START_WITHIN


def _without_copies(by_path: Mapping[str, Points]) -> dict[str, Points]:
    """Merges the copies of a file that a task copied or moved. The longest stays, under the first path."""
    kept: dict[str, dict[str, Points]] = {}
    for path, points in by_path.items():
        same_name = kept.setdefault(path.rpartition("/")[2], {})
        original = next((at for at, other in same_name.items() if _begin_alike(other, points)), path)
        same_name[original] = max(same_name.get(original, points), points, key=len)
    return {path: points for same_name in kept.values() for path, points in same_name.items()}


def _begin_alike(one: Points, other: Points) -> bool:
    size = 8 * min(len(one), len(other))
    # Bytes are compared, since NaN equals nothing.
    return all(
        memoryview(ours).cast("B")[:size] == memoryview(theirs).cast("B")[:size]
        for ours, theirs in ((one.values, other.values), (one.steps, other.steps))
    )
