"""`rota show` and `rota why`."""

from collections import Counter
from collections.abc import Mapping

import click

from rota.cli import options
from rota.cli.display import coloured_state, inert, local_time, print_facts, print_json, print_table
from rota.client.client import Client
from rota.spec.scalars import as_text
from rota.text import format_bytes, format_duration, plural
from rota.wire import Approval, Failure, JobInfo, JobSite

_EVENTS_SHOWN = 30
_PARTS_SHOWN = 50


@click.command()
@options.one_job
@click.option("--spec", is_flag=True, help="Print the job file as it was submitted.")
@click.option("--rendered", is_flag=True, help="Print the native form, and what each attempt ran.")
@options.as_json
def show(reference: str, spec: bool, rendered: bool, as_json: bool) -> None:
    """Show one job with its tasks and timeline, a workflow with its jobs, or a sweep with its trials ranked.

    To run a job again with its params and flags, use `rota clone`.

    \b
    Examples:
      rota show digits
      rota show k3f --json
      rota show k3f --spec
    """
    job = Client().job(reference)
    if rendered or (spec and as_json):
        print_json(job.record())
    elif spec:
        click.echo(job.record()["source"].rstrip("\n"))
    elif as_json:
        print_json(job.info())
    else:
        _print_job(job.info())


@click.command()
@options.one_job
@options.at_site
@options.as_json
def why(reference: str, site: str | None, as_json: bool) -> None:
    """Say why a job waits, or why it ended.

    \b
    Example:
      rota why digits
    """
    explanation = options.job_at(reference, site).why()
    if as_json:
        print_json(explanation)
        return
    click.echo(f"{coloured_state(explanation['state'])}: {inert(explanation['reason'])}")
    for note in explanation["notes"]:
        click.echo(inert(note))
    if explanation["failure"]:
        print_last_lines(explanation["failure"])


def print_last_lines(failure: Failure, *, err: bool = False) -> None:
    if failure["last_lines"]:
        click.secho(f"\nLast lines of {failure['task']}, attempt {failure['attempt']}", bold=True, err=err)
        click.echo("\n".join(f"  {line}" for line in failure["last_lines"]), err=err)


def _print_job(job: JobInfo) -> None:
    git, best = job["git"], job["best"]
    facts = {
        "Reason": job["reason"],
        "Exit code": job["exit_code"],
        "Owner": job["owner"],
        "Project": job["project"],
        "Queue": f"{job['queue'] or 'several'}, priority {job['priority']}",
        "Borrows": "may, and so may be preempted" if job["preemptible"] else None,
        "Preempted": plural(job["preemptions"], "time") if job["preemptions"] else None,
        "Review": job["approval"] and _review(job["approval"]),
        "Submitted": local_time(job["submitted_at"]),
        "Started": job["started_at"] and local_time(job["started_at"]),
        "Ended": job["ended_at"] and local_time(job["ended_at"]),
        "Duration": job["duration"] and format_duration(job["duration"]),
        "Timeout": job["timeout"] and format_duration(job["timeout"]),
        "Labels": _pairs(job["labels"]),
        "Params": _pairs(job["params"]),
        "Values": _pairs(job["values"] | job["spellings"]),
        "Results": job["results"],
        "Code": job["code"] and job["code"][:12],
        "Commit": git
        and f"{git['commit'][:12]} on {git['branch'] or 'no branch'}{', with edits' * git['dirty']}",
        "Best": best and f"{best['name']} ({best['id']}): {_pairs(best['params'])}",
        "Part of": job["parent"],
        "Clone of": job["cloned_from"],
    }
    click.echo(f"{click.style(inert(job['name']), bold=True)} ({job['id']}): {coloured_state(job['state'])}")
    print_facts(facts)
    if job["sites"]:
        _print_sites(job["sites"])
    if job["jobs"]:
        _print_parts(job)
    if job["tasks"]:
        click.echo()
        rows = [
            (
                t["name"],
                t["attempt"],
                t["state"],
                t["exit_code"],
                t["node"],
                t["pod"] or _gpus(t["gpus"]),
                t["reason"],
            )
            for t in job["tasks"]
        ]
        held = "POD" if any(task["pod"] for task in job["tasks"]) else "GPUS"
        print_table(["TASK", "ATTEMPT", "STATE", "EXIT", "NODE", held, "REASON"], rows)
    click.echo()
    events = job["events"][-_EVENTS_SHOWN:]
    print_table(
        ["TIME", "EVENT", "MESSAGE"], [(local_time(e["at"]), e["kind"], e["message"]) for e in events]
    )
    if hidden := len(job["events"]) - len(events):
        click.echo(f"({hidden} earlier events are in --json)")
    if job["failure"]:
        print_last_lines(job["failure"])


def _print_sites(sites: list[JobSite]) -> None:
    click.echo()
    rows = [
        (
            site["name"] + " (here)" * site["is_here"],
            site["state"],
            ", ".join(f"{count} {state}" for state, count in Counter(site["tasks"].values()).items()) or None,
            *(
                None if site["is_here"] else format_bytes(size)
                for size in (site["bytes_sent"], site["bytes_received"])
            ),
            ", ".join(site["shares"]) or None,
            site["reason"],
        )
        for site in sites
    ]
    print_table(["SITE", "STATE", "TASKS", "SENT TO", "GOT FROM", "SHARES", "REASON"], rows)


def _print_parts(group: JobInfo) -> None:
    parts = group["jobs"][-_PARTS_SHOWN:] if group["kind"] == "service" else group["jobs"][:_PARTS_SHOWN]
    click.echo()
    if group["kind"] != "sweep":
        rows = [
            (p["name"], p["id"], p["state"], p["duration"] and format_duration(p["duration"]), p["reason"])
            for p in parts
        ]
        print_table(["JOB", "ID", "STATE", "DURATION", "REASON"], rows)
    else:
        names = [
            name
            for name in parts[0]["params"]
            if any(p["params"][name] != group["params"].get(name) for p in parts)
        ]
        ranked = [
            [
                rank if part["score"] is not None else None,
                *(part["name"], part["id"], part["state"]),
                "diverged" if part["diverged"] else _short(part["score"]),
                *(_short(part["params"][name]) for name in names),
                "" if part["state"] == "succeeded" else part["reason"],
            ]
            for rank, part in enumerate(parts, 1)
        ]
        print_table(["RANK", "TRIAL", "ID", "STATE", "SCORE", *names, "REASON"], ranked)
    if len(group["jobs"]) > len(parts):
        click.echo(f"(more are in --json, and in `rota ls --within {group['id']}`)")


def _short(value: object) -> str | None:
    return f"{value:.6g}" if isinstance(value, float) else None if value is None else as_text(value)


def _review(approval: Approval) -> str:
    by, note = (approval["reviewer"] or ""), (approval["note"] or "")
    return (
        f"{approval['verdict']}{by and f' by {by}'}{note and f': {note}'} (digest {approval['digest'][:16]})"
    )


def _pairs(values: Mapping[str, object]) -> str:
    return "  ".join(f"{name}={as_text(value)}" for name, value in values.items())


def _gpus(devices: list[int]) -> str | None:
    return ",".join(map(str, devices)) or None
