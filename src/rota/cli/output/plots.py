"""Draws curves with Braille characters."""

import math
import string
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import click

from rota.metrics.smoothing import smoothed
from rota.text import distinct_texts
from rota.wire import Series

LABEL_WIDTH = 10
_DOTS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))
"""The table has the bit of each dot in a Braille character, by row and column."""
_COLOURS = ("blue", "yellow", "green", "magenta", "cyan", "red")
_FAR = 1000
"""A value this many times the size of the usual ones would flatten them."""


class Curve(NamedTuple):
    steps: Sequence[float]
    values: Sequence[float]
    number: int | None = None
    """The number gives one of several curves its letter and colour."""


def curve_of(series: Series, smoothing: float, number: int | None = None) -> Curve:
    """Outliers stay out of the average, which would otherwise be off the scale for hundreds of steps."""
    values = list(map(float, series["values"]))
    finite = list(filter(math.isfinite, values))
    least, most = _range([finite]) if finite else (0, 0)
    means = smoothed((each if least <= each <= most else math.nan for each in values), smoothing)
    kept = [raw if math.isnan(mean) else mean for raw, mean in zip(values, means, strict=True)]
    return Curve(series["steps"], kept, number)


def marker(number: int) -> str:
    """The letter tells curves apart where colours repeat or are not shown."""
    return click.style(
        (string.ascii_uppercase + string.ascii_lowercase)[number], fg=_colour(number), bold=True
    )


def plot(
    curves: Sequence[Curve], width: int, rows: int, unit: str, show: Callable[[float], str] | None = None
) -> Iterator[str]:
    """Yields the lines of the plot and its axes."""
    first, last = min(min(each.steps) for each in curves), max(max(each.steps) for each in curves)
    placed = [
        [
            (_position(step, first, last, 2 * width), value)
            for step, value in zip(each.steps, each.values, strict=True)
        ]
        for each in curves
    ]
    notes, margin = [], LABEL_WIDTH
    finite = [[point for point in points if math.isfinite(point[1])] for points in placed]
    if values := [[value for _, value in points] for points in finite if points]:
        least, most = _range(values)
        if outliers := [value for each in values for value in each if not least <= value <= most]:
            notes.append(f"outliers to {max(outliers, key=abs):.4g} are at the edge")
        ends = [show(most), show(least)] if show else distinct_texts([most, least])
        margin = max(margin, *map(len, ends))
        canvas = _Canvas(width, rows)
        for at, (curve, points) in enumerate(zip(curves, finite, strict=True)):
            dots = [(x, _position(-min(max(y, least), most), -most, -least, 4 * rows)) for x, y in points]
            canvas.draw(dots, curve.number, (at + 1) / (len(curves) + 1))
        for row, line in enumerate(canvas.lines()):
            label = {0: ends[0], rows - 1: ends[1]}.get(row, "")
            yield f"{label:>{margin}} │{line}".rstrip()
    non_finite = {x // 2 for points in placed for x, value in points if not math.isfinite(value)}
    yield f"{'':>{margin}} └{''.join('x' if at in non_finite else '─' for at in range(width))}"
    if notes := ["x: NaN or infinite", *notes] if non_finite else notes:
        unit += f" ({'; '.join(notes)})"
    start, end = f"{first:,.10g}", f"{last:,.10g}"
    yield f"{'':>{margin}}  {start}{unit.center(width - len(start + end))}{end}"


def _range(curves: Sequence[Sequence[float]]) -> tuple[float, float]:
    """Returns the range to draw, without values far beyond what the calmer half of the curves spans."""
    bulks = [
        (ordered[len(ordered) // 10], ordered[-1 - len(ordered) // 10]) for ordered in map(sorted, curves)
    ]
    calm = sorted(bulks, key=lambda bulk: max(map(abs, bulk)))[: (len(bulks) + 1) // 2]
    low, high = min(each for each, _ in calm), max(each for _, each in calm)
    reach = _FAR * max(high - low, abs(low), abs(high)) or math.inf
    # A curve that explodes passes through every size on its way, so only its usual values count.
    spans = (
        reach if all(low - reach <= v <= high + reach for v in each) else reach / _FAR for each in curves
    )
    kept = [
        v for each, span in zip(curves, spans, strict=True) for v in each if low - span <= v <= high + span
    ]
    return min(kept), max(kept)


def _position(value: float, least: float, most: float, places: int) -> int:
    # The numbers are halved, so that the span of two huge ones is still finite.
    return round((value / 2 - least / 2) / ((most / 2 - least / 2) or 1) * (places - 1))


def _colour(number: int | None) -> str | None:
    return None if number is None else _COLOURS[number % len(_COLOURS)]


class _Canvas:
    def __init__(self, width: int, rows: int) -> None:
        self._cells = [[0] * width for _ in range(rows)]
        self._colours: dict[tuple[int, int], str | None] = {}
        self._markers: dict[tuple[int, int], str] = {}

    def draw(self, dots: Sequence[tuple[int, int]], number: int | None, marked_at: float) -> None:
        """Joins the dots, and puts the curve's letter at about that fraction of its length."""
        cells: dict[tuple[int, int], None] = {}
        for (x, y), (to_x, to_y) in zip(dots, [*dots[1:], *dots[-1:]], strict=True):
            length = max(abs(to_x - x), abs(to_y - y), 1)
            for along in range(length + 1):
                column, row = x + round((to_x - x) * along / length), y + round((to_y - y) * along / length)
                self._cells[row // 4][column // 2] |= _DOTS[row % 4][column % 2]
                cells[row // 4, column // 2] = None
        self._colours |= dict.fromkeys(cells, _colour(number))
        if number is not None and (free := [cell for cell in cells if cell not in self._markers]):
            self._markers[free[int(len(free) * marked_at)]] = marker(number)

    def lines(self) -> Iterator[str]:
        for row, cells in enumerate(self._cells):
            yield "".join(self._character((row, column), bits) for column, bits in enumerate(cells))

    def _character(self, cell: tuple[int, int], bits: int) -> str:
        if cell in self._markers or not bits:
            return self._markers.get(cell, " ")
        colour = self._colours[cell]
        return click.style(chr(0x2800 + bits), fg=colour) if colour else chr(0x2800 + bits)
