import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import reduce
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem

from rota.cli.output.tables import inert, say
from rota.client.client import Client
from rota.client.draft import variation
from rota.client.job import Job
from rota.client.moments import moment_of
from rota.errors import Conflict, Forbidden, InvalidInput, NotFound, RotaError
from rota.text import quote, suggest

Command = TypeVar("Command", bound=Callable[..., Any])

_OVERRIDES = {
    "name": "A name to find the job by.",
    "queue": "The queue to wait in.",
    "project": "The project that the job belongs to.",
    "priority": "Jobs with a higher priority run first.",
    "cpu": "CPUs for each task.",
    "memory": "Memory for each task, such as 4Gi.",
    "gpu": "GPUs for each task, or a fraction of one.",
    "replicas": "How many tasks to run.",
    "retries": "How many times to retry after a failure.",
    "timeout": "The longest that an attempt may run, such as 2h.",
    "image": "The container image, on Kubernetes.",
}


def _complete_jobs(_context: click.Context, _parameter: click.Parameter, start: str) -> list[CompletionItem]:
    client = Client()
    # Pressing Tab must never start a server.
    if client._transport.is_personal and not client._transport.home.address():
        return []
    try:
        jobs = client.jobs(limit=200)["jobs"]
    except RotaError:
        return []
    return [
        CompletionItem(job["id"], help=inert(f"{job['name']} ({job['state']})"))
        for job in jobs
        if job["id"].startswith(start)
    ]


one_job = click.argument("reference", metavar="ID", shell_complete=_complete_jobs)
one_job_or_latest = click.argument("reference", metavar="[ID]", required=False, shell_complete=_complete_jobs)
many_jobs = click.argument(
    "references", metavar="ID...", nargs=-1, required=True, shell_complete=_complete_jobs
)
any_jobs = click.argument("references", metavar="[ID...]", nargs=-1, shell_complete=_complete_jobs)
one_task = click.option(
    "--task", metavar="ROLE-INDEX", help="The task, such as worker-1. By default, the first running one."
)
at_site = click.option("--site", help="Read from this other site of a federated job, if it allows that.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
idempotency_key = click.option(
    "--idempotency-key", "key", metavar="KEY", help="A second submission with this key returns the first job."
)


def combined(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Returns one decorator that adds all these options and arguments, in this order."""
    return lambda command: reduce(lambda inner, decorate: decorate(inner), reversed(decorators), command)


def limit(default: int, noun: str, most: int | None = None) -> Callable[[Command], Command]:
    kind, text = click.IntRange(1, most), f"Most {noun} to list."
    return click.option(
        "--limit", "-n", type=kind, metavar="N", default=default, show_default=True, help=text
    )


def listing_group(list_all: Callable[[bool], None]) -> click.Group:
    """Makes a group of commands that, when given none of them, calls `list_all` with the value of --json."""

    def run(as_json: bool) -> None:
        if click.get_current_context().invoked_subcommand is None:
            list_all(as_json)

    return click.group(list_all.__name__, help=list_all.__doc__, invoke_without_command=True)(as_json(run))


def job_at(reference: str | None, site: str | None = None) -> Job:
    """With no reference, it takes the user's latest job, and says which that is."""
    if reference is None:
        job = Client().latest()
        say(f"your latest job is {job.name} ({job.id})")
    else:
        job = Client().job(reference)
    return job.at(site) if site else job


def paged(fetch: Callable[..., Any], key: str, limit: float) -> Any:
    """Fetches up to `limit` items. Returns the last page, with the items of every page under `key`."""
    found: list[Any] = []
    cursor = None
    while True:
        page = fetch(limit=int(min(limit - len(found), 1000)), cursor=cursor)
        found += page[key]
        if (cursor := page["next"]) is None or len(found) >= limit:
            return page | {key: found}


def user_name(typed: str) -> str:
    return typed.strip().lower()


def member_name(typed: str) -> str:
    return typed.strip() if ":" in typed else user_name(typed)


def moment(flag: str, text: str) -> Callable[[Command], Command]:
    text = f"{text} A date, a day such as tuesday, or a time ago such as 7d."
    return click.option(flag, metavar="TIME", callback=_moment, help=text)


def _moment(_context: click.Context, _parameter: click.Parameter, typed: str | None) -> datetime | None:
    try:
        return None if typed is None else moment_of(typed)
    except InvalidInput as error:
        raise click.BadParameter(str(error)) from None


def words_from(
    known: Sequence[str], noun: str
) -> Callable[[click.Context, click.Parameter, tuple[str, ...]], list[str]]:
    """Returns a callback that accepts `known` words, repeated or separated by commas."""

    def parse(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> list[str]:
        words = [word.strip().lower() for each in given for word in each.split(",")]
        for word in words:
            if word not in known:
                raise click.BadParameter(f"{quote(word)} is not a {noun}; {suggest(word, known, f'{noun}s')}")
        return words

    return parse


def pairs(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    for pair in given:
        if "=" not in pair:
            raise click.BadParameter(f"expected NAME=VALUE, not {pair!r}")
    return dict(pair.split("=", 1) for pair in given)


def _inputs(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    sources: dict[str, str] = {}
    for pair in given:
        name, has_source, source = pair.partition("=")
        if not has_source:
            raise click.BadParameter(f"expected NAME=SOURCE, such as data=../cifar, not {pair!r}")
        if sources.setdefault(name, source) != source:
            raise click.BadParameter(f"names the path {quote(name)} twice; keep one of them")
    return sources


def _at_most_one(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> str | None:
    if len(given) > 1:
        raise click.BadParameter("a job has one env file; join them, as in `--env-file <(cat a.env b.env)`")
    return next(iter(given), None)


def _only_names(
    _context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]
) -> tuple[str, ...]:
    """Refuses NAME=VALUE here, because the usual error message would print the secret value."""
    for name, has_value, _ in (each.partition("=") for each in given):
        if has_value:
            raise click.BadParameter(f"takes only a name; store its value with `rota secret set {name}`")
    return given


def _assignments(*flags: str, help: str) -> Callable[[Command], Command]:
    return click.option(*flags, metavar="NAME=VALUE", multiple=True, callback=pairs, help=help)


varying = combined(
    _assignments("--param", "-p", "params", help="Set one of the job file's params."),
    _assignments("--env", "-e", "env", help="Set an environment variable."),
    _assignments("--label", "-l", "labels", help="Add a label."),
    *(click.option(f"--{name}", metavar="VALUE", help=text) for name, text in _OVERRIDES.items()),
    click.option(
        "--wait-for-reviews/--no-wait-for-reviews",
        default=None,
        help="Make a federated job wait for every site's review, even those it could start without.",
    ),
    click.option(
        "--input",
        "inputs",
        metavar="NAME=SOURCE",
        multiple=True,
        callback=_inputs,
        help="Put SOURCE (a folder, a file, or job:ID for a job's outputs) at NAME in the working folder.",
    ),
    click.option(
        "--output",
        "outputs",
        metavar="PATTERN",
        multiple=True,
        help="Keep only the matching files of the working folder as outputs.",
    ),
    click.option(
        "--env-file",
        type=click.Path(readable=False),
        multiple=True,
        callback=_at_most_one,
        help="Set environment variables from this file, and treat them as secrets.",
    ),
    click.option(
        "--secret",
        metavar="NAME",
        multiple=True,
        callback=_only_names,
        help="Set an environment variable from the stored secret of that name.",
    ),
)
"""These options change a job. Pass their values to `variation_from`."""


def variation_from(options: dict[str, Any], key: str | None = None) -> dict[str, Any]:
    overrides = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in options.items()
        if name != "params" and value not in (None, {}, ())
    }
    return variation(overrides=overrides, idempotency_key=key, param_texts=options["params"])


def for_each(references: Iterable[str], action: Callable[[str], None]) -> None:
    """Calls `action` on each reference, even after one fails, and exits 2 if any failed."""
    failed = False
    for reference in references:
        try:
            action(reference)
        except (InvalidInput, NotFound, Conflict, Forbidden) as error:
            say(str(error), label="error", colour="red")
            failed = True
    if failed:
        sys.exit(2)
