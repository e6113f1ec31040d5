import math
import shutil
import sys
from collections.abc import Callable, Iterator
from itertools import repeat

import click

from rota import wire
from rota.cli import options
from rota.cli.output.tables import inert, print_json, say, write_csv
from rota.text import format_bytes, plural

_ROWS = 6
_LABEL_WIDTH = 10
_MAX_PLOTS = 24
_DOTS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))
"""The table has the bit of each dot in a Braille character, by row and column."""


@click.command()
@options.one_job
@click.option("--name", "names", multiple=True, help="Only this metric.")
@click.option("--task", metavar="ROLE-INDEX", help="Only this task's metrics.")
@click.option("--attempt", type=click.IntRange(1), help="Only this attempt's points, not the whole curve.")
@click.option("--system", is_flag=True, help="Include the tasks' CPU, memory and GPU usage.")
@click.option("--csv", "as_csv", is_flag=True, help="Print every point as CSV.")
@options.at_site
@options.as_json
def metrics(
    reference: str,
    site: str | None,
    names: tuple[str, ...],
    task: str | None,
    attempt: int | None,
    system: bool,
    as_csv: bool,
    as_json: bool,
) -> None:
    """Plot a job's metrics in the terminal, or export them. For a sweep, its best trial is used.

    \b
    Examples:
      rota metrics digits
      rota metrics k3f --name loss --csv > loss.csv
    """
    if site and system:
        raise click.UsageError("sites do not share what their tasks use; leave out --system or --site")
    if site and attempt:
        raise click.UsageError("sites share whole curves; leave out --attempt or --site")
    job = options.job_at(reference, site)
    width = max(shutil.get_terminal_size().columns - _LABEL_WIDTH - 3, 20)
    query = {"name": names, "system": system or None, "points": None if as_csv or as_json else 6 * width}
    found: list[wire.Series] = job._transport.call("GET", f"{job._path}/metrics", attempt=attempt, **query)
    found = [series for series in found if task in (None, series["task"])]
    if as_json:
        print_json(found)
    elif as_csv:
        rows = (row for series in found for row in _rows(series))
        write_csv(sys.stdout, ["name", "task", "attempt", "step", "value"], rows)
    elif not found:
        advice = "a task logs them for TensorBoard, or prints `::metric step=3 loss=0.12`"
        say("no such metric" if names or task else f"no metrics yet; {advice}")
    else:
        for series in found[:_MAX_PLOTS]:
            _draw(series, width)
        if len(found) > _MAX_PLOTS:
            say(f"{len(found) - _MAX_PLOTS} more are not drawn; choose with --name and --task")


def _rows(series: wire.Series) -> Iterator[tuple[object, ...]]:
    counts = series.get("attempts", [[series["attempt"], series["count"]]])
    attempts = (each for attempt, count in counts for each in repeat(attempt, count))
    for attempt, step, value in zip(attempts, series["steps"], series["values"], strict=False):
        shown_step = int(step) if step.is_integer() else _Exact(step)
        yield series["name"], series["task"], attempt, shown_step, _Exact(value)


class _Exact(float):
    """Marks a number to be written with all its digits. `write_csv` rounds only a plain float."""


def _draw(series: wire.Series, width: int) -> None:
    name, steps, values = series["name"], series["steps"], list(map(float, series["values"]))
    is_size = name in ("system/memory", "system/gpu_memory")
    show: Callable[[float], str] = format_bytes if is_size else "{:.4g}".format
    source = series["task"]
    if "attempts" in series:
        source += f", attempts {series['attempts'][0][0]} to {series['attempt']}"
    elif series["attempt"] > 1:
        source += f", attempt {series['attempt']}"
    summary = f"{plural(series['count'], 'point')}, last {show(values[-1])}"
    click.echo(f"{click.style(inert(name), bold=True)} ({source}): {summary}")
    first, last = min(steps), max(steps)
    points = [
        (_position(step, first, last, 2 * width), value) for step, value in zip(steps, values, strict=True)
    ]
    if finite := [(column, value) for column, value in points if math.isfinite(value)]:
        least, most = min(value for _, value in finite), max(value for _, value in finite)
        dots = [(column, _position(-value, -most, -least, 4 * _ROWS)) for column, value in finite]
        for row, line in enumerate(_lines(dots, width)):
            label = {0: show(most), _ROWS - 1: show(least)}.get(row, "")
            click.echo(f"{label:>{_LABEL_WIDTH}} │{line}".rstrip())
    non_finite = {column // 2 for column, value in points if not math.isfinite(value)}
    click.echo(f"{'':>{_LABEL_WIDTH}} └{''.join('x' if at in non_finite else '─' for at in range(width))}")
    unit = "second" if name.startswith("system/") else "step"
    if non_finite:
        unit += " (x: NaN or infinite)"
    ends = f"{first:,.10g}", f"{last:,.10g}"
    click.echo(f"{'':>{_LABEL_WIDTH}}  {ends[0]}{unit.center(width - len(''.join(ends)))}{ends[1]}\n")


def _position(value: float, least: float, most: float, places: int) -> int:
    # The numbers are halved, so that the span of two huge ones is still finite.
    return round((value / 2 - least / 2) / ((most / 2 - least / 2) or 1) * (places - 1))


def _lines(dots: list[tuple[int, int]], width: int) -> list[str]:
    cells = [[0] * width for _ in range(_ROWS)]
    for (x, y), (to_x, to_y) in zip(dots, [*dots[1:], dots[-1]], strict=True):
        length = max(abs(to_x - x), abs(to_y - y), 1)
        for along in range(length + 1):
            column, row = x + round((to_x - x) * along / length), y + round((to_y - y) * along / length)
            cells[row // 4][column // 2] |= _DOTS[row % 4][column % 2]
    return ["".join(chr(0x2800 + cell) if cell else " " for cell in row) for row in cells]
