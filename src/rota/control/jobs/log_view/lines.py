"""Reads one task's log as lines, forwards or backwards from any place."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from rota.control.jobs.log_view import blocks, text
from rota.control.jobs.log_view.blocks import AHEAD, BEHIND, BLOCK, PLACES_PER_BYTE, Block
from rota.control.jobs.log_view.codes import Numbers

Kept = TypeVar("Kept")

_FEW_LINES, _MAX_REMEMBERED = 8, 16_384
_BLOCKS_AT_HAND = 3
_MAX_BLOCKS_BACK = 4096

_remembered: OrderedDict[tuple[str, int], Block] = OrderedDict()
"""Blocks that are almost all redraws are small once parsed, and one screen may span thousands of them."""
_remembering = threading.Lock()


class Drawing(NamedTuple):
    block: int
    start: int
    stop: int
    continues: bool


class Line(NamedTuple):
    place: int
    text: str
    continues: bool


class Log:
    """Holds a log as it is at `size` bytes. `key` names it for good, since a log only grows."""

    def __init__(self, key: str | None, size: int, read: Callable[[int, int], bytes]) -> None:
        self.size, self.last_block = size, size // BLOCK
        self._key, self._read = key, read
        self._data: dict[int, bytes] = {}
        self._blocks: dict[int, Block] = {}

    def lines(self, place: int, *, backwards: bool) -> Iterator[Line | int]:
        """Yields the lines from `place` on, or those before it.

        Before each block it yields the nearest place at which a line may yet come, so the caller can stop.
        """
        is_at_the_edge = place == 0 if backwards else place // PLACES_PER_BYTE > self.size
        if is_at_the_edge:
            return
        first = min(place // PLACES_PER_BYTE // BLOCK, self.last_block)
        for index in range(first, -1, -1) if backwards else range(first, self.last_block + 1):
            edge = (index + backwards) * BLOCK * PLACES_PER_BYTE
            yield min(edge, place) - 1 if backwards else max(edge, place)
            places, rows = self.ends_in(index)
            split = int(np.searchsorted(places, place))
            for at in range(split - 1, -1, -1) if backwards else range(split, len(places)):
                yield self._line(int(places[at]), self.drawing(index, int(rows[at])))

    def ends_in(self, index: int) -> tuple[Numbers, Numbers]:
        """Returns the places and rows of a block's lines. Blank rows that are still open are no lines."""
        block = self.block(index)
        count = len(block.places)
        while count and block.places[count - 1] >= self.size * PLACES_PER_BYTE:
            if text.plain(self.bytes_of(self.drawing(index, int(block.rows[count - 1])))).strip():
                break
            count -= 1
        return block.places[:count], block.rows[:count]

    def drawing(self, index: int, row: int) -> Drawing | None:
        """Finds the last drawing of a row that ends in this block. An outer bar's may lie far back."""
        for earlier in range(index, max(index - _MAX_BLOCKS_BACK, -1), -1):
            block = self.block(earlier)
            row += block.last_row if earlier < index else 0
            at = block.drawn.searchsorted(row)
            if at < len(block.drawn) and block.drawn[at] == row:
                start = int(block.starts[at])
                return Drawing(earlier, start, int(block.stops[at]), start in block.cuts)
            if earlier < index and row > block.bottom_row:
                break
        return None

    def bytes_of(self, drawing: Drawing | None) -> bytes:
        if drawing is None:
            return b""
        data, base = self.data(drawing.block)
        return text.after_erasing(data[drawing.start - base : drawing.stop - base])

    def data(self, index: int) -> tuple[bytes, int]:
        """Returns a block with its margins, and the offset at which that starts."""
        base = max(index * BLOCK - BEHIND, 0)
        if index not in self._data:
            stop = min((index + 1) * BLOCK + AHEAD, self.size)
            _keep(self._data, index, self._read(base, stop - base))
        return self._data[index], base

    def block(self, index: int) -> Block:
        if block := self._blocks.get(index):
            return block
        key = self._key if (index + 1) * BLOCK + AHEAD < self.size else None
        if key and (block := _remembered.get((key, index))):
            return block
        block = blocks.parse(*self.data(index), index * BLOCK, self.size)
        _keep(self._blocks, index, block)
        if key and max(len(block.places), len(block.drawn)) <= _FEW_LINES:
            with _remembering:
                _remembered[key, index] = block
                if len(_remembered) > _MAX_REMEMBERED:
                    _remembered.popitem(last=False)
        return block

    def _line(self, place: int, drawing: Drawing | None) -> Line:
        if drawing is None:
            return Line(place, "", False)
        (data, base), shown = self.data(drawing.block), self.bytes_of(drawing)
        colours = text.colours_at(data, drawing.stop - len(shown) - base)
        return Line(place, text.coloured(colours + shown), drawing.continues)


def _keep(at_hand: dict[int, Kept], index: int, value: Kept) -> None:
    if len(at_hand) >= _BLOCKS_AT_HAND:
        del at_hand[next(iter(at_hand))]
    at_hand[index] = value
