from datetime import datetime
from functools import partial
from typing import Any

import click

from rota import wire
from rota.cli import options
from rota.cli.output.tables import local_time, print_listing, say
from rota.cli.prompts import read_hidden
from rota.client.client import Client
from rota.client.transport import path_of


@options.listing_group
def users(as_json: bool) -> None:
    """List the users, or add and change them.

    \b
    Examples:
      rota users
      rota users add alice --password
    """
    listed: list[wire.UserInfo] = Client()._transport.call("GET", "/users")
    print_listing(listed, ["USER", "ORGANISATION", "SIGNS IN WITH", "ROLES"], _user_row, as_json)


_user_options = options.combined(
    click.argument("name", type=options.user_name),
    click.option("--organisation", help="Their organisation. An empty name unsets it."),
    click.option("--admin/--no-admin", "is_admin", default=None, help="An administrator may do everything."),
    click.option(
        "--unix-user",
        help="The Unix user that their local tasks run as. By default, the one with their name.",
    ),
    click.option(
        "--password/--no-password",
        default=None,
        help="Set a password, which is asked for or read from standard input.",
    ),
    click.option(
        "--sso/--no-sso",
        "uses_sso",
        default=None,
        help="Let the identity provider's user of this name sign in as this user.",
    ),
)


@users.command("add")
@_user_options
def add_user(name: str, **given: Any) -> None:
    """Add a user. They can do nothing until they have a role in a queue.

    \b
    Example:
      rota users add alice --password --organisation lab
    """
    added = _save_user("POST", name, given)
    say(f"user {name} added; give them a role with `rota queues grant QUEUE {name}`")
    if not added["sign_in"]:
        say(f"they have no password; make them a token with `rota token create NAME --user {name}`")


@users.command("set")
@_user_options
@click.option("--disable/--enable", "is_disabled", default=None, help="Disabling revokes all their tokens.")
def set_user(name: str, **given: Any) -> None:
    """Change a user.

    \b
    Example:
      rota users set alice --disable
    """
    if all(value is None for value in given.values()):
        raise click.UsageError("say what to change")
    _save_user("PATCH", name, given)
    say(f"user {name} changed")


@options.listing_group
def organisations(as_json: bool) -> None:
    """List the organisations, or add and remove them.

    \b
    Example:
      rota organisations add lab
    """
    listed: list[wire.OrganisationInfo] = Client()._transport.call("GET", "/organisations")
    header = ["ORGANISATION", "USERS", ""]
    print_listing(listed, header, lambda o: (o["name"], o["users"], o["description"] or ""), as_json)


@organisations.command("add")
@click.argument("name")
@click.option("--description", help="A line to show in `rota organisations`.")
def add_organisation(name: str, description: str | None) -> None:
    """Add an organisation, or change its description.

    \b
    Example:
      rota organisations add lab --description 'The imaging lab'
    """
    Client()._transport.call("PUT", path_of("organisations", name), {"description": description})
    say(f"organisation {name} saved")


@organisations.command("rm")
@click.argument("name")
def remove_organisation(name: str) -> None:
    """Remove an organisation that has no user and no queue.

    \b
    Example:
      rota organisations rm lab
    """
    Client()._transport.call("DELETE", path_of("organisations", name))
    say(f"organisation {name} removed")


@click.command()
@click.option("--user", type=options.user_name, help="Only what this user did.")
@click.option("--action", help="Only this action, such as job.cancel.")
@click.option("--target", help="Only what was done to this job, queue, user or node.")
@options.moment("--since", "Only entries since then.")
@options.limit(50, "rows")
@options.as_json
def audit(since: datetime | None, limit: int, as_json: bool, **wanted: str | None) -> None:
    """Show the audit log: who did what, and what was refused, newest first.

    \b
    Example:
      rota audit --user alice --since 7d
    """
    read = partial(Client()._transport.call, "GET", "/audit", since=since and since.isoformat(), **wanted)
    entries: list[wire.AuditEntry] = options.paged(read, "entries", limit)["entries"]
    print_listing(entries, ["TIME", "USER", "FROM", "ACTION", "TARGET", ""], _audit_row, as_json)


def _save_user(method: str, name: str, given: dict[str, Any]) -> wire.UserInfo:
    change = {key: None if value == "" else value for key, value in given.items() if value is not None}
    if "password" in change:
        change["password"] = read_hidden(f"Password for {name}", twice=True) if change["password"] else None
    saved: wire.UserInfo = Client()._transport.call(method, path_of("users", name), change)
    return saved


def _user_row(user: wire.UserInfo) -> list[object]:
    roles = [f"{queue}: {', '.join(names)}" for queue, names in user["roles"].items()]
    if user["is_admin"]:
        roles.insert(0, "administrator")
    ways = "(disabled)" if user["is_disabled"] else ", ".join(user["sign_in"]) or "tokens only"
    if (due := user.get("sign_in_by")) and not user["is_disabled"]:
        ways += f" (confirmed until {local_time(due)})"
    return [user["name"], user["organisation"], ways, "; ".join(roles) or None]


def _audit_row(entry: wire.AuditEntry) -> list[object]:
    detail = entry["detail"] if entry["allowed"] else f"refused: {entry['detail']}"
    who = entry["user"] or None, entry["address"] or None
    return [local_time(entry["at"]), *who, entry["action"], entry["target"][:64], detail]
