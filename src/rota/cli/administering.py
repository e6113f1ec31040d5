"""`rota doctor` and `rota admin`."""

import subprocess
import sys

import click

from rota.cli import options
from rota.cli.display import inert, print_json
from rota.client import personal
from rota.client.client import Client
from rota.home import Home

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command()
@options.as_json
def doctor(as_json: bool) -> None:
    """Check the server's database, storage and cluster. Exit 1 if something is missing.

    \b
    Example:
      rota doctor
    """
    checks = Client()._transport.call("GET", "/doctor")
    if as_json:
        print_json(checks)
    else:
        for check in checks:
            result = click.style(f"{check['result']:<8}", fg=_COLOURS[check["result"]])
            click.echo(f"{result} {inert(check['name'])}: {inert(check['message'])}")
    sys.exit(any(check["result"] == "problem" for check in checks))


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


def _beside_the_server(home: Home, *arguments: str) -> int:
    command, env = personal.server_command(home, "rota.server.backups")
    return subprocess.run([*command, *arguments], env=env).returncode
