"""Finds the lines that show a text, in any case. Most blocks are ruled out without being parsed."""

import time
from collections.abc import Iterator

import numpy as np

from rota.control.jobs.log_view import text
from rota.control.jobs.log_view.blocks import BLOCK, PLACES_PER_BYTE, WIDTH
from rota.control.jobs.log_view.codes import codes_in
from rota.control.jobs.log_view.lines import Log
from rota.control.jobs.log_view.tasks import TaskLog
from rota.wire.log_views import LogMatch, LogMatches

_SECONDS = 0.25
_BEFORE_A_MATCH, _EXCERPT = 60, 400
_CASE_BIT = 0x20

Found = list[tuple[int, bytes]]


def search(tasks: list[TaskLog], wanted: str, first: int, place: int, limit: int) -> LogMatches:
    """Searches task by task from `place` in the task `first`, until it has `limit` lines or time is up."""
    deadline, size = time.monotonic() + _SECONDS, sum(task.log.size for task in tasks)
    found: list[LogMatch] = []

    def stop_at(at: int, place: int) -> LogMatches:
        searched = sum(task.log.size for task in tasks[:at]) + tasks[at].bytes_before(place)
        return LogMatches(matches=found, next=f"{tasks[at].name}:{place}", searched=searched, size=size)

    for at, task in enumerate(tasks[first:], first):
        for lines, following in matches(task.log, wanted, place if at == first else 0):
            for where, line in lines:
                if len(found) == limit:
                    return stop_at(at, where)
                excerpt = _excerpt(line.decode(errors="replace"), wanted)
                found.append(LogMatch(task=task.name, place=where, order=task.time_of(where), text=excerpt))
            if time.monotonic() > deadline:
                return stop_at(at, following)
    return LogMatches(matches=found, next=None, searched=size, size=size)


def matches(log: Log, wanted: str, place: int = 0) -> Iterator[tuple[Found, int]]:
    """Yields each block's matching lines, as places and plain text, and the place after that block."""
    needle = _Needle(wanted)
    # A row may be drawn in one block, and end in a later one.
    may_be_open = True
    for index in range(place // PLACES_PER_BYTE // BLOCK, log.last_block + 1):
        lines: Found = []
        if may_be_open or needle.may_be_in(log.data(index)[0]):
            lines = [each for each in _matches_in(log, index, needle) if each[0] >= place]
            block = log.block(index)
            may_be_open = block.moves_up or not len(block.places) or needle.may_be_in(log.data(index)[0])
        yield lines, (index + 1) * BLOCK * PLACES_PER_BYTE


class _Needle:
    def __init__(self, wanted: str) -> None:
        self._is_ascii = wanted.isascii()
        self.bytes = wanted.lower().encode(errors="replace")
        self._rough = np.frombuffer(self.bytes, np.uint8) | _CASE_BIT
        self._neighbours = np.zeros((256, 256), bool)
        self._neighbours[self._rough[:-1], self._rough[1:]] = True

    def lowered(self, data: bytes) -> bytes:
        return data.lower() if self._is_ascii else data.decode(errors="replace").lower().encode()

    def may_be_in(self, data: bytes) -> bool:
        """Never misses a match. Setting one bit is a rough lower case, at ten times the speed."""
        if b"\b" in data:
            return True
        if not self._is_ascii or self._may_cross_a_code(data):
            return self.bytes in self.lowered(text.plain(data))
        return self._rough.tobytes() in (np.frombuffer(data, np.uint8) | _CASE_BIT).tobytes()

    def _may_cross_a_code(self, data: bytes) -> bool:
        """Returns whether the bytes on either side of some code are neighbours in the needle too."""
        array = np.frombuffer(data, np.uint8)
        if np.count_nonzero(array < ord(" ")) == np.count_nonzero(array == ord("\n")):
            return False
        codes = codes_in(data)
        starts, stops = codes.starts[~codes.breaks], codes.stops[~codes.breaks]
        # Codes that follow each other count as one.
        apart = starts[1:] != stops[:-1]
        before = array.take(np.r_[starts[:1], starts[1:][apart]] - 1, mode="clip")
        after = array.take(np.r_[stops[:-1][apart], stops[-1:]], mode="clip")
        # The ends of rare codes, such as links, are known only to `text.plain`.
        has_rare_code = ((stops - starts == 2) & (array[starts] == ord("\x1b"))).any()
        return bool(has_rare_code or self._neighbours[before | _CASE_BIT, after | _CASE_BIT].any())


def _matches_in(log: Log, index: int, needle: _Needle) -> Found:
    places, rows = log.ends_in(index)
    if not len(rows):
        return []
    block, (data, base) = log.block(index), log.data(index)
    at = block.drawn.searchsorted(rows)
    starts, stops = np.r_[block.starts, base][at] - base, np.r_[block.stops, base][at] - base
    lines = [data[start:stop] for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)]
    if text.ERASE_ROW in data:
        lines = list(map(text.after_erasing, lines))
    for row in np.flatnonzero(np.r_[block.drawn, rows[-1] + 1][at] != rows).tolist():
        lines[row] = log.bytes_of(log.drawing(index, int(rows[row])))
    lines = text.plain(b"\n".join(lines)).split(b"\n")
    # A match across a cut in a long line counts for the part in which it ends.
    for row in np.flatnonzero(np.isin(starts + base, list(block.cuts))).tolist():
        earlier = text.plain(data[max(starts[row] - WIDTH, 0) : starts[row]])
        lines[row] = earlier[len(earlier) - len(needle.bytes) + 1 :] + lines[row]
    lowered = needle.lowered(b"\n".join(lines)).split(b"\n")
    return [(int(places[row]), lines[row]) for row, line in enumerate(lowered) if needle.bytes in line]


def _excerpt(line: str, wanted: str) -> str:
    start = (
        max(line.lower().find(wanted.lower()) - _BEFORE_A_MATCH, 0) if len(line) > 2 * _BEFORE_A_MATCH else 0
    )
    stop = start + _EXCERPT + len(wanted)
    return "…" * (start > 0) + line[start:stop] + "…" * (stop < len(line))
