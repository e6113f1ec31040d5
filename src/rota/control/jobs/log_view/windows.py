"""Returns the lines around one place, in the order of time if several tasks wrote them."""

import heapq
import time
from bisect import bisect_left
from collections.abc import Iterator

from rota.control.jobs.log_view.blocks import PLACES_PER_BYTE
from rota.control.jobs.log_view.lines import Line
from rota.control.jobs.log_view.tasks import LATEST, TaskLog
from rota.wire.log_views import LogLine, LogWindow

_SECONDS_A_SIDE = 0.4
"""Redraws can put gigabytes between lines. A reader that asks again gets further, as blocks are cached."""
_CHARACTERS_A_LINE = 2048
"""A long line counts as several, which bounds a window's size."""


def window(tasks: list[TaskLog], places: list[int], lines: int, *, done: bool) -> LogWindow:
    """Returns up to `lines` lines before each task's place, and as many from there on."""
    before, start, is_early = _side(tasks, places, lines, backwards=True)
    after, stop, is_late = _side(tasks, places, lines, backwards=False)
    size = sum(task.log.size for task in tasks)
    return LogWindow(
        lines=[*reversed(before), *after],
        index=len(before),
        start=start or 0,
        stop=size if stop is None else stop,
        size=size,
        has_earlier=start is not None,
        has_later=stop is not None,
        partial=is_early or is_late,
        done=done,
    )


def places_at_line(tasks: list[TaskLog], own: int, place: int) -> list[int]:
    """Returns where each task's log stood at a line of one of them. At equal times, tasks go in order."""
    moment = tasks[own].time_of(place)
    return [place if at == own else task.first_place(moment + (at < own)) for at, task in enumerate(tasks)]


def places_at_byte(tasks: list[TaskLog], offset: int) -> list[int]:
    """Returns where each task's log stood once they had written `offset` bytes in all."""

    def written(moment: int) -> list[int]:
        return [task.bytes_before(task.first_place(moment)) for task in tasks]

    moment = bisect_left(range(LATEST), True, key=lambda each: sum(written(each + 1)) > offset)
    earlier = written(moment)
    left = offset - sum(earlier)
    for at, (start, stop) in enumerate(zip(earlier, written(moment + 1), strict=True)):
        if left < stop - start:
            return places_at_line(tasks, at, (start + left) * PLACES_PER_BYTE)
        left -= stop - start
    return [LATEST] * len(tasks)


def _side(
    tasks: list[TaskLog], places: list[int], count: int, *, backwards: bool
) -> tuple[list[LogLine], int | None, bool]:
    """Returns the lines, the bytes before their far edge if the log goes on, and whether time ran out."""

    def in_order(at: int) -> Iterator[tuple[int, int, int, Line | int]]:
        for each in tasks[at].log.lines(places[at], backwards=backwards):
            place = each if isinstance(each, int) else each.place
            yield tasks[at].time_of(place), at, place, each

    found: list[LogLine] = []
    begun: set[int] = set()
    deadline = time.monotonic() + _SECONDS_A_SIDE
    merged = heapq.merge(*map(in_order, range(len(tasks))), key=lambda each: each[:3], reverse=backwards)
    for _, at, place, line in merged:
        if isinstance(line, Line):
            is_enough = count <= 0
        else:
            # Each task's first block is always read, or a job of many tasks could show nothing.
            is_enough = at in begun and time.monotonic() > deadline
            begun.add(at)
        if is_enough:
            edge = sum(map(TaskLog.bytes_before, tasks, places_at_line(tasks, at, place)))
            return found, edge, count > 0
        if isinstance(line, Line):
            found.append(LogLine(task=tasks[at].name, place=place, text=line.text, continues=line.continues))
            count -= 1 + len(line.text) // _CHARACTERS_A_LINE
    return found, None, False
