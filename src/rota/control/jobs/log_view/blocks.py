"""Finds the lines in one block of a log, without a step of Python for each line or redraw.

A carriage return, a newline and a move of the cursor are breaks. The text between two breaks is a drawing,
and a row shows its last drawing. A row becomes a line at the break that leaves it for good. That depends
only on the bytes nearby, so every reader finds the same lines, wherever it starts.

A line's place is the offset of that break times `PLACES_PER_BYTE`, because one move down may end several.
"""

from typing import NamedTuple

import numpy as np

from rota.control.jobs.log_view.codes import MAX_STEP, Codes, Numbers, codes_in

PLACES_PER_BYTE = MAX_STEP
BLOCK = 256 * 1024
LONGEST, WIDTH = 12 * 1024, 4096
"""The rest of a longer drawing is cut into lines, at the offsets that are multiples of `WIDTH`."""
BEHIND = LONGEST + 2 * WIDTH
AHEAD = 32 * 1024
"""A program that draws rows again goes back up within this many bytes."""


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


def parse(data: bytes, base: int, start: int, size: int) -> Block:
    """Parses the block at `start` of a log of `size` bytes. `data` lies at `base`, and has both margins."""
    if base + len(data) < size and (block := _of_one_bar(data, base, start)):
        return block
    codes = codes_in(data)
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


def _of_one_bar(data: bytes, base: int, start: int) -> Block | None:
    """Passes over a block that only draws one row again and again, as fast as it can be read."""
    if b"\n" in data or b"\x1b" in data:
        return None
    half = LONGEST // 2
    if any(data.find(b"\r", at, at + half) < 0 for at in range(0, len(data) - half, half)):
        return None
    stop = data.rfind(b"\r", 0, start + BLOCK - base)
    begin = data.rfind(b"\r", 0, stop) + 1
    if not any(byte >= ord(" ") for byte in data[begin:stop]):
        return None
    none = np.zeros(0, np.int64)
    drawn, starts, stops = np.array([[0], [begin + base], [stop + base]])
    return Block(none, none, drawn, starts, stops, frozenset(), last_row=0, bottom_row=0, moves_up=False)


def _cuts_in(data: bytes, base: int, starts: Numbers, stops: Numbers, codes: Codes) -> Numbers:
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
