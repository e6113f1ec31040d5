import os
from collections.abc import Callable
from typing import Any, get_args

import click

from rota import wire
from rota.cli import options
from rota.cli.output.projects import print_project
from rota.cli.output.tables import print_json, print_listing, say
from rota.client.client import Client
from rota.client.transport import path_of
from rota.spec.yaml.scalars import parse_typed_text

_name = click.argument("name", metavar="PROJECT")


def _call(method: str, *path: str, body: object = None) -> Any:
    return Client()._transport.call(method, path_of("projects", *path), body)


def _names(flag: str, key: str, text: str) -> Callable[[options.Command], options.Command]:
    def split(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> list[str]:
        return [options.user_name(word) for each in given for word in each.split(",") if word.strip()]

    return click.option(flag, key, multiple=True, metavar="NAMES", callback=split, help=text)


def _paths(flag: str, key: str, text: str) -> Callable[[options.Command], options.Command]:
    def whole(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> list[str]:
        if "" in given:
            raise click.BadParameter("a path cannot be empty")
        return [os.path.abspath(os.path.expanduser(path)) for path in given]

    return click.option(flag, key, multiple=True, metavar="PATH", callback=whole, help=text)


_settings = options.combined(
    click.option("--queue", help="The queue for the project's jobs here. Its reviewers judge them."),
    _names("--member", "add_members", "Users here who may submit to it and withdraw its jobs."),
    click.option("--unix-user", help="The user that other sites' tasks run as, on the local backend."),
    click.option(
        "--share",
        "shares",
        multiple=True,
        metavar="KINDS",
        callback=options.words_from([*get_args(wire.Shared), "nothing"], "kind"),
        help="What other sites may read of each new job: messages, logs, metrics, outputs, or nothing.",
    ),
    _paths("--read", "add_read", "Let other sites' jobs read this, besides the paths in variables."),
    _paths("--write", "add_write", "Let other sites' jobs read and write this."),
    click.option("--network/--no-network", default=None, help="Let other sites' jobs use the network."),
    click.option(
        "--unconfined/--confined", default=None, help="Run other sites' jobs with no confinement at all."
    ),
)


def _body(settings: dict[str, Any]) -> dict[str, Any]:
    body = {key: value for key, value in settings.items() if value not in (None, [])}
    if "shares" in body:
        body["shares"] = [kind for kind in body["shares"] if kind != "nothing"]
    return body


@click.group()
def project() -> None:
    """Agree with other sites to run jobs together, and bind this site's data to them.

    \b
    Examples:
      rota project create study --site south,east
      rota project join study --queue research
      rota project set study data=/srv/scans
    """


@project.command()
@_name
@_names("--site", "add_sites", "Peers to invite.")
@click.option("--description", help="What the project is for.")
@_settings
def create(name: str, **settings: Any) -> None:
    """Make a project that this site hosts.

    \b
    Example:
      rota project create study --site south,east --queue research --member ada
    """
    print_project(_call("POST", name, body=_body(settings)))


@project.command()
@_name
@_settings
def join(name: str, **settings: Any) -> None:
    """Accept a peer's invitation to a project. Each of its jobs still needs a review here.

    \b
    Example:
      rota project join study --queue research
    """
    print_project(_call("POST", name, "join", body=_body(settings)))


@project.command()
@_name
@_names("--site", "add_sites", "Peers to invite.")
@_names("--remove-site", "remove_sites", "Sites to take out.")
@click.option("--description", help="What the project is for.")
@_settings
@_names("--remove-member", "remove_members", "Users to take out.")
@_paths("--remove-path", "remove_paths", "Take back a grant of --read or --write.")
def edit(name: str, **settings: Any) -> None:
    """Change this site's settings for a project or, as its host, its sites.

    \b
    Examples:
      rota project edit study --site west --share metrics
      rota project edit study --read /srv/models --write /scratch/study --network
    """
    print_project(_call("PATCH", name, body=_body(settings)))


@project.command("ls")
@options.as_json
def list_projects(as_json: bool) -> None:
    """List your projects, and those that this site is invited to.

    \b
    Example:
      rota project ls
    """
    hint = "no projects yet; an administrator makes one with `rota project create`"
    print_listing(_call("GET"), ["PROJECT", "STATE", "HOST", "QUEUE", "SITES"], _row, as_json, if_empty=hint)


def _row(info: wire.ProjectInfo) -> list[object]:
    sites = ", ".join(site["name"] or "this one" for site in info["sites"])
    return [info["name"], info["standing"], info["host"], info["queue"], sites]


@project.command()
@_name
@options.as_json
def show(name: str, as_json: bool) -> None:
    """Show a project's sites, variables and standing approvals.

    \b
    Example:
      rota project show study
    """
    (print_json if as_json else print_project)(_call("GET", name))


@project.command("set")
@_name
@click.argument("values", metavar="NAME=VALUE...", nargs=-1, required=True, callback=options.pairs)
@click.option(
    "--access",
    type=click.Choice(get_args(wire.Access), case_sensitive=False),
    help="Who may read or write it. By default, private.",
)
@click.option("--type", "kind", help="string, integer, number or boolean. By default, as the value is spelt.")
@click.option("--min", "minimum", metavar="NUMBER", help="The lowest allowed value.")
@click.option("--max", "maximum", metavar="NUMBER", help="The highest allowed value or, for text, length.")
@click.option("--choices", metavar="A,B", help="The only allowed values.")
@click.option("--site", help="Write to this other site's variable, if it is peer_writable.")
def set_variables(
    name: str,
    values: dict[str, str],
    access: str | None,
    kind: str | None,
    minimum: str | None,
    maximum: str | None,
    choices: str | None,
    site: str | None,
) -> None:
    """Set variables, which jobs read as ${{ site.NAME }}.

    \b
    Examples:
      rota project set study data=/srv/scans
      rota project set study lr=0.1 --access peer_writable --min 0.001 --max 1
      rota project set study lr=0.05 --site south
    """
    bounds: dict[str, Any] = {
        "type": kind,
        "min": minimum and parse_typed_text(minimum, 0),
        "max": maximum and parse_typed_text(maximum, 0),
    }
    like = "" if kind == "string" else None
    bounds["choices"] = choices and [parse_typed_text(each.strip(), like) for each in choices.split(",")]
    bounds = {key: each for key, each in bounds.items() if each not in (None, "")}
    for key, text in values.items():
        body = {"access": access, "bounds": bounds, "text": text}
        _call("PUT", name, *(("sites", site) if site else ()), "variables", key, body=body)
        sent = f"{key} is sent to {site}; `rota project show {name}` shows when it is set"
        say(sent if site else f"{key} is set")


@project.command()
@_name
@click.argument("keys", metavar="NAME...", nargs=-1, required=True)
def unset(name: str, keys: tuple[str, ...]) -> None:
    """Remove variables.

    \b
    Example:
      rota project unset study data
    """
    options.for_each(keys, lambda key: _call("DELETE", name, "variables", key))


@project.command()
@_name
@click.argument("digest")
def unapprove(name: str, digest: str) -> None:
    """End a standing approval, by its digest or its job's id. Jobs that it has let in go on.

    \b
    Example:
      rota project unapprove study 3fa81c
    """
    _call("DELETE", name, "approvals", digest)


@project.command()
@_name
def leave(name: str) -> None:
    """Take this site out of a project, or decline it. Its open jobs here are cancelled.

    \b
    Example:
      rota project leave study
    """
    _call("POST", name, "leave")
    say(f"this site has left {name}")


@project.command("rm")
@_name
def remove(name: str) -> None:
    """Leave a project, and delete its variables, secrets and standing approvals here.

    \b
    Example:
      rota project rm study
    """
    _call("DELETE", name)
