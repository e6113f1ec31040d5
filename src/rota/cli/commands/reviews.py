import click

from rota import wire
from rota.cli import options
from rota.cli.commands.actions import change_each
from rota.cli.output.lines import print_diff, print_lines
from rota.cli.output.projects import bounds_in_words, reach_in_words
from rota.cli.output.tables import ago, inert, print_facts, print_json, print_listing, print_table, say, warn
from rota.client.client import Client
from rota.client.job import job_path
from rota.spec.yaml.scalars import as_text
from rota.text import format_bytes, plural

_PARTS = {
    "input": "input",
    "stdin": "piped input",
    "resumed": "resumed working folder",
    "checkpoints": "resumed checkpoints",
    "model": "model",
    "earlier_job": "an earlier job's outputs",
    "variable": "variable",
}
_note = click.option("--note", "-m", help="A note for the job's owner, who may be at another site.")


@click.command()
@options.as_json
def reviews(as_json: bool) -> None:
    """List the jobs that wait for your review, oldest first.

    \b
    Example:
      rota reviews
      rota review k3f
    """
    jobs = options.paged(Client().reviews, "jobs", float("inf"))["jobs"][::-1]
    header = ["ID", "NAME", "OWNER", "QUEUE", "SUBMITTED", "WHY"]
    print_listing(jobs, header, _row, as_json, if_empty="no job waits for your review")


def _row(j: wire.JobSummary) -> list[object]:
    return [j["id"], j["name"][:40], j["owner"], j["queue"], ago(j["submitted_at"]), j["reason"]]


@click.command()
@options.one_job
@options.as_json
def review(reference: str, as_json: bool) -> None:
    """Show everything that approving a job would allow, and what has changed since the last approval.

    \b
    Examples:
      rota review k3f | less
      rota download k3f code --code
      rota download k3f given --inputs
    """
    details = Client().job(reference).review()
    if as_json:
        print_json(details)
        return
    job, approval, files = details["job"], details["approval"], details["files"]
    click.echo(f"{click.style(inert(job['name']), bold=True)} ({job['id']}): {approval['verdict']}")
    size = f"{plural(len(files), 'file')}, {format_bytes(sum(file['size'] for file in files))}"
    print_facts({"Why": approval["why"], "Digest": approval["digest"], "Code": size if files else None})
    print_lines("Spec", details["covered"].rstrip().split("\n"))
    if details["given"]:
        click.secho("\nWhat it starts with, beside its code", bold=True)
        given = details["given"]
        listed = [(_PARTS[each["part"]], each["path"], _amount(each), each["job"]) for each in given]
        print_table(["WHAT", "PATH", "FILES", "FROM JOB"], listed, indent="  ")
    if reach := details["reach"]:
        print_lines("What it reaches", reach_in_words(reach))
    if free := details["free"]:
        click.secho("\nWhat a standing approval leaves to the other site", bold=True)
        rows = [
            (name, bounds_in_words(each["bounds"]), as_text(each["value"])) for name, each in free.items()
        ]
        print_table(["REFERENCE", "BOUNDS", "NOW"], rows, indent="  ")
    if details["since"]:
        amount = "Changes" if details["changes"] else "Nothing has changed"
        click.secho(f"\n{amount} since job {details['since']} was approved", bold=True)
    for change in details["changes"]:
        part, kind = change["part"], "not compared" if change["kind"] == "unknown" else change["kind"]
        title = "The spec" if part == "spec" else f"{change['path']} ({kind})"
        title = f"{_PARTS[part].capitalize()}: {title}" if part in _PARTS else title
        print_diff(title, change["lines"])
    warn(*details["warnings"])


def _amount(given: wire.GivenFiles) -> str:
    if given["count"] is None:
        return "too many to list"
    return f"{given['count']:,}, {format_bytes(given['size'] or 0)}"


@click.command()
@options.many_jobs
@_note
@click.option(
    "--standing", is_flag=True, help="For another site's job, also approve later runs with the same digest."
)
@click.option("--digest", help="Approve only if the job's digest (see `rota show`) starts with this.")
def approve(references: tuple[str, ...], note: str | None, standing: bool, digest: str | None) -> None:
    """Let other people's jobs run. An approval covers only their exact spec, code, inputs and images.

    \b
    Example:
      rota approve k3f --note 'fine until Friday'
    """
    transport, request = Client()._transport, {"note": note, "digest": digest, "standing": standing}

    def approve_one(reference: str) -> None:
        # The reference is sent unresolved, so that the server can refuse a name.
        job = transport.call("POST", f"{job_path(reference.strip())}/approve", request)
        say(f"job {job['id']}: {job['state']}")

    options.for_each(references, approve_one)


@click.command()
@options.many_jobs
@_note
def reject(references: tuple[str, ...], note: str | None) -> None:
    """Refuse other people's jobs. They fail, with the note as the reason.

    \b
    Example:
      rota reject k3f --note 'try it on one GPU first'
    """
    change_each(references, lambda job: job.reject(note))
