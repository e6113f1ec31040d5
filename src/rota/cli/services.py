"""`rota services` and `rota scale`."""

from typing import Any

import click

from rota.cli import options
from rota.cli.display import print_json, print_table, say
from rota.client.client import Client
from rota.text import plural


@click.command()
@options.as_json
def services(as_json: bool) -> None:
    """List the services and their URLs.

    \b
    Example:
      rota services
    """
    client = Client()
    found: list[dict[str, Any]] = [
        {**each, "url": client._transport.url.rstrip("/") + each["path"]} for each in client.services()
    ]
    if as_json:
        print_json(found)
    elif found:
        rows = [(s["name"], s["id"], s["state"], f"{s['ready']}/{s['replicas']}", s["url"]) for s in found]
        print_table(["NAME", "ID", "STATE", "READY", "URL"], rows)
    else:
        say("no services; a job file with a `service` block makes one")


@click.command()
@click.argument("reference", metavar="SERVICE")
@click.argument("replicas", type=click.IntRange(0))
def scale(reference: str, replicas: int) -> None:
    """Set how many replicas a service has.

    \b
    Example:
      rota scale classifier 4
    """
    client = Client()
    # An ordinary job may have its name too.
    latest = {each["name"]: each["id"] for each in client.services()}
    job = client.job(latest.get(reference.strip(), reference))
    job.scale(replicas)
    say(f"{job.name} is to have {plural(replicas, 'replica')}")
