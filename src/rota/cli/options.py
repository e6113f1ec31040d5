"""Arguments and options that several commands share."""

import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem

from rota.cli.display import inert, say
from rota.client.client import Client
from rota.client.job import Job
from rota.client.submission import variation
from rota.errors import Conflict, Forbidden, InvalidInput, NotFound, RotaError
from rota.text import quote, suggest

Command = TypeVar("Command", bound=Callable[..., Any])

_OVERRIDES = {
    "name": "A name to find the job by.",
    "queue": "The queue to wait in.",
    "project": "The project that it belongs to.",
    "priority": "Larger runs first.",
    "cpu": "CPUs for each task.",
    "memory": "Memory for each task, such as 4Gi.",
    "gpu": "GPUs for each task, or a fraction of one.",
    "replicas": "How many tasks.",
    "retries": "Restarts after a failure.",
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
many_jobs = click.argument(
    "references", metavar="ID...", nargs=-1, required=True, shell_complete=_complete_jobs
)
one_task = click.option("--task", metavar="ROLE-INDEX", help="By default, the first that runs.")
at_site = click.option("--site", help="Of a federated job: that other site's, if it shares them.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
idempotency_key = click.option(
    "--idempotency-key", "key", metavar="KEY", help="A second submission with this key returns the first job."
)


limit = click.option(
    "--limit", "-n", type=click.IntRange(1), metavar="N", default=50, show_default=True, help="At most."
)


def job_at(reference: str, site: str | None) -> Job:
    job = Client().job(reference)
    return job.at(site) if site else job


def paged(fetch: Callable[..., Any], key: str, most: float) -> list[Any]:
    found: list[Any] = []
    cursor = None
    while True:
        page = fetch(limit=int(min(most - len(found), 1000)), cursor=cursor)
        found += page[key]
        if (cursor := page["next"]) is None or len(found) >= most:
            return found


def user_name(typed: str) -> str:
    return typed.strip().lower()


def member_name(typed: str) -> str:
    return typed.strip() if ":" in typed else user_name(typed)


def moment(flag: str, text: str) -> Callable[[Command], Command]:
    return click.option(
        flag, metavar="TIME", callback=_moment, help=f"A date, or a time ago such as 7d. {text}"
    )


def _moment(_context: click.Context, _parameter: click.Parameter, typed: str | None) -> datetime | None:
    from rota.spec.units import parse_duration

    if typed is None:
        return None
    text = typed.strip().removesuffix(" ago")
    try:
        if text[-1:].isalpha() and "-" not in text:
            return datetime.now().astimezone() - timedelta(seconds=parse_duration(text))
        return datetime.fromisoformat(text.upper().replace("/", "-")).astimezone()
    except (ValueError, OverflowError):
        expected = (
            "a date with the year first, such as 2026-11-30 or '2026-11-30 14:00', or a time ago such as 7d"
        )
        raise click.BadParameter(f"expected {expected}, not {quote(typed)}") from None


def words_from(
    known: Sequence[str], noun: str
) -> Callable[[click.Context, click.Parameter, tuple[str, ...]], list[str]]:
    """For an option that is repeated, or has commas."""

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


def varying(command: Command) -> Command:
    """Adds the options that change a job. Hand them to `variation_from`."""
    for option in reversed(_FILES_AND_SECRETS):
        command = option(command)
    command = click.option(
        "--wait-for-reviews/--no-wait-for-reviews",
        default=None,
        help="Whether a federated job waits for the sites that it can do without.",
    )(command)
    for name, text in reversed(_OVERRIDES.items()):
        command = click.option(f"--{name}", metavar="VALUE", help=text)(command)
    for flags, text in [
        (("--label", "-l", "labels"), "Add a label."),
        (("--env", "-e", "env"), "Set a variable."),
        (("--param", "-p", "params"), "Set a param."),
    ]:
        command = click.option(*flags, metavar="NAME=VALUE", multiple=True, callback=pairs, help=text)(
            command
        )
    return command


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
    """The usual message would repeat the value."""
    for name, has_value, _ in (each.partition("=") for each in given):
        if has_value:
            raise click.BadParameter(f"takes only a name; store its value with `rota secret set {name}`")
    return given


_FILES_AND_SECRETS = [
    click.option(
        "--input",
        "inputs",
        metavar="NAME=SOURCE",
        multiple=True,
        callback=_inputs,
        help="Put a folder, a file or the outputs of job:NAME at this path in the working folder.",
    ),
    click.option(
        "--output",
        "outputs",
        metavar="PATTERN",
        multiple=True,
        help="Keep only these files of the working folder.",
    ),
    click.option(
        "--env-file",
        type=click.Path(readable=False),
        multiple=True,
        callback=_at_most_one,
        help="Give the variables in this file as secrets of the job.",
    ),
    click.option(
        "--secret",
        metavar="NAME",
        multiple=True,
        callback=_only_names,
        help="Give a stored secret as a variable.",
    ),
]


def variation_from(options: dict[str, Any], key: str | None = None) -> dict[str, Any]:
    overrides = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in options.items()
        if name != "params" and value not in (None, {}, ())
    }
    return variation(overrides=overrides, idempotency_key=key, param_texts=options["params"])


def for_each(references: Iterable[str], action: Callable[[str], None]) -> None:
    """One bad id does not keep the others from their turn."""
    failed = False
    for reference in references:
        try:
            action(reference)
        except (InvalidInput, NotFound, Conflict, Forbidden) as error:
            say(str(error), label="error", colour="red")
            failed = True
    if failed:
        sys.exit(2)
