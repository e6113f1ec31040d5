import sys
from collections.abc import Callable, Iterable
from functools import partial
from math import inf
from operator import methodcaller
from typing import Any, cast, get_args

import click

from rota.cli import options
from rota.cli.commands.ls import filter_options
from rota.cli.output.tables import say
from rota.client.bulk import Filters, Selection
from rota.client.client import Client
from rota.client.job import Job
from rota.client.service import Service
from rota.errors import InvalidInput, NotFound
from rota.text import format_bytes, plural, quote
from rota.wire import FINAL_STATES, BulkAction, Shared

_DONE = {"cancel": "cancelled", "pause": "paused", "resume": "resumed", "remove": "removed"}
_MAX_REFUSALS_SHOWN = 20
_read_kinds = options.words_from([*get_args(Shared), "nothing"], "kind")
_yes = click.option("--yes", "-y", is_flag=True, help="With filters, do not ask first.")
_by_ids_or_filters = options.combined(options.any_jobs, filter_options, _yes)


def change_each(references: Iterable[str], action: Callable[[Job], None]) -> None:
    client = Client()

    def change_one(reference: str) -> None:
        action(job := client.job(reference))
        state, reason = job._summary["state"], job._summary["reason"]
        if isinstance(job, Service):
            say(f"service {job.name}: {job.details()['state']}")
        else:
            # The reason tells an abandoned update from a service that stops.
            say(f"job {job.id}: {state}" + (f" ({reason})" if job._summary["kind"] == "service" else ""))

    options.for_each(references, change_one)


def _uses_filters(references: tuple[str, ...], wanted: dict[str, Any]) -> bool:
    has_filters = any(value not in (None, False, (), []) for value in wanted.values())
    if has_filters and references:
        raise click.UsageError("give either ids or filters, not both")
    if not (has_filters or references):
        raise click.UsageError("give the ids of jobs, or the filters of `rota ls`, such as --state queued")
    return has_filters


def _confirmed(client: Client, action: BulkAction, wanted: dict[str, Any], verb: str, yes: bool) -> Selection:
    """Returns the jobs that pass the filters, once the user has agreed. It exits if there are none."""
    selection = Selection(client._transport, action, cast(Filters, wanted))
    jobs = plural(len(selection.ids), "job")
    if not selection.ids:
        is_own = wanted["owner"] is None and not client._transport.is_personal
        say(f"no job to {verb} matches" + ("; for other users' jobs, give --owner" if is_own else ""))
        sys.exit(0)
    if not yes and not sys.stdin.isatty():
        raise InvalidInput(f"this would {verb} {jobs}, and there is no terminal to ask at; add --yes")
    if not yes and not click.confirm(f"{verb.capitalize()} {jobs}?", err=True):
        say("nothing was changed")
        sys.exit(1)
    return selection


def _change(action: BulkAction, references: tuple[str, ...], wanted: dict[str, Any], yes: bool) -> None:
    if _uses_filters(references, wanted):
        _change_matching(action, wanted, yes)
    else:
        change_each(references, methodcaller(action))


def _change_matching(action: BulkAction, wanted: dict[str, Any], yes: bool, *, force: bool = False) -> None:
    result = _confirmed(Client(), action, wanted, action, yes).apply(force=force)
    refused = result["refused"]
    for refusal in refused[:_MAX_REFUSALS_SHOWN]:
        names_job = refusal["id"] in refusal["message"]
        message = refusal["message"] if names_job else f"job {refusal['id']}: {refusal['message']}"
        say(message, label="error", colour="red")
    others = [
        (len(result["unchanged"]), "needed no change"),
        (len(result["unmatched"]), "no longer matched"),
        (len(refused), f"could not be {_DONE[action]}"),
    ]
    notes = [f"{count:,} {what}" for count, what in others if count]
    say("; ".join([f"{_DONE[action]} {plural(len(result['changed']), 'job')}", *notes]))
    if refused:
        sys.exit(2)


@click.command()
@_by_ids_or_filters
def cancel(references: tuple[str, ...], yes: bool, **wanted: Any) -> None:
    """Stop jobs for good. Their logs and outputs are kept. For another site's job, this site withdraws.

    Filters choose your own jobs, unless --owner names another user or is '*'.

    \b
    Examples:
      rota cancel digits k3f
      rota cancel --state queued --name 'digits*'
    """
    _change("cancel", references, wanted, yes)


@click.command()
@options.one_job
@click.argument("kinds", metavar="KIND...", nargs=-1, required=True, callback=_read_kinds)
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
@_by_ids_or_filters
def pause(references: tuple[str, ...], yes: bool, **wanted: Any) -> None:
    """Stop jobs and free their resources, keeping their checkpoints.

    Filters choose your own jobs, unless --owner names another user or is '*'.

    \b
    Examples:
      rota pause digits
      rota pause --label team=vision
    """
    _change("pause", references, wanted, yes)


@click.command()
@_by_ids_or_filters
def resume(references: tuple[str, ...], yes: bool, **wanted: Any) -> None:
    """Queue paused jobs again. They find ROTA_CHECKPOINT_DIR as they left it.

    Filters choose your own jobs, unless --owner names another user or is '*'.

    \b
    Examples:
      rota resume digits
      rota resume --queue lab --yes
    """
    _change("resume", references, wanted, yes)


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
@_by_ids_or_filters
@click.option("--force", "-f", is_flag=True, help="Cancel a job that has not ended.")
@click.option("--purge", is_flag=True, help="Delete them for good now, also if they are removed already.")
def rm(references: tuple[str, ...], force: bool, purge: bool, yes: bool, **wanted: Any) -> None:
    """Hide jobs now, and delete their logs and files after the retention period.

    Filters choose your own jobs, unless --owner names another user or is '*'.

    \b
    Examples:
      rota rm k3f m7q
      rota rm --state failed,cancelled
      rota rm --purge k3f
    """
    uses_filters, client = _uses_filters(references, wanted), Client()

    def remove(reference: str) -> None:
        job = client.job(reference)
        job.remove(force=force)
        say(f"job {job.id} removed; undo with `rota restore {job.id}`")

    def delete(reference: str) -> None:
        try:
            jobs = [client.job(reference)]
        except NotFound:
            if not (jobs := _removed(client, reference.strip())):
                raise
        for job in jobs:
            if force and job._summary["state"] not in FINAL_STATES:
                say(f"waiting for job {job.id} to stop")
            say(f"job {job.id} purged; freed {format_bytes(job.purge(force=force))}")

    if not uses_filters:
        options.for_each(references, delete if purge else remove)
    elif purge:
        options.for_each(_confirmed(client, "remove", wanted, "permanently delete", yes).ids, delete)
    else:
        _change_matching("remove", wanted, yes, force=force)


def _removed(client: Client, reference: str) -> list[Job]:
    """Finds the removed job with this name, or else the one whose id starts so."""
    if not reference:
        return []
    fetch = partial(client._transport.call, "GET", "/jobs", removed=True, search=reference)
    listed = options.paged(fetch, "jobs", inf)["jobs"]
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
