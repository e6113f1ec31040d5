from collections import Counter
from collections.abc import Mapping

import click

from rota.cli import options
from rota.cli.output.tables import coloured_state, inert, local_time, print_facts, print_json, print_table
from rota.spec.yaml.scalars import as_text
from rota.text import distinct_texts, format_bytes, format_duration, plural
from rota.wire import Approval, Failure, JobInfo, JobSite, TaskInfo

_MAX_EVENTS = 30
_MAX_CHILDREN = 50


@click.command()
@options.one_job_or_latest
@click.option("--spec", is_flag=True, help="Print the job file as it was submitted.")
@click.option("--rendered", is_flag=True, help="Print the job in full, and what each attempt ran, as JSON.")
@options.as_json
def show(reference: str | None, spec: bool, rendered: bool, as_json: bool) -> None:
    """Show a job's details, tasks and events. A workflow also lists its jobs, and a sweep ranks its trials.

    With no ID, it shows your latest job. To run a job again with its params and flags, use `rota clone`.

    \b
    Examples:
      rota show digits
      rota show k3f --json
      rota show k3f --spec
    """
    job = options.job_at(reference)
    if rendered or (spec and as_json):
        print_json(job.record())
    elif spec:
        click.echo(job.record()["source"].rstrip("\n"))
    elif as_json:
        print_json(job.info())
    else:
        _print_job(job.info())


@click.command()
@options.one_job_or_latest
@options.at_site
@options.as_json
def why(reference: str | None, site: str | None, as_json: bool) -> None:
    """Explain why a job is waiting, or why it ended. With no ID, it explains your latest job.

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
        "Command": job["command"] and job["command"].splitlines(),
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
        and f"{git['commit'][:12]} on {git['branch'] or 'no branch'}{', with edits' if git['dirty'] else ''}",
        "Best": best and f"{best['name']} ({best['id']}): {_pairs(best['params'])}",
        "Part of": job["parent"],
        "Reuses": job["reused_from"],
        "Clone of": job["cloned_from"],
    }
    click.echo(f"{click.style(inert(job['name']), bold=True)} ({job['id']}): {coloured_state(job['state'])}")
    print_facts(facts)
    if job["sites"]:
        click.echo()
        header = ["SITE", "STATE", "TASKS", "SENT TO", "GOT FROM", "SHARES", "REASON"]
        print_table(header, list(map(_site_row, job["sites"])))
    if job["jobs"]:
        _print_children(job)
    if job["tasks"]:
        click.echo()
        header = ["TASK", "ATTEMPT", "STATE", "EXIT", "NODE"]
        header += ["POD" if any(task["pod"] for task in job["tasks"]) else "GPUS", "REASON"]
        print_table(header, list(map(_task_row, job["tasks"])))
    click.echo()
    events = [(local_time(e["at"]), e["kind"], e["message"]) for e in job["events"][-_MAX_EVENTS:]]
    print_table(["TIME", "EVENT", "MESSAGE"], events)
    if hidden := len(job["events"]) - len(events):
        click.echo(f"({hidden} earlier events are in --json)")
    if job["failure"]:
        print_last_lines(job["failure"])


def _task_row(task: TaskInfo) -> list[object]:
    place = task["pod"] or ",".join(map(str, task["gpus"])) or None
    return [
        task["name"],
        task["attempt"],
        task["state"],
        task["exit_code"],
        task["node"],
        place,
        task["reason"],
    ]


def _site_row(site: JobSite) -> list[object]:
    name = f"{site['name']} (here)" if site["is_here"] else site["name"]
    tasks = ", ".join(f"{count} {state}" for state, count in Counter(site["tasks"].values()).items())
    sizes = site["bytes_sent"], site["bytes_received"]
    traffic = [None if site["is_here"] else format_bytes(size) for size in sizes]
    return [name, site["state"], tasks or None, *traffic, ", ".join(site["shares"]) or None, site["reason"]]


def _print_children(group: JobInfo) -> None:
    children = group["jobs"][-_MAX_CHILDREN:] if group["kind"] == "service" else group["jobs"][:_MAX_CHILDREN]
    click.echo()
    if group["kind"] != "sweep":
        rows = [
            (c["name"], c["id"], c["state"], c["duration"] and format_duration(c["duration"]), c["reason"])
            for c in children
        ]
        print_table(["JOB", "ID", "STATE", "DURATION", "REASON"], rows)
    else:
        names = [
            name
            for name in children[0]["params"]
            if any(c["params"][name] != group["params"].get(name) for c in children)
        ]
        scores = iter(distinct_texts([c["score"] for c in children if c["score"] is not None], 6))
        ranked = [
            [
                rank if child["score"] is not None and child["state"] == "succeeded" else None,
                *(child["name"], child["id"], child["state"]),
                next(scores) if child["score"] is not None else "diverged" if child["diverged"] else None,
                *(_short(child["params"][name]) for name in names),
                "" if child["state"] == "succeeded" else child["reason"],
            ]
            for rank, child in enumerate(children, 1)
        ]
        print_table(["RANK", "TRIAL", "ID", "STATE", "SCORE", *names, "REASON"], ranked)
    if len(group["jobs"]) > len(children):
        click.echo(f"(more are in --json, and in `rota ls --within {group['id']}`)")


def _short(value: object) -> str | None:
    return f"{value:.6g}" if isinstance(value, float) else None if value is None else as_text(value)


def _review(approval: Approval) -> str:
    by = f" by {approval['reviewer']}" if approval["reviewer"] else ""
    note = f": {approval['note']}" if approval["note"] else ""
    return f"{approval['verdict']}{by}{note} (digest {approval['digest'][:16]})"


def _pairs(values: Mapping[str, object]) -> str:
    return "  ".join(f"{name}={as_text(value)}" for name, value in values.items())
