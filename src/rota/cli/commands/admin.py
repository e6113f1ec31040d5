import json
import subprocess
import sys
from contextlib import suppress

import click

from rota.cli import options
from rota.cli.output.tables import inert, print_json
from rota.client import autostart, personal, server_environment
from rota.client.client import Client
from rota.errors import InvalidInput, Unavailable
from rota.home import Home
from rota.wire import Check

_FROZEN_SERVER_TIMEOUT = 20.0
_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command()
@options.as_json
def doctor(as_json: bool) -> None:
    """Check the server's home folder, database, storage and cluster. Exit 1 if there is a problem.

    It works even when your personal server cannot start.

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
        checks = _check_without_server(transport.home, str(error))
    if transport.is_personal:
        checks.append(autostart.examine(transport.home))
    if as_json:
        print_json(checks)
    else:
        for check in checks:
            result = click.style(f"{check['result']:<8}", fg=_COLOURS[check["result"]])
            click.echo(f"{result} {inert(check['name'])}: {inert(check['message'])}")
    sys.exit(any(check["result"] == "problem" for check in checks))


def _check_without_server(home: Home, problem: str) -> list[Check]:
    command, env = server_environment.server_command(home, "rota.server.examining")
    found: list[Check] = []
    is_served = False
    with suppress(Unavailable):
        is_served = home.is_served()
    # A frozen server may hold the database's lock. With no server, a large database may take its time.
    with suppress(subprocess.TimeoutExpired):
        timeout = _FROZEN_SERVER_TIMEOUT if is_served else None
        output = subprocess.run(command, env=env, stdout=subprocess.PIPE, timeout=timeout).stdout
        found = json.loads(output or "[]")
    if any(check["result"] == "problem" and problem.endswith(check["message"]) for check in found):
        problem = "it cannot start, for the reason below"
    return [Check(name="server", result="problem", message=problem), *found]


@click.group()
def admin() -> None:
    """Back up, restore or upgrade the server.

    \b
    Example:
      rota admin backup rota.tar.gz
    """


@admin.command()
@click.argument("new", required=False)
@options.as_json
def image(new: str | None, as_json: bool) -> None:
    """Show the server's container image, or upgrade its replicas to the image NEW. Tasks keep running.

    \b
    Example:
      rota admin image registry.example.org/rota:0.2.0
    """
    method, change = ("GET", None) if new is None else ("PUT", {"image": new})
    rollout = Client()._transport.call(method, "/admin/image", change)
    if as_json:
        print_json(rollout)
    else:
        progress = f"{rollout['updated']} of {rollout['replicas']} replicas run it"
        click.echo(f"{inert(rollout['image'])} ({progress})")


@admin.command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True))
def backup(file: str) -> None:
    """Save this machine's database, secret key, logs and files in FILE. The server keeps running.

    \b
    Example:
      rota admin backup rota.tar.gz
    """
    sys.exit(_run_server_module(Home(), "backup", file))


@admin.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@click.option("--replace", is_flag=True, help="Discard the jobs that this server has now.")
@click.option("--roll-back-access", is_flag=True, help="Also restore access revoked since the backup.")
def restore(file: str, replace: bool, roll_back_access: bool) -> None:
    """Restore a backup into the database and storage that config.yaml names. The server restarts.

    If the backup was made on this same site, its current users, tokens, queues, secrets, peers and projects
    are kept, unless you give --roll-back-access.

    \b
    Example:
      rota admin restore rota.tar.gz
    """
    was_running = (home := Home()).is_served()
    flags = {"--replace": replace, "--roll-back-access": roll_back_access}
    code = _run_server_module(home, "restore", file, *(flag for flag, is_set in flags.items() if is_set))
    if was_running:
        personal.ensure_running(home)
    sys.exit(code)


@admin.command("reset-key")
@click.option("--yes", is_flag=True, help="Do not ask for confirmation.")
def reset_key(yes: bool) -> None:
    """Replace a lost secret key. Jobs, logs, files and users are kept.

    Everything that the old key encrypted is discarded: secrets, the variables and env files that jobs were
    submitted with, and the site's identity among its peers.

    \b
    Example:
      rota admin reset-key
    """
    if not yes:
        if not sys.stdin.isatty():
            raise InvalidInput("this discards all secrets for good; add --yes to go ahead")
        click.confirm("Discard all secrets for good?", abort=True, err=True)
    sys.exit(_run_server_module(Home(), module="rota.server.key_reset"))


def _run_server_module(home: Home, *arguments: str, module: str = "rota.server.backups") -> int:
    command, env = server_environment.server_command(home, module)
    return subprocess.run([*command, *arguments], env=env).returncode
