import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

import click

from rota import wire
from rota.cli import options
from rota.cli.output.tables import inert, print_json, print_listing, print_table, say, warn
from rota.client.client import Client
from rota.client.transport import path_of
from rota.errors import NotFound
from rota.spec.yaml.source import read_source
from rota.text import format_bytes, format_duration, quote, suggest

_ROLE = click.Choice(get_args(wire.QueueRole), case_sensitive=False)
_FORMATS: dict[str, Callable[[float], str]] = dict.fromkeys(["memory", "user_storage"], format_bytes)
_FORMATS |= dict.fromkeys(["max_time", "max_grace"], format_duration)
_AMOUNTS = ["GUARANTEE", "CEILING", "HELD", "BORROWED"]


@options.listing_group
def queues(as_json: bool) -> None:
    """List the queues with their quotas, usage and jobs, or change them.

    \b
    Examples:
      rota queues
      rota queues set vision guarantee.gpu=8 ceiling.gpu=16
      rota queues grant vision alice
    """
    header = ["QUEUE", *_AMOUNTS, "RECENT USE", "RUNNING", "WAITING", "IN REVIEW", "YOUR ROLES"]
    print_listing(Client().queues(), header, _row, as_json)


@queues.command()
@click.argument("name")
@options.as_json
def show(name: str, as_json: bool) -> None:
    """Show one queue: its resources, settings and members.

    \b
    Example:
      rota queues show vision
    """
    known = {queue["name"]: queue for queue in Client().queues()}
    if (queue := known.get(name)) is None:
        raise NotFound(f"there is no queue {quote(name)}; {suggest(name, known, 'queues')}")
    if as_json:
        print_json(queue)
        return
    counts = f"{queue['running']:,} running, {queue['waiting']:,} waiting, {queue['in_review']:,} in review"
    click.echo(f"{click.style(inert(name), bold=True)}: {counts}\n")
    columns = _amounts(queue)
    resources = dict.fromkeys([*queue["used"], *queue["guarantee"], *queue["ceiling"]])
    rows = [[each, *(_amount(column, each) for column in columns)] for each in resources]
    print_table(["RESOURCE", *_AMOUNTS], rows)
    if queue["settings"]:
        click.echo()
        print_table(["SETTING", "VALUE"], list(_flattened(queue["settings"])))
    if queue["members"]:
        click.echo()
        members = [
            (m["name"], f"{m['role']} (by their groups)" if m["from_sign_in"] else m["role"])
            for m in queue["members"]
        ]
        print_table(["MEMBER", "ROLE"], members)


@queues.command("set")
@click.argument("name")
@click.argument("changes", metavar="[KEY=VALUE]...", nargs=-1, callback=options.pairs)
@click.option(
    "--file",
    "-f",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Read all the settings from this YAML or JSON file.",
)
@click.option(
    "--adopt-jobs", is_flag=True, help="Show members the jobs of a removed queue that had this name."
)
def set_queue(name: str, changes: dict[str, str], file: Path | None, adopt_jobs: bool) -> None:
    """Create a queue, or change its settings. An empty value unsets a setting.

    \b
    Examples:
      rota queues set vision guarantee.gpu=8 ceiling.gpu=16 user_limit.gpu=4
      rota queues set debug max_time=30m ceiling.gpu=
      rota queues set speech --file speech.yaml
    """
    edit: dict[str, object] = {"changes": changes, **({"adopt_jobs": True} if adopt_jobs else {})}
    edit |= {"source": read_source(file), "filename": str(file)} if file else {}
    saved: wire.QueueChange = Client()._transport.call("PUT", path_of("queues", name), edit)
    warn(*saved["warnings"])
    say(f"queue {name} saved")


@queues.command("rm")
@click.argument("name")
def remove_queue(name: str) -> None:
    """Remove a queue. It must have no unfinished jobs, and no project may be using it.

    \b
    Example:
      rota queues rm debug
    """
    Client()._transport.call("DELETE", path_of("queues", name))
    say(f"queue {name} {'has no settings now' if name == 'default' else 'removed'}")


@queues.command()
@click.argument("queue")
@click.argument("members", metavar="MEMBER...", nargs=-1, required=True, type=options.member_name)
@click.option("--role", type=_ROLE, default="member", show_default=True, help="The role to give.")
def grant(queue: str, members: tuple[str, ...], role: str) -> None:
    """Give users, or a whole organisation, a role in a queue.

    \b
    Examples:
      rota queues grant vision alice bob
      rota queues grant vision org:lab --role viewer
    """
    transport = Client()._transport

    def grant_one(member: str) -> None:
        transport.call("PUT", path_of("queues", queue, "members", member, role))
        say(f"{member} has the role {role} in the queue {queue}")

    options.for_each(members, grant_one)


@queues.command()
@click.argument("queue")
@click.argument("members", metavar="MEMBER...", nargs=-1, required=True, type=options.member_name)
@click.option("--role", type=_ROLE, help="The role to take away. By default, all of them.")
def revoke(queue: str, members: tuple[str, ...], role: str | None) -> None:
    """Take away members' roles in a queue.

    \b
    Example:
      rota queues revoke vision bob
    """
    transport = Client()._transport

    def revoke_one(member: str) -> None:
        transport.call("DELETE", path_of("queues", queue, "members", member), role=role)
        say(f"{member} no longer has {f'the role {role}' if role else 'a role'} in the queue {queue}")

    options.for_each(members, revoke_one)


def _amounts(queue: wire.QueueInfo) -> list[dict[str, float]]:
    return [queue["guarantee"], queue["ceiling"], queue["used"], queue["borrowed"]]


def _row(queue: wire.QueueInfo) -> list[object]:
    """Counts in GPUs, unless the queue limits only another resource or, with no limits, uses only CPUs."""
    held = [each for each in ("gpu", "cpu") if queue["used"].get(each)]
    relevant = [*queue["guarantee"], *queue["ceiling"]] or held
    resource = "gpu" if "gpu" in relevant or not relevant else relevant[0]
    unit = {"gpu": " GPU", "cpu": " CPU", "memory": ""}.get(resource, f" {resource.removeprefix('gpu:')}")
    amounts = [(shown := _amount(column, resource)) and shown + unit for column in _amounts(queue)]
    counts = queue["running"], queue["waiting"], queue["in_review"]
    roles = ", ".join(queue["my_roles"]) or None
    return [queue["name"], *amounts, f"{queue['recent_usage']:.0%}", *counts, roles]


def _amount(amounts: Mapping[str, float], resource: str) -> str | None:
    if resource not in amounts:
        return None
    return format_bytes(amounts[resource]) if resource == "memory" else f"{amounts[resource]:,.10g}"


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif key in _FORMATS:
            yield prefix + key, _FORMATS[key](value)
        else:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value).removesuffix(".0")
