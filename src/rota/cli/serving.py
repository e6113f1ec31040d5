"""`rota server`."""

import os
import sys

import click

from rota.cli import options
from rota.cli.capacity import print_nodes
from rota.cli.display import print_json, say
from rota.client import personal, server_environment
from rota.client.transport import Transport
from rota.home import Home

_EXIT_NOT_RUNNING = 3


@click.group()
def server() -> None:
    """Manage the personal server. Other commands start it by themselves.

    \b
    Example:
      rota server status
    """


@server.command()
@click.option("--foreground", is_flag=True, help="Run it here, as a service manager wants.")
def start(foreground: bool) -> None:
    """Start the server, unless it is running.

    It takes PATH, TMPDIR, CUDA_VISIBLE_DEVICES and KUBECONFIG from here, and later servers keep them.

    \b
    Example:
      rota server start
    """
    home = Home()
    if foreground:
        command, env = personal.server_command(home)
        os.execve(command[0], command, env)
    before = home.address()
    if not before:
        _remember_variables(home)
    address = personal.ensure_running(home)
    state = "already running" if address == before else "running"
    say(f"the server is {state} at {address.url} (pid {address.pid})")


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

    Like `start`, it takes PATH, TMPDIR, CUDA_VISIBLE_DEVICES and KUBECONFIG from here.

    \b
    Example:
      rota server restart
    """
    home = Home()
    _remember_variables(home)
    personal.stop(home)
    say(f"the server is running at {personal.ensure_running(home).url}")


@server.command()
@options.as_json
def status(as_json: bool) -> None:
    """Say whether the server runs, and what it has. Exit 3 if it does not.

    \b
    Example:
      rota server status --json
    """
    home = Home()
    address = home.address()
    details = Transport(None, None, home).call("GET", "/status") if address else None
    if as_json:
        where = (
            {"pid": address.pid, "url": address.url, "version": address.version}
            if address
            else {"pid": None, "url": None}
        )
        print_json({"running": address is not None, "home": str(home.path), **where, **(details or {})})
    elif address and details:
        click.echo(
            f"Rota {address.version} is running at {address.url} (pid {address.pid}), in {home.path}\n"
        )
        print_nodes(details["nodes"])
    else:
        click.echo(f"No server is running in {home.path}")
    sys.exit(0 if address else _EXIT_NOT_RUNNING)


def _remember_variables(home: Home) -> None:
    if (devices := server_environment.remember(home).get("CUDA_VISIBLE_DEVICES")) is not None:
        say(f"Rota keeps to CUDA_VISIBLE_DEVICES={devices} until `rota server restart` is run without that")
