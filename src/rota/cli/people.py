"""`rota users`, `rota organisations` and `rota audit`."""

from datetime import datetime
from functools import partial
from typing import Any

import click

from rota import wire
from rota.cli import options
from rota.cli.display import local_time, print_json, print_table, say
from rota.cli.prompts import read_hidden
from rota.client.client import Client
from rota.client.transport import path_of


@click.group(invoke_without_command=True)
@options.as_json
@click.pass_context
def users(context: click.Context, as_json: bool) -> None:
    """List the users, or add and change them.

    \b
    Examples:
      rota users
      rota users add alice --password
    """
    if context.invoked_subcommand:
        return
    listed: list[wire.UserInfo] = Client()._transport.call("GET", "/users")
    if as_json:
        print_json(listed)
    else:
        print_table(["USER", "ORGANISATION", "SIGNS IN WITH", "ROLES"], list(map(_user_row, listed)))


def _describing_a_user(command: options.Command) -> options.Command:
    for option in [
        click.option(
            "--sso/--no-sso", "uses_sso", default=None, help="Link the identity provider's user of this name."
        ),
        click.option(
            "--password/--no-password", default=None, help="Set one, from the terminal or standard input."
        ),
        click.option(
            "--unix-user", help="Whom their local tasks run as, if not the Unix user of their name."
        ),
        click.option(
            "--admin/--no-admin", "is_admin", default=None, help="An administrator may do everything."
        ),
        click.option("--organisation", help="An empty name unsets it."),
        click.argument("name", type=options.user_name),
    ]:
        command = option(command)
    return command


@users.command("add")
@_describing_a_user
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
@_describing_a_user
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


@click.group(invoke_without_command=True)
@options.as_json
@click.pass_context
def organisations(context: click.Context, as_json: bool) -> None:
    """List the organisations, or add and remove them.

    \b
    Example:
      rota organisations add lab
    """
    if context.invoked_subcommand:
        return
    listed: list[wire.OrganisationInfo] = Client()._transport.call("GET", "/organisations")
    if as_json:
        print_json(listed)
    else:
        print_table(
            ["ORGANISATION", "USERS", ""], [(o["name"], o["users"], o["description"] or "") for o in listed]
        )


@organisations.command("add")
@click.argument("name")
@click.option("--description")
def add_organisation(name: str, description: str | None) -> None:
    """Add an organisation, or describe it anew.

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
@options.moment("--since", "Only from then on.")
@options.limit
@options.as_json
def audit(since: datetime | None, limit: int, as_json: bool, **wanted: str | None) -> None:
    """List who did what, and what they were refused, newest first.

    \b
    Example:
      rota audit --user alice --since 7d
    """
    read = partial(Client()._transport.call, "GET", "/audit", since=since and since.isoformat(), **wanted)
    entries: list[wire.AuditEntry] = options.paged(read, "entries", limit)
    if as_json:
        print_json(entries)
    else:
        print_table(["TIME", "USER", "FROM", "ACTION", "TARGET", ""], list(map(_audit_row, entries)))


def _save_user(method: str, name: str, given: dict[str, Any]) -> wire.UserInfo:
    change = {key: None if value == "" else value for key, value in given.items() if value is not None}
    if "password" in change:
        change["password"] = read_hidden(f"Password for {name}", twice=True) if change["password"] else None
    saved: wire.UserInfo = Client()._transport.call(method, path_of("users", name), change)
    return saved


def _user_row(user: wire.UserInfo) -> list[object]:
    roles = ["administrator"] * user["is_admin"] + [
        f"{q}: {', '.join(own)}" for q, own in user["roles"].items()
    ]
    ways = "(disabled)" if user["is_disabled"] else ", ".join(user["sign_in"]) or "tokens only"
    if (due := user.get("sign_in_by")) and not user["is_disabled"]:
        ways += f" (confirmed until {local_time(due)})"
    return [user["name"], user["organisation"], ways, "; ".join(roles) or None]


def _audit_row(entry: wire.AuditEntry) -> list[object]:
    detail = entry["detail"] if entry["allowed"] else f"refused: {entry['detail']}"
    return [
        local_time(entry["at"]),
        entry["user"] or None,
        entry["address"] or None,
        entry["action"],
        entry["target"][:64],
        detail,
    ]
