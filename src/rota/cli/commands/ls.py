from typing import Any, get_args

import click

from rota.cli import options
from rota.cli.output.tables import ago, print_json, print_table, say
from rota.client.client import Client
from rota.text import format_duration
from rota.wire import JobState, JobSummary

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
    click.option("--within", metavar="ID", help="The jobs of this sweep or workflow, or with * of all."),
    click.option("--removed", is_flag=True, help="Removed jobs that can still be restored."),
)


@click.command()
@filter_options
@options.limit(50, "rows")
@click.option("--counts", is_flag=True, help="Print how many jobs are in each state.")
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
    if counts:
        by_state = client.counts(**wanted)
        if as_json:
            print_json(by_state)
        else:
            print_table(["STATE", "JOBS"], [(s, by_state[s]) for s in get_args(JobState) if s in by_state])
        return
    page = options.paged(lambda **paging: client.jobs(**wanted, **paging), "jobs", limit)
    jobs = page["jobs"]
    if as_json:
        print_json(jobs)
    elif not jobs:
        say("no job matches" if any(wanted.values()) else "no jobs yet; try `rota run -- echo hello`")
    else:
        shows_owners = not client._transport.is_personal or len({(j["owner"], j["queue"]) for j in jobs}) > 1
        owners = ["OWNER", "QUEUE"] if shows_owners else []
        header = ["ID", "NAME", *owners, "STATE", "SUBMITTED", "DURATION", "REASON"]
        print_table(header, [_row(job, shows_owners) for job in jobs])
        if page["next"]:
            of = f" of {page['total']:,}" if page["total"] else ""
            say(f"the newest {len(jobs):,}{of}; see more with --limit")


def _row(job: JobSummary, shows_owners: bool) -> list[object]:
    name = job["name"] if len(job["name"]) <= 40 else f"{job['name'][:29]}…{job['name'][-10:]}"
    duration = None if job["duration"] is None else format_duration(job["duration"])
    reason = "" if job["state"] == "succeeded" else job["reason"]
    owners = [job["owner"], job["queue"]] if shows_owners else []
    return [job["id"], name, *owners, job["state"], ago(job["submitted_at"]), duration, reason]
