"""`rota simulate`."""

import shutil
from collections.abc import Sequence
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path

import click

from rota.cli import options
from rota.cli.display import inert, print_json, print_table, say, write_csv
from rota.client.client import Client
from rota.errors import InvalidInput
from rota.heap import shorten_pauses
from rota.simulator import files, history, replay
from rota.simulator.report import RUN_COLUMNS, Figures, Report, Spread, report_on, runs_of
from rota.simulator.timeline import Timeline, timeline_of
from rota.simulator.workload import Workload
from rota.text import format_duration, plural

_FILE = click.Path(dir_okay=False, path_type=Path)
_BARS = " ▁▂▃▄▅▆▇█"
_STEPS_IN_IMAGE = 600
_MOST_PLOTTED = 20


@click.command()
@click.option("--nodes", type=_FILE, help="CSV: name, cpu, memory_mib, gpu, gpu_model.")
@click.option(
    "--jobs",
    type=_FILE,
    help="CSV: name, queue, submit_s, duration_s, replicas, cpu, memory_mib, gpu, gpu_model.",
)
@click.option("--queues", type=_FILE, help="CSV: name, gpu (its guaranteed share).")
@click.option("--history", "from_server", is_flag=True, help="The server's past jobs, nodes and queues.")
@options.moment("--since", "With --history, only from then on.")
@click.option(
    "--policy",
    type=click.Choice(["fair", "fifo"], case_sensitive=False),
    default="fair",
    help="With fifo, each queue keeps to its share, strictly in order.",
)
@click.option("--pack", is_flag=True, help="Offer each job once, in order. None ends.")
@click.option("--out", type=_FILE, help="Write a CSV row for each stretch that a task ran.")
@click.option("--plot", type=_FILE, help="Draw the GPUs' use into a PNG, SVG or PDF file.")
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
        raise InvalidInput(
            "--plot needs matplotlib; install Rota with its extra, as in `pip install '.[plot]'`"
        )
    shorten_pauses()
    workload = _from_server(since) if from_server else Workload()
    if nodes:
        files.read_nodes(workload, nodes)
    if queues:
        files.read_queues(workload, queues)
    if jobs:
        files.read_jobs(workload, jobs, with_times=not pack)
    for warning in replay.warnings_about(workload):
        say(warning, label="warning", colour="yellow")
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
        say(f"{plural(refused, 'job')} never ran, such as {name}: {why}", label="warning", colour="yellow")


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
        print_table(
            ["", "MEAN", "MEDIAN", "P95", "LONGEST"],
            [[name, *_times(each)] for name, each in spreads.items()],
        )
        click.echo()
    header = ["QUEUE", "JOBS", "GUARANTEE", "GPUS HELD", "SHARE", "MEAN WAIT", "P95 WAIT", "MEAN COMPLETION"]
    rows: list[list[object]] = [
        [
            q["name"],
            q["ran"],
            None if q["guarantee"] is None else f"{q['guarantee']:g}",
            f"{q['gpus_held']:.1f}",
            f"{q['share']:.1%}",
            *_waits(q),
        ]
        for q in report["queues"]
    ]
    of_gpus, of_times = (2, 3, 4), (5, 6, 7)
    shown = (0, 1, *of_gpus * bool(gpus), *of_times * (span is not None))
    print_table([header[at] for at in shown], [[row[at] for at in shown] for row in rows])


def _times(spread: Spread | None) -> list[str | None]:
    if spread is None:
        return [None] * 4
    return [
        format_duration(each) for each in (spread["mean"], spread["median"], spread["p95"], spread["max"])
    ]


def _waits(figures: Figures) -> list[str | None]:
    mean, _, p95, _ = _times(figures["wait_s"])
    return [mean, p95, _times(figures["completion_s"])[0]]


def _print_timeline(timeline: Timeline, gpus: int, *, is_packed: bool) -> None:
    busiest = sorted(timeline.held.items(), key=lambda item: -sum(item[1]))[:_MOST_PLOTTED]
    lines: list[tuple[str, list[float], float]] = [
        ("all queues", list(map(sum, zip(*timeline.held.values(), strict=True))), gpus),
        *((f"  {inert(name)[:16]}", levels, max(levels)) for name, levels in busiest * (len(busiest) > 1)),
        ("dropped" if is_packed else "waited for", timeline.waiting, max(timeline.waiting)),
    ]
    click.secho(f"\nGPUs {'as jobs were offered' if is_packed else 'over time'}", bold=True)
    for name, levels, top in lines:
        bars = "".join(_BARS[max(round(level / top * 8), 1)] if level else " " for level in levels)
        click.echo(f"{name:<18} │{bars}│ 0 to {top:,.1f}".removesuffix(".0"))
