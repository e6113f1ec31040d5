"""Finds the lines in one block of a log, without a step of Python for each line or redraw.

A carriage return, a newline and a move of the cursor are breaks. The text between two breaks is a drawing,
and a row shows its last drawing. A row becomes a line at the break that leaves it for good. That depends
only on the bytes nearby, so every reader finds the same lines, wherever it starts.

A line's place is the offset of that break times `PLACES_PER_BYTE`, because one move down may end several.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

PLACES_PER_BYTE = 128
BLOCK = 256 * 1024
LONGEST, WIDTH = 12 * 1024, 4096
"""The rest of a longer drawing is cut into lines, at the offsets that are multiples of `WIDTH`."""
BEHIND = LONGEST + 2 * WIDTH
AHEAD = 32 * 1024
"""A program that draws rows again goes back up within this many bytes."""
_MAX_PARAMETER_BYTES = 60
_ESCAPE, _NEWLINE, _RETURN, _TAB = b"\x1b\n\r\t"

Numbers = NDArray[np.int64]


class Block(NamedTuple):
    """Rows count from the one that the cursor is on at the block's start."""

    places: Numbers
    rows: Numbers
    """The lines that end in this block have these places and rows."""
    drawn: Numbers
    starts: Numbers
    stops: Numbers
    """These rows, in ascending order, were last drawn between these offsets."""
    cuts: frozenset[int]
    """A drawing that starts at one of these offsets continues the line above."""
    last_row: int
    bottom_row: int
    moves_up: bool


class _Codes(NamedTuple):
    starts: Numbers
    stops: Numbers
    steps: Numbers
    """The code moves the cursor down by this many rows."""
    breaks: NDArray[np.bool_]
    erases: NDArray[np.bool_]


def parse(data: bytes, base: int, start: int, size: int) -> Block:
    """Parses the block at `start` of a log of `size` bytes. `data` lies at `base`, and has both margins."""
    codes = _codes_in(data)
    # The number of codes so far that erase, or are followed by text, tells whether a drawing shows.
    shows = np.cumsum(
        np.r_[0, codes.erases | (codes.stops < np.r_[codes.starts[1:], len(data)])[: len(codes.stops)]]
    )
    at = np.flatnonzero(codes.breaks)
    starts, stops, steps = (
        np.r_[codes.starts[at], len(data)],
        np.r_[codes.stops[at], len(data)],
        np.r_[codes.steps[at], 0],
    )
    is_shown = np.diff(shows[np.r_[0, at, -1]]) > 0
    is_shown[0] |= bool(data) and not (len(codes.starts) and codes.starts[0] == 0)

    cuts = _cuts_in(data, base, starts, stops, codes)
    if len(cuts):
        at = np.searchsorted(starts, cuts)
        starts, stops = np.insert(starts, at, cuts), np.insert(stops, at, cuts)
        steps, is_shown = np.insert(steps, at, 1), np.insert(is_shown, at, True)

    is_last = size < start + BLOCK
    first, after = np.searchsorted(starts, [start - base, start + BLOCK - base])
    rows = np.r_[0, np.cumsum(steps)]
    rows -= rows[first]
    if base + len(data) == size:
        # The log's end leaves every row that is still open.
        rows[-1] = rows.max() + 1
    own = slice(first, len(starts) if is_last else after)
    # Each break ends the rows above the highest one that the cursor is yet to visit.
    highest = np.minimum.accumulate(rows[::-1])[::-1]
    counts = np.diff(highest)[own].clip(max=PLACES_PER_BYTE)
    counts = counts.clip(max=1) if counts.sum() > 2 * BLOCK else counts
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)

    latest_first = np.flatnonzero(is_shown[own])[::-1] + first
    drawn, at = np.unique(rows[latest_first], return_index=True)
    drawings = latest_first[at]
    return Block(
        places=np.repeat(starts[own] + base, counts) * PLACES_PER_BYTE + within,
        rows=np.repeat(highest[own], counts) + within,
        drawn=drawn,
        starts=np.r_[0, stops][drawings] + base,
        stops=starts[drawings] + base,
        cuts=frozenset((cuts + base).tolist()),
        last_row=int(rows[own.stop]),
        bottom_row=int(rows[own].max(initial=0)),
        moves_up=bool((steps < 0).any()),
    )


def _codes_in(data: bytes) -> _Codes:
    padded = np.frombuffer(data + b"\0\0\0", np.uint8)
    starts = np.flatnonzero(padded[: len(data)] < ord(" "))
    starts = starts[padded[starts] != _TAB]
    kinds, stops = padded[starts], starts + 1
    steps, erases = (kinds == _NEWLINE).astype(np.int64), np.zeros(len(starts), bool)
    breaks = (kinds == _NEWLINE) | (kinds == _RETURN)
    if len(escapes := np.flatnonzero(kinds == _ESCAPE)):
        second = padded[starts[escapes] + 1]
        stops[escapes] += (second >= ord(" ")).astype(np.int64) + (second == ord("("))
        escapes = escapes[second == ord("[")]
        ends, numbers = _parameters(padded, starts[escapes] + 2)
        command = padded[ends]
        stops[escapes] = ends + (command >= ord("@"))
        is_up = (command == ord("A")) | (command == ord("F"))
        is_down = (command == ord("B")) | (command == ord("E"))
        steps[escapes] = (is_down.astype(np.int64) - is_up) * numbers.clip(1, PLACES_PER_BYTE)
        breaks[escapes] = is_up | is_down | ((command == ord("G")) & (numbers <= 1))
        erases[escapes] = command == ord("K")
    return _Codes(starts, stops.clip(max=len(data)), steps, breaks, erases)


def _parameters(padded: NDArray[np.uint8], starts: Numbers) -> tuple[Numbers, Numbers]:
    """Returns where each code's parameters end, and their value if they are one number."""
    ends, numbers, unfinished = starts.copy(), np.zeros_like(starts), np.arange(len(starts))
    for _ in range(_MAX_PARAMETER_BYTES):
        byte = padded[ends[unfinished]]
        goes_on = (byte >= ord(" ")) & (byte < ord("@"))
        if not len(unfinished := unfinished[goes_on]):
            break
        numbers[unfinished] = np.minimum(numbers[unfinished] * 10 + (byte[goes_on] & 15), PLACES_PER_BYTE)
        ends[unfinished] += 1
    return ends, numbers


def _cuts_in(data: bytes, base: int, starts: Numbers, stops: Numbers, codes: _Codes) -> Numbers:
    """Returns where to cut long drawings, which is never within a code or a character."""
    marks = np.arange(-base % WIDTH + WIDTH, len(data), WIDTH)
    following = np.searchsorted(starts, marks)
    is_long = np.r_[0, stops][following] <= marks - LONGEST
    cuts = []
    for cut, stop in zip(marks[is_long].tolist(), starts[following[is_long]].tolist(), strict=True):
        if code := np.searchsorted(codes.starts, cut):
            cut = max(cut, int(codes.stops[code - 1]))
        cut += next((at for at, byte in enumerate(data[cut : cut + 3]) if byte & 0xC0 != 0x80), 3)
        if cut < stop:
            cuts.append(cut)
    return np.array(cuts, np.int64)
