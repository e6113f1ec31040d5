"""`rota doctor` and `rota admin`."""

import json
import subprocess
import sys
from contextlib import suppress

import click

from rota.cli import options
from rota.cli.display import inert, print_json
from rota.client import autostart, personal
from rota.client.client import Client
from rota.errors import InvalidInput, Unavailable
from rota.home import Home
from rota.wire import Check

_BESIDE_A_FROZEN_SERVER = 20.0
_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command()
@options.as_json
def doctor(as_json: bool) -> None:
    """Check the server's home, database, storage and cluster, even if it cannot start. Exit 1 on a problem.

    \b
    Example:
      rota doctor
    """
    transport = Client()._transport
    try:
        checks: list[Check] = transport.call("GET", "/doctor")
    except (Unavailable, InvalidInput) as error:
        if not transport.is_personal:
            raise
        checks = _without_a_server(transport.home, str(error))
    if transport.is_personal:
        checks.append(autostart.examine(transport.home))
    if as_json:
        print_json(checks)
    else:
        for check in checks:
            result = click.style(f"{check['result']:<8}", fg=_COLOURS[check["result"]])
            click.echo(f"{result} {inert(check['name'])}: {inert(check['message'])}")
    sys.exit(any(check["result"] == "problem" for check in checks))


def _without_a_server(home: Home, problem: str) -> list[Check]:
    command, env = personal.server_command(home, "rota.server.examining")
    found: list[Check] = []
    is_served = False
    with suppress(Unavailable):
        is_served = home.is_served()
    # A server that is frozen may hold the database, and to check a large one takes long.
    with suppress(subprocess.TimeoutExpired):
        timeout = _BESIDE_A_FROZEN_SERVER if is_served else None
        found = json.loads(
            subprocess.run(command, env=env, stdout=subprocess.PIPE, timeout=timeout).stdout or "[]"
        )
    if any(check["result"] == "problem" and problem.endswith(check["message"]) for check in found):
        problem = "it cannot start, for the reason below"
    return [Check(name="server", result="problem", message=problem), *found]


@click.group()
def admin() -> None:
    """Look after a server.

    \b
    Example:
      rota admin backup rota.tar.gz
    """


@admin.command()
@click.argument("new", required=False)
@options.as_json
def image(new: str | None, as_json: bool) -> None:
    """Show the image that the server runs from, or roll its replicas over to NEW. Tasks keep running.

    \b
    Example:
      rota admin image registry.example.org/rota:0.2.0
    """
    transport = Client()._transport
    told = (
        transport.call("GET", "/admin/image")
        if new is None
        else transport.call("PUT", "/admin/image", {"image": new})
    )
    if as_json:
        print_json(told)
    else:
        click.echo(f"{inert(told['image'])} ({told['updated']} of {told['replicas']} replicas run it)")


@admin.command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True))
def backup(file: str) -> None:
    """Save this machine's site in FILE: its database, secret key, logs and files. The server keeps running.

    \b
    Example:
      rota admin backup rota.tar.gz
    """
    sys.exit(_beside_the_server(Home(), "backup", file))


@admin.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@click.option("--replace", is_flag=True, help="Discard the jobs that are here.")
@click.option("--roll-back-access", is_flag=True, help="Also bring back what was revoked since the backup.")
def restore(file: str, replace: bool, roll_back_access: bool) -> None:
    """Restore a backup into the database and storage that config.yaml names. The server restarts.

    Over the site that it was made of, people, tokens, queues, secrets, peers and projects stay as they are.

    \b
    Example:
      rota admin restore rota.tar.gz
    """
    was_running = (home := Home()).is_served()
    code = _beside_the_server(
        home, "restore", file, *["--replace"] * replace, *["--roll-back-access"] * roll_back_access
    )
    if was_running:
        personal.ensure_running(home)
    sys.exit(code)


@admin.command("reset-key")
@click.option("--yes", is_flag=True, help="Do not ask.")
def reset_key(yes: bool) -> None:
    """Go on without a secret key that is lost. Jobs, logs, files and people stay.

    What the key encrypted is discarded: secrets, the variables and env files that jobs were submitted with,
    and the site's identity among its peers.

    \b
    Example:
      rota admin reset-key
    """
    if not yes:
        if not sys.stdin.isatty():
            raise InvalidInput("this discards all secrets for good; add --yes to go ahead")
        click.confirm("Discard all secrets for good?", abort=True, err=True)
    sys.exit(_beside_the_server(Home(), module="rota.server.key_reset"))


def _beside_the_server(home: Home, *arguments: str, module: str = "rota.server.backups") -> int:
    command, env = personal.server_command(home, module)
    return subprocess.run([*command, *arguments], env=env).returncode
