import os
import sys

import click

from rota.cli import options
from rota.cli.commands.nodes import print_nodes
from rota.cli.output.tables import print_json, say
from rota.client import autostart, personal, server_environment
from rota.client.transport import Transport
from rota.errors import Conflict
from rota.home import Address, Home

_EXIT_NOT_RUNNING = 3


@click.group()
def server() -> None:
    """Manage your personal server. Other commands start it automatically.

    \b
    Example:
      rota server status
    """


@server.command()
@click.option("--foreground", is_flag=True, help="Run in the foreground, as under a service manager.")
@click.option(
    "--force",
    is_flag=True,
    help="Take over ROTA_HOME from a host that no longer responds, or start despite unknown tasks.",
)
def start(foreground: bool, force: bool) -> None:
    """Start the server, unless it is running.

    It takes PATH, TMPDIR, CUDA_VISIBLE_DEVICES and KUBECONFIG from this shell, and remembers them.

    \b
    Example:
      rota server start
    """
    home = Home()
    if foreground:
        command, env = server_environment.server_command(home)
        os.execve(command[0], [*command, "--force"] if force else command, env)
    before = home.address()
    if not before or (force and before.other_host):
        _remember_variables(home)
        if force:
            personal.start_by_force(home)
    address = personal.ensure_running(home)
    if address.other_host and personal.is_silent(home):
        Transport(None, None, home).call("GET", "/status")
        address = personal.ensure_running(home)
    state = "already running" if address == before else "running"
    say(f"the server is {state} {_where(address)}")


@server.command()
def stop() -> None:
    """Stop the server. Tasks keep running, and the next server picks them up.

    \b
    Example:
      rota server stop
    """
    say("the server has stopped" if personal.stop(Home()) else "no server is running")


@server.command()
def restart() -> None:
    """Stop the server and start it again, to apply config.yaml. Tasks keep running.

    Like `start`, it takes PATH, TMPDIR, CUDA_VISIBLE_DEVICES and KUBECONFIG from this shell.

    \b
    Example:
      rota server restart
    """
    home = Home()
    if not ((address := home.address()) and address.other_host):
        _remember_variables(home)
    say(f"the server is running at {personal.restart(home).url}")


@server.command()
@click.option(
    "--with",
    "manager",
    type=click.Choice(["systemd", "launchd", "cron"]),
    help="The service manager to use. By default, the first that works.",
)
def enable(manager: str | None) -> None:
    """Start the server at every boot, or on macOS at every login, so that queued work goes on.

    It also restarts the server now. Tasks keep running.

    \b
    Example:
      rota server enable
    """
    home = Home()
    if (address := home.address()) and (name := address.other_host):
        raise Conflict(f"the server of this home runs on {name}; {home.explain_other_host(name)}")
    _remember_variables(home)
    for note in autostart.enable(home, manager):
        say(note)
    personal.stop(home)
    say(f"the server is running {_where(personal.ensure_running(home))}")


@server.command()
def disable() -> None:
    """Undo `rota server enable`. The server and its tasks keep running.

    \b
    Example:
      rota server disable
    """
    home = Home()
    was_managed = (address := home.address()) and address.started_by and not address.other_host
    say(autostart.disable(home))
    if was_managed:
        personal.stop(home)
        personal.ensure_running(home)


@server.command()
@options.as_json
def status(as_json: bool) -> None:
    """Show whether the server is running, and its nodes. Exit 3 if it is not running.

    \b
    Example:
      rota server status --json
    """
    home = Home()
    address = home.address()
    details = Transport(None, None, home).call("GET", "/status") if address else None
    # The request replaces a server that is out of date.
    address, at_boot = address and (home.address() or address), autostart.examine(home)
    if as_json:
        where: dict[str, object] = {"pid": None, "url": None}
        if address:
            where = {"pid": address.pid, "url": address.url, "version": address.version}
        host = address.host.name if address and address.host else None
        summary = {"running": address is not None, "home": str(home.path), "host": host, **where}
        print_json({**summary, "starts_with": autostart.manager_of(home), **(details or {})})
    elif address and details:
        click.echo(f"Rota {address.version} is running {_where(address)}, in {home.path}")
        click.echo(f"Start at boot: {at_boot['message']}\n")
        print_nodes(details["nodes"])
    else:
        click.echo(f"No server is running in {home.path}\nStart at boot: {at_boot['message']}")
    sys.exit(0 if address else _EXIT_NOT_RUNNING)


def _where(address: Address) -> str:
    return f"at {address.url} (pid {address.pid}){f' on {address.other_host}' if address.other_host else ''}"


def _remember_variables(home: Home) -> None:
    if (devices := server_environment.remember(home).get("CUDA_VISIBLE_DEVICES")) is not None:
        say(f"Rota keeps to CUDA_VISIBLE_DEVICES={devices} until `rota server restart` is run without that")
    autostart.use_these_variables(home)
