"""`rota reviews`, `approve` and `reject`."""

import click

from rota.cli import options
from rota.cli.changing import change_each
from rota.cli.display import ago, print_json, print_table, say
from rota.client.client import Client
from rota.client.job import Job
from rota.errors import InvalidInput

_note = click.option("--note", "-m", help="For the job's owner.")


@click.command()
@options.as_json
def reviews(as_json: bool) -> None:
    """List the jobs that wait for your review, oldest first.

    \b
    Example:
      rota reviews
      rota show k3f --rendered && rota download k3f code --code
    """
    client = Client()
    page = client.reviews(limit=1000)
    jobs = page["jobs"]
    while page["next"]:
        page = client.reviews(limit=1000, cursor=page["next"])
        jobs += page["jobs"]
    jobs.reverse()
    if as_json:
        print_json(jobs)
    elif jobs:
        rows = [
            (
                j["id"],
                j["name"][:40],
                j["owner"],
                j["queue"],
                ago(j["submitted_at"]),
                j["reason"].partition(": ")[2],
            )
            for j in jobs
        ]
        print_table(["ID", "NAME", "OWNER", "QUEUE", "SUBMITTED", "WHY"], rows)
    else:
        say("no job waits for your review")


@click.command()
@options.many_jobs
@_note
@click.option("--digest", help="Only if its digest, as `rota show` prints it, starts so.")
def approve(references: tuple[str, ...], note: str | None, digest: str | None) -> None:
    """Let other people's jobs run, with exactly their spec, code and images.

    \b
    Example:
      rota approve k3f --note 'fine until Friday'
    """

    def approve_one(job: Job) -> None:
        # Its owner chooses a job's name, and could give another job the one that the reviewer has just typed.
        if not job.id.startswith(tuple(filter(None, map(str.strip, references)))):
            raise InvalidInput(
                f"{job.name} is the name of job {job.id}; approve by id, as `rota reviews` lists it"
            )
        job.approve(note, digest=digest)

    change_each(references, approve_one)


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
