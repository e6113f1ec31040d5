import sys
from collections.abc import Sequence
from datetime import datetime

import click

from rota import wire
from rota.cli import options
from rota.cli.output.tables import print_json, print_table, say, write_csv
from rota.client.client import Client
from rota.client.transport import path_of
from rota.text import format_bytes

_GROUPINGS = ("user", "queue", "organisation")
_TOTALS = ("gpu_hours", "cpu_hours", "attempts")


@options.listing_group
def nodes(as_json: bool) -> None:
    """List the nodes and what is in use on them, or drain them.

    \b
    Examples:
      rota nodes
      rota nodes drain gpu-7 --reason 'new fans'
    """
    (print_json if as_json else print_nodes)(Client().nodes())


@nodes.command()
@click.argument("names", metavar="NODE...", nargs=-1, required=True)
@click.option("--reason", help="A note to show in `rota nodes`.")
def drain(names: tuple[str, ...], reason: str | None) -> None:
    """Stop placing new jobs on nodes. Running jobs continue.

    \b
    Example:
      rota nodes drain gpu-7 --reason 'new fans'
    """
    _mark(names, "drain", {"reason": reason}, "is drained; what runs on it goes on")


@nodes.command()
@click.argument("names", metavar="NODE...", nargs=-1, required=True)
def undrain(names: tuple[str, ...]) -> None:
    """Let drained or quarantined nodes take jobs again.

    \b
    Example:
      rota nodes undrain gpu-7
    """
    _mark(names, "undrain", None, "takes jobs again")


@click.command()
@click.option(
    "--by",
    metavar="KEYS",
    multiple=True,
    callback=options.words_from(_GROUPINGS, "key"),
    help="Group by any of user, queue and organisation. By default, user,queue.",
)
@options.moment("--since", "By default, from the start.")
@options.moment("--until", "By default, now.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@options.as_json
def usage(by: list[str], since: datetime | None, until: datetime | None, as_csv: bool, as_json: bool) -> None:
    """Report the GPU-hours and CPU-hours used by the jobs that you may see.

    \b
    Examples:
      rota usage --since 30d
      rota usage --by queue --since 2026-11-01 --until 2026-12-01 --csv > november.csv
    """
    if since and until and since >= until:
        raise click.UsageError("--since must be before --until")
    by = list(dict.fromkeys(by or _GROUPINGS[:2]))
    totals = Client().usage(by=by, since=since, until=until)
    rows = [[dict(row)[column] for column in (*by, *_TOTALS)] for row in totals]
    if as_json:
        print_json(totals)
    elif as_csv:
        write_csv(sys.stdout, [*by, *_TOTALS], rows)
    elif rows:
        shown = [[f"{cell:,.2f}" if isinstance(cell, float) else cell for cell in row] for row in rows]
        print_table([*map(str.upper, by), "GPU-HOURS", "CPU-HOURS", "ATTEMPTS"], shown)
    else:
        say("nothing has run in that time")


def print_nodes(listed: Sequence[wire.NodeInfo]) -> None:
    rows = [
        (
            node["name"],
            f"{node['cpu_used']:g} of {node['cpu']:g}",
            f"{format_bytes(node['memory_used'])} of {format_bytes(node['memory'])}",
            f"{node['gpu_used']:g} of {node['gpu']} {node['gpu_model']}".rstrip(),
            node["jobs"],
            "; ".join(filter(None, [*(f"kept for {queue}" for queue in node["queues"]), node["note"]])),
        )
        for node in listed
    ]
    print_table(["NODE", "CPU", "MEMORY", "GPU", "JOBS", ""], rows)


def _mark(names: Sequence[str], action: str, body: object, outcome: str) -> None:
    transport = Client()._transport

    def mark_one(name: str) -> None:
        transport.call("POST", path_of("nodes", name, action), body)
        say(f"node {name} {outcome}")

    options.for_each(names, mark_one)
