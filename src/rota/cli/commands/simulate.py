import shutil
from collections.abc import Sequence
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import click

from rota.cli import options
from rota.cli.output.tables import inert, print_json, print_table, warn, write_csv
from rota.client.client import Client
from rota.errors import InvalidInput
from rota.heap import shorten_pauses
from rota.simulator import files, history, replay
from rota.simulator.report import RUN_COLUMNS, QueueFigures, Report, Spread, report_on, runs_of
from rota.simulator.timeline import Timeline, timeline_of
from rota.simulator.workload import Workload
from rota.text import format_duration, plural

_FILE = click.Path(dir_okay=False, path_type=Path)
_BARS = " ▁▂▃▄▅▆▇█"
_STEPS_IN_IMAGE = 600
_SPREAD: tuple[Literal["mean", "median", "p95", "max"], ...] = ("mean", "median", "p95", "max")
_MAX_PLOTTED_QUEUES = 20


@click.command()
@click.option("--nodes", type=_FILE, help="A CSV file of name, cpu, memory_mib, gpu, gpu_model.")
@click.option(
    "--jobs",
    type=_FILE,
    help="A CSV file of name, queue, submit_s, duration_s, replicas, cpu, memory_mib, gpu, gpu_model.",
)
@click.option("--queues", type=_FILE, help="A CSV file of name and gpu (the guarantee).")
@click.option(
    "--history", "from_server", is_flag=True, help="Replay the server's past jobs, nodes and queues."
)
@options.moment("--since", "With --history, replay only jobs since then.")
@click.option(
    "--policy",
    type=click.Choice(["fair", "fifo"], case_sensitive=False),
    default="fair",
    help="With fifo, each queue runs its jobs in order and stays within its guarantee.",
)
@click.option(
    "--pack", is_flag=True, help="Measure packing: try to place each job once, in order, and never end any."
)
@click.option("--out", type=_FILE, help="Write a CSV file with a row for each run of a task.")
@click.option("--plot", type=_FILE, help="Plot GPU usage in a PNG, SVG or PDF file.")
@options.as_json
def simulate(
    nodes: Path | None,
    jobs: Path | None,
    queues: Path | None,
    from_server: bool,
    since: datetime | None,
    policy: replay.Policy,
    pack: bool,
    out: Path | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Replay jobs on the scheduler, to see what other quotas or machines would do.

    \b
    Examples:
      rota simulate --nodes nodes.csv --jobs jobs.csv --queues queues.csv
      rota simulate --history --since 30d --queues proposal.csv --plot proposal.png
    """
    if (jobs if from_server else not (nodes and jobs)) or (since and not from_server):
        raise click.UsageError("give --nodes and --jobs, or else --history, which --since can narrow")
    _check_outputs([path for path in (out, plot) if path], [path for path in (nodes, jobs, queues) if path])
    if plot and not find_spec("matplotlib"):
        advice = "install Rota with its extra, as in `pip install '.[plot]'`"
        raise InvalidInput(f"--plot needs matplotlib; {advice}")
    shorten_pauses()
    workload = _from_server(since) if from_server else Workload()
    if nodes:
        files.read_nodes(workload, nodes)
    if queues:
        files.read_queues(workload, queues)
    if jobs:
        files.read_jobs(workload, jobs, with_times=not pack)
    warn(*replay.warnings_about(workload))
    outcomes = (replay.pack if pack else replay.replay)(workload, policy)
    report = report_on(workload, outcomes, is_packed=pack)
    if out:
        _write_runs(out, outcomes)
    if as_json:
        print_json(report)
    else:
        _print_report(report)
        if report["gpus"]:
            steps = max(shutil.get_terminal_size().columns - 40, 20)
            _print_timeline(timeline_of(outcomes, steps, is_packed=pack), report["gpus"], is_packed=pack)
    if plot:
        from rota.simulator.plot import draw

        draw(timeline_of(outcomes, _STEPS_IN_IMAGE, is_packed=pack), report["gpus"], plot, is_packed=pack)
    if not pack and (refused := report["jobs"] - report["ran"]):
        name, why = next(iter(report["never_ran"].items()))
        warn(f"{plural(refused, 'job')} never ran, such as {name}: {why}")


def _check_outputs(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    for path in outputs:
        if not path.parent.is_dir():
            raise InvalidInput(f"{path}: there is no folder {path.parent}")
        if [each.resolve() for each in (*inputs, *outputs)].count(path.resolve()) > 1:
            raise InvalidInput(f"{path} is named twice, and would be overwritten; choose another name")


def _from_server(since: datetime | None) -> Workload:
    client = Client()
    past = client._transport.call("GET", "/history", since=since and since.isoformat())
    return history.workload_of(client.nodes(), client.queues(), past)


def _write_runs(path: Path, outcomes: Sequence[replay.Outcome]) -> None:
    try:
        with path.open("w", encoding="utf-8", newline="") as file:
            write_csv(file, RUN_COLUMNS, runs_of(outcomes))
    except OSError as error:
        raise InvalidInput(f"{path}: {error.strerror}") from None


def _print_report(report: Report) -> None:
    ran, span = f"{report['ran']:,} of {plural(report['jobs'], 'job')}", report["span_s"]
    gpus = report["gpus"]
    used = f"{report['utilisation']:.2%} of {plural(gpus, 'GPU')}" if gpus else "nodes with no GPUs"
    if span is None:
        click.echo(f"{ran} fit, and hold {used}.\n" if gpus else f"{ran} fit on {used}.\n")
    else:
        preemptions = plural(report["preemptions"], "preemption")
        click.echo(f"{ran} ran in {format_duration(span)}, on {used}, with {preemptions}.")
        if (longest := report["longest_wait_within_guarantee_s"]) is not None:
            due = plural(report["within_guarantee"], "job")
            click.echo(f"The {due} within a guarantee waited at most {format_duration(longest)}.")
        spreads = {"wait": report["wait_s"], "delay": report["delay_s"], "completion": report["completion_s"]}
        click.echo()
        rows = [[name, *_times(each)] for name, each in spreads.items()]
        print_table(["", "MEAN", "MEDIAN", "P95", "LONGEST"], rows)
        click.echo()
    header = ["QUEUE", "JOBS"]
    if gpus:
        header += ["GUARANTEE", "GPUS HELD", "SHARE"]
    if span is not None:
        header += ["MEAN WAIT", "P95 WAIT", "MEAN COMPLETION"]
    print_table(header, [_queue_row(queue, gpus, span) for queue in report["queues"]])


def _queue_row(queue: QueueFigures, gpus: int, span: float | None) -> list[object]:
    row: list[object] = [queue["name"], queue["ran"]]
    if gpus:
        guarantee = None if queue["guarantee"] is None else f"{queue['guarantee']:g}"
        row += [guarantee, f"{queue['gpus_held']:.1f}", f"{queue['share']:.1%}"]
    if span is not None:
        mean, _, p95, _ = _times(queue["wait_s"])
        row += [mean, p95, _times(queue["completion_s"])[0]]
    return row


def _times(spread: Spread | None) -> list[str | None]:
    return [format_duration(spread[key]) if spread else None for key in _SPREAD]


def _print_timeline(timeline: Timeline, gpus: int, *, is_packed: bool) -> None:
    busiest = sorted(timeline.held.items(), key=lambda item: -sum(item[1]))[:_MAX_PLOTTED_QUEUES]
    lines: list[tuple[str, list[float], float]] = [
        ("all queues", list(map(sum, zip(*timeline.held.values(), strict=True))), gpus),
        *((f"  {inert(name)[:16]}", levels, max(levels)) for name, levels in busiest if len(busiest) > 1),
        ("dropped" if is_packed else "waited for", timeline.waiting, max(timeline.waiting)),
    ]
    click.secho(f"\nGPUs {'as jobs were offered' if is_packed else 'over time'}", bold=True)
    for name, levels, top in lines:
        bars = "".join(_BARS[max(round(level / top * 8), 1)] if level else " " for level in levels)
        click.echo(f"{name:<18} │{bars}│ 0 to {top:,.1f}".removesuffix(".0"))
