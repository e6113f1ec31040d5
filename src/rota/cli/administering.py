"""`rota doctor` and `rota admin`."""

import sys

import click

from rota.cli import options
from rota.cli.display import inert, print_json
from rota.client.client import Client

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
    """Look after a shared server.

    \b
    Example:
      rota admin image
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
