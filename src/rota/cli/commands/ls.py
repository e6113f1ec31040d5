import re
from functools import partial
from typing import Any, get_args

import click

from rota.cli import options
from rota.cli.output.job_list import print_jobs
from rota.cli.output.tables import print_json, print_table, say, warn
from rota.client.client import Client
from rota.text import quote, suggest
from rota.wire import JobState

filter_options = options.combined(
    click.option(
        "--state",
        "-s",
        metavar="STATE",
        multiple=True,
        callback=options.words_from(get_args(JobState), "state"),
        shell_complete=lambda _context, _param, start: [s for s in get_args(JobState) if s.startswith(start)],
        help="Only jobs in these states.",
    ),
    click.option("--name", help="Only jobs with this name; * stands for any characters."),
    click.option("--owner", help="Only this user's jobs."),
    click.option("--queue", help="Only this queue's jobs."),
    click.option("--label", "-l", metavar="KEY[=VALUE]", multiple=True, help="Only jobs with this label."),
    click.option(
        "--param",
        "-p",
        metavar="NAME=VALUE",
        multiple=True,
        help="Only jobs with this param, or this option in their command. 'lr<0.1' compares numbers.",
    ),
    options.moment("--since", "Only jobs submitted since then."),
    options.moment("--until", "Only jobs submitted before then."),
    options.moment("--on", "Only jobs submitted on that day."),
    click.option("--within", metavar="ID", help="The jobs of this sweep or workflow, or with * of all."),
    click.option("--removed", is_flag=True, help="Removed jobs that can still be restored."),
)


@click.command()
@filter_options
@click.option("--metric", "-m", metavar="METRIC", multiple=True, help="Show this metric's last value.")
@click.option("--sort", metavar="METRIC", help="Sort by this metric's last value, with the lowest first.")
@click.option("--reverse", "-r", is_flag=True, help="With --sort, put the highest first.")
@options.limit(50, "rows")
@click.option("--counts", is_flag=True, help="Print how many jobs are in each state.")
@options.as_json
def ls(
    metric: tuple[str, ...],
    sort: str | None,
    reverse: bool,
    limit: int,
    counts: bool,
    as_json: bool,
    **wanted: Any,
) -> None:
    """List jobs, newest first.

    Runs of one program show the params that differ among them, and other jobs their command.

    \b
    Examples:
      rota ls --state running,queued
      rota ls --param lr=0.01 --on tuesday
      rota ls --since 7d --sort accuracy --reverse
      rota ls --name 'digits*' --label team=vision --json
      rota ls --counts
    """
    client = Client()
    if counts:
        by_state = client.counts(**wanted)
        if as_json:
            print_json(by_state)
        else:
            print_table(["STATE", "JOBS"], [(s, by_state[s]) for s in get_args(JobState) if s in by_state])
        return
    fetch = partial(client.jobs, metric=metric, sort=sort, reverse=reverse, **wanted)
    page = options.paged(fetch, "jobs", limit)
    jobs, names = page["jobs"], list(dict.fromkeys([sort, *metric] if sort else metric))
    if as_json:
        print_json(jobs)
    elif not jobs:
        say(_why_empty(client, wanted))
    else:
        has_owners = not client._transport.is_personal or len({(j["owner"], j["queue"]) for j in jobs}) > 1
        print_jobs(jobs, names, has_owners=has_owners)
        if page["next"]:
            of = f" of {page['total']:,}" if page["total"] else ""
            say(f"the {'first' if sort else 'newest'} {len(jobs):,}{of}; see more with --limit")
    if page["is_reading_metrics"]:
        warn(
            "the server is still reading some jobs' metrics, so the list lacks their values; try again later"
        )
    elif jobs and (missing := [name for name in names if not any(name in job["metrics"] for job in jobs)]):
        known = client.metric_names(**wanted)
        for name in missing:
            advice = f"; {suggest(name, known, 'metrics')}" if known and name not in known else ""
            warn(f"none of these jobs has the metric {quote(name)}{advice}")


def _why_empty(client: Client, wanted: dict[str, Any]) -> str:
    if not any(wanted.values()):
        return "no jobs yet; try `rota run -- echo hello`"
    anywhere: Any = wanted | {"within": "*"}
    if wanted["within"] is None and client.jobs(**anywhere, limit=1)["jobs"]:
        return "only jobs within sweeps or workflows match; add --within '*' to list them"
    for name in (re.split("[=<>]", each)[0].strip() for each in wanted["param"]):
        if not client.jobs(param=name, within="*", limit=1)["jobs"]:
            return f"no job matches; none has {quote(name)} among its params, its options or its `env`"
    return "no job matches"
