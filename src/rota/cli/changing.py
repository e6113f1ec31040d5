"""Commands that change a job: cancel, pause, resume, extend, priority, rm and restore."""

from collections.abc import Callable, Iterable
from functools import partial
from math import inf
from typing import get_args

import click

from rota.cli import options
from rota.cli.display import say
from rota.client.client import Client
from rota.client.job import Job
from rota.errors import InvalidInput, NotFound
from rota.text import format_bytes, quote
from rota.wire import FINAL_STATES, Shared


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
@options.many_jobs
def proceed(references: tuple[str, ...]) -> None:
    """Let federated jobs start without the sites that are still reviewing them.

    \b
    Example:
      rota proceed k3f
    """
    change_each(references, Job.proceed)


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
@click.option("--purge", is_flag=True, help="Delete them for good now, also if they are removed already.")
def rm(references: tuple[str, ...], force: bool, purge: bool) -> None:
    """Hide jobs now, and delete their logs and files after the retention period.

    \b
    Examples:
      rota rm k3f m7q
      rota rm --purge k3f
    """
    client = Client()

    def remove(reference: str) -> None:
        for job in _meant_by(client, reference):
            job.remove(force=force)
            say(f"job {job.id} removed; undo with `rota restore {job.id}`")

    def delete(reference: str) -> None:
        try:
            jobs = _meant_by(client, reference)
        except NotFound:
            if not (jobs := _removed(client, reference.strip())):
                raise
        for job in jobs:
            if force and job._summary["state"] not in FINAL_STATES:
                say(f"waiting for job {job.id} to stop")
            say(f"job {job.id} purged; freed {format_bytes(job.purge(force=force))}")

    options.for_each(references, delete if purge else remove)


def _removed(client: Client, reference: str) -> list[Job]:
    """Finds the removed job with this name, or else the one whose id starts so."""
    if not reference:
        return []
    listed = options.paged(
        partial(client._transport.call, "GET", "/jobs", removed=True, search=reference), "jobs", inf
    )
    found = [each for each in listed if reference in (each["id"], each["name"])]
    found = found or [each for each in listed if each["id"].startswith(reference)]
    if len(found) > 1:
        ids = ", ".join(each["id"] for each in found[:5])
        raise InvalidInput(f"{quote(reference)} is ambiguous; use one of these removed jobs' ids: {ids}")
    return [Job(client._transport, each) for each in found]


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
