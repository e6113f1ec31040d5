import shutil
import sys
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import NamedTuple

import click

from rota import wire
from rota.cli import options
from rota.cli.output.plots import LABEL_WIDTH, Curve, curve_of, marker, plot
from rota.cli.output.tables import inert, print_json, say, write_csv
from rota.client.client import Client
from rota.client.comparison import compare
from rota.client.job import Job
from rota.errors import Conflict
from rota.metrics.smoothing import smoothed
from rota.text import distinct_texts, format_bytes, plural

_ROWS_FOR_ONE, _ROWS_FOR_SEVERAL = 6, 12
_MAX_PLOTS = 24
_SIZES = ("system/memory", "system/gpu_memory")


class _Source(NamedTuple):
    id: str
    label: str
    series: list[wire.Series]


@click.command()
@options.many_jobs
@click.option("--name", "names", multiple=True, help="Only this metric.")
@click.option("--task", metavar="ROLE-INDEX", help="Only this task's metrics.")
@click.option("--attempt", type=click.IntRange(1), help="Only this attempt's points, not the whole curve.")
@click.option("--system", is_flag=True, help="Include the tasks' CPU, memory and GPU usage.")
@click.option(
    "--smooth",
    type=click.FloatRange(0, 1, max_open=True),
    is_flag=False,
    flag_value=0.6,
    default=0.0,
    metavar="[WEIGHT]",
    help="Smooth as TensorBoard does, by default with the weight 0.6.",
)
@click.option("--csv", "as_csv", is_flag=True, help="Print every point as CSV.")
@options.at_site
@options.as_json
def metrics(
    references: tuple[str, ...],
    site: str | None,
    names: tuple[str, ...],
    task: str | None,
    attempt: int | None,
    system: bool,
    smooth: float,
    as_csv: bool,
    as_json: bool,
) -> None:
    """Plot metrics in the terminal, or export them. Several jobs share each plot.

    For a sweep, its best trial is used.

    \b
    Examples:
      rota metrics digits
      rota metrics k3f m7q --name loss --smooth 0.9
      rota metrics k3f --name loss --csv > loss.csv
    """
    if site and system:
        raise click.UsageError("sites do not share what their tasks use; leave out --system or --site")
    if site and attempt:
        raise click.UsageError("sites share whole curves; leave out --attempt or --site")
    width = max(shutil.get_terminal_size().columns - LABEL_WIDTH - 3, 20)
    query = {"name": names, "system": system or None, "points": None if as_csv or as_json else 6 * width}
    is_several, sources = len(references) > 1, []
    for job, label in _labelled(references):
        path = (job.at(site) if site else job)._path
        try:
            found: list[wire.Series] = job._transport.call("GET", f"{path}/metrics", attempt=attempt, **query)
        except Conflict as error:
            if not is_several:
                raise
            say(str(error))
            found = []
        sources.append(_Source(job.id, label, [each for each in found if task in (None, each["task"])]))
    if as_json or as_csv:
        _export(sources, smooth, as_json=as_json)
    elif not any(each.series for each in sources):
        advice = "log them for TensorBoard, print `::metric loss=0.12`, or list printed names under `metrics`"
        say(
            "no such metric; leave out --name and --task to see all"
            if names or task
            else f"no metrics yet; {advice}"
        )
    else:
        count = (
            _draw_together(sources, width, smooth) if is_several else _draw_each(sources[0], width, smooth)
        )
        if count > _MAX_PLOTS:
            say(f"{count - _MAX_PLOTS} more are not drawn; choose with --name and --task")


def _labelled(references: Sequence[str]) -> list[tuple[Job, str]]:
    client = Client()
    if len(references) == 1:
        return [(job := client.job(references[0]), job.name)]
    compared = compare(client._transport, references, same=False, lines=False)["jobs"]
    return [(Job(client._transport, each), each["label"]) for each in compared]


def _export(sources: Sequence[_Source], weight: float, *, as_json: bool) -> None:
    """With several jobs, each series or row also names its job."""
    keys = ["job", "label"] if len(sources) > 1 else []
    found = [
        (dict(zip(keys, source, strict=False)), _smoothed(series, weight))
        for source in sources
        for series in source.series
    ]
    if as_json:
        print_json([{**job, **series} for job, series in found])
    else:
        rows = ((*job.values(), *row) for job, series in found for row in _rows(series))
        write_csv(sys.stdout, [*keys, "name", "task", "attempt", "step", "value"], rows)


def _smoothed(series: wire.Series, weight: float) -> wire.Series:
    """NaN and the infinities stay text, which JSON can hold."""
    pairs = zip(series["values"], smoothed(series["values"], weight), strict=True)
    return series | {"values": [raw if isinstance(raw, str) else mean for raw, mean in pairs]}


def _rows(series: wire.Series) -> Iterator[tuple[object, ...]]:
    counts = series.get("attempts", [[series["attempt"], series["count"]]])
    attempts = (each for attempt, count in counts for each in repeat(attempt, count))
    for attempt, step, value in zip(attempts, series["steps"], series["values"], strict=False):
        shown_step = int(step) if step.is_integer() else _Exact(step)
        yield series["name"], series["task"], attempt, shown_step, _Exact(value)


class _Exact(float):
    """Marks a number to be written with all its digits. `write_csv` rounds only a plain float."""


def _draw_each(source: _Source, width: int, weight: float) -> int:
    """Returns the number of plots, including those past the limit."""
    for series in source.series[:_MAX_PLOTS]:
        name, origin = series["name"], series["task"]
        if "attempts" in series:
            origin += f", attempts {series['attempts'][0][0]} to {series['attempt']}"
        elif series["attempt"] > 1:
            origin += f", attempt {series['attempt']}"
        click.echo(f"{click.style(inert(name), bold=True)} ({origin}): {_summaries([series])[0]}")
        _plot(name, [curve_of(series, weight)], width, _ROWS_FOR_ONE, weight)
        click.echo()
    return len(source.series)


def _draw_together(sources: Sequence[_Source], width: int, weight: float) -> int:
    """Draws one series of each job in a plot: that of its first task, in the latest attempt."""
    by_name: dict[str, dict[int, wire.Series]] = {}
    for number, source in enumerate(sources):
        for series in sorted(source.series, key=lambda each: -each["attempt"]):
            by_name.setdefault(series["name"], {}).setdefault(number, series)
    label_width = max(len(each.label) for each in sources)
    for name in sorted(by_name)[:_MAX_PLOTS]:
        found = by_name[name]
        click.secho(inert(name), bold=True)
        curves = [curve_of(each, weight, at) for at, each in found.items()]
        _plot(name, curves, width, _ROWS_FOR_SEVERAL, weight)
        summaries = dict(zip(found, _summaries(list(found.values())), strict=True))
        for at, (id, label, _) in enumerate(sources):
            click.echo(
                f"  {marker(at)} {id}  {inert(label):<{label_width}}  {summaries.get(at, 'no points')}"
            )
        click.echo()
    return len(by_name)


def _summaries(found: Sequence[wire.Series]) -> list[str]:
    lasts = [float(each["values"][-1]) for each in found]
    texts = map(format_bytes, lasts) if found[0]["name"] in _SIZES else distinct_texts(lasts)
    return [f"{plural(each['count'], 'point')}, last {text}" for each, text in zip(found, texts, strict=True)]


def _plot(name: str, curves: Sequence[Curve], width: int, rows: int, weight: float) -> None:
    unit = ("second" if name.startswith("system/") else "step") + (
        f", smoothed by {weight:g}" if weight else ""
    )
    click.echo("\n".join(plot(curves, width, rows, unit, format_bytes if name in _SIZES else None)))
