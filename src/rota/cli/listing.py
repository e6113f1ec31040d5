"""`rota ls`."""

from typing import Any, get_args

import click

from rota.cli import options
from rota.cli.display import ago, print_json, print_table, say
from rota.client.client import Client
from rota.text import format_duration
from rota.wire import JobState, JobSummary

_PAGE = 1000


@click.command()
@click.option(
    "--state",
    "-s",
    metavar="STATE",
    multiple=True,
    callback=options.words_from(get_args(JobState), "state"),
    shell_complete=lambda _context, _parameter, start: [s for s in get_args(JobState) if s.startswith(start)],
    help="Only these states.",
)
@click.option("--name", help="Only this name; * stands for any characters.")
@click.option("--owner", help="Only this user's.")
@click.option("--queue", help="Only this queue's.")
@click.option("--label", "-l", metavar="KEY[=VALUE]", multiple=True, help="Only with this label.")
@click.option("--within", metavar="ID", help="The jobs of this sweep or workflow, or with * of all.")
@click.option("--removed", is_flag=True, help="Removed jobs that can still be restored.")
@options.limit
@click.option("--counts", is_flag=True, help="How many are in each state.")
@options.as_json
def ls(limit: int, counts: bool, as_json: bool, **wanted: Any) -> None:
    """List jobs, newest first.

    \b
    Examples:
      rota ls --state running,queued
      rota ls --name 'digits*' --label team=vision --json
      rota ls --counts
    """
    client = Client()
    if wanted["within"] not in (None, "*"):
        wanted["within"] = client.job(wanted["within"]).id
    if counts:
        by_state = client.counts(**wanted)
        if as_json:
            print_json(by_state)
        else:
            print_table(["STATE", "JOBS"], [(s, by_state[s]) for s in get_args(JobState) if s in by_state])
        return
    page = client.jobs(**wanted, limit=min(limit, _PAGE))
    jobs = page["jobs"]
    while page["next"] and len(jobs) < limit:
        page = client.jobs(**wanted, limit=min(limit - len(jobs), _PAGE), cursor=page["next"])
        jobs += page["jobs"]
    if as_json:
        print_json(jobs)
    elif not jobs:
        say("no job matches" if any(wanted.values()) else "no jobs yet; try `rota run -- echo hello`")
    else:
        is_shared = (
            not client._transport.is_personal or len({(job["owner"], job["queue"]) for job in jobs}) > 1
        )
        header = ["ID", "NAME", *["OWNER", "QUEUE"] * is_shared, "STATE", "SUBMITTED", "DURATION", "REASON"]
        print_table(header, [_row(job, is_shared) for job in jobs])
        if page["next"]:
            of = f" of {page['total']:,}" if page["total"] else ""
            say(f"the newest {len(jobs):,}{of}; see more with --limit")


def _row(job: JobSummary, is_shared: bool) -> list[object]:
    name = job["name"] if len(job["name"]) <= 40 else f"{job['name'][:29]}…{job['name'][-10:]}"
    duration = None if job["duration"] is None else format_duration(job["duration"])
    reason = "" if job["state"] == "succeeded" else job["reason"]
    return [
        job["id"],
        name,
        *[job["owner"], job["queue"]] * is_shared,
        job["state"],
        ago(job["submitted_at"]),
        duration,
        reason,
    ]
