"""Commands that change a job: cancel, pause, resume, extend, priority, rm and restore."""

from collections.abc import Callable, Iterable
from typing import get_args

import click

from rota.cli import options
from rota.cli.display import say
from rota.client.client import Client
from rota.client.job import Job
from rota.wire import Shared


def _meant_by(client: Client, reference: str) -> list[Job]:
    """During an update, a service's name covers both versions, or one of them would go on."""
    job = client.job(reference)
    if (job._summary["kind"], job.name) != ("service", reference.strip()):
        return [job]
    # If the user's own has ended, the name may be another user's by now.
    same = job.name, job._summary["owner"]
    versions = (each["id"] for each in client.services() if (each["name"], each["owner"]) == same)
    return [job, *(client.job(id) for id in versions if id != job.id)]


def change_each(
    references: Iterable[str], action: Callable[[Job], None], *, every_version: bool = True
) -> None:
    client = Client()

    def change_one(reference: str) -> None:
        for job in _meant_by(client, reference) if every_version else [client.job(reference)]:
            action(job)
            say(f"job {job.id}: {job._summary['state']}")

    options.for_each(references, change_one)


@click.command()
@options.many_jobs
def cancel(references: tuple[str, ...]) -> None:
    """Stop jobs for good. Their logs and outputs are kept. For another site's job, this site withdraws.

    \b
    Example:
      rota cancel digits k3f
    """
    change_each(references, Job.cancel)


@click.command()
@options.one_job
@click.argument(
    "kinds",
    metavar="KIND...",
    nargs=-1,
    required=True,
    callback=options.words_from([*get_args(Shared), "nothing"], "kind"),
)
def share(reference: str, kinds: list[str]) -> None:
    """Let a federated job's other sites read its messages, logs, metrics or outputs here, or nothing.

    \b
    Examples:
      rota share k3f logs metrics
      rota share k3f nothing
    """
    job, chosen = Client().job(reference), [kind for kind in get_args(Shared) if kind in kinds]
    job.share(*chosen)
    say(f"with the other sites of job {job.id}, this one shares {', '.join(chosen) or 'nothing'}")


@click.command()
@options.many_jobs
def pause(references: tuple[str, ...]) -> None:
    """Stop jobs and free their resources, keeping their checkpoints.

    \b
    Example:
      rota pause digits
    """
    change_each(references, Job.pause)


@click.command()
@options.many_jobs
def resume(references: tuple[str, ...]) -> None:
    """Queue paused jobs again. They find ROTA_CHECKPOINT_DIR as they left it.

    \b
    Example:
      rota resume digits
    """
    change_each(references, Job.resume)


@click.command()
@options.one_job
@click.argument("timeout")
def extend(reference: str, timeout: str) -> None:
    """Give a job a longer timeout, in total.

    \b
    Example:
      rota extend digits 6h
    """
    job = Client().job(reference)
    job.extend(timeout)
    say(f"job {job.id} may now run for {timeout}")


@click.command(context_settings={"ignore_unknown_options": True})
@options.one_job
@click.argument("value", type=int)
def priority(reference: str, value: int) -> None:
    """Change a job's priority. Larger runs first, within its queue.

    \b
    Example:
      rota priority digits 10
    """
    job = Client().job(reference)
    job.set_priority(value)
    say(f"job {job.id} has the priority {value}")


@click.command()
@options.many_jobs
@click.option("--force", "-f", is_flag=True, help="Cancel a job that has not ended.")
def rm(references: tuple[str, ...], force: bool) -> None:
    """Hide jobs now, and delete their logs and files after the retention period.

    \b
    Example:
      rota rm k3f m7q
    """
    client = Client()

    def remove(reference: str) -> None:
        for job in _meant_by(client, reference):
            job.remove(force=force)
            say(f"job {job.id} removed; undo with `rota restore {job.id}`")

    options.for_each(references, remove)


@click.command()
@options.many_jobs
def restore(references: tuple[str, ...]) -> None:
    """Bring back removed jobs that are not yet purged.

    \b
    Example:
      rota ls --removed
      rota restore k3f
    """
    client = Client()
    options.for_each(references, lambda reference: say(f"job {client.restore(reference).id} restored"))
