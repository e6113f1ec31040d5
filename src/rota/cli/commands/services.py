from typing import Any

import click

from rota.cli import options
from rota.cli.output.tables import print_listing, say
from rota.client.client import Client
from rota.text import plural


@click.command()
@options.as_json
def services(as_json: bool) -> None:
    """List the services and their URLs. With --json, each open version is listed.

    \b
    Example:
      rota services
    """
    client = Client()
    found: list[dict[str, Any]] = [
        {**each, "url": client._transport.url.rstrip("/") + each["path"]} for each in client.services()
    ]
    hint = "no services; a job file with a `service` block makes one"
    shown = found if as_json else [_whole(found, name) for name in dict.fromkeys(s["name"] for s in found)]
    print_listing(shown, ["NAME", "ID", "STATE", "READY", "UPDATE", "URL"], _row, as_json, if_empty=hint)


def _whole(found: list[dict[str, Any]], name: str) -> dict[str, Any]:
    """Joins a service's open versions. READY counts the replicas of all, since all answer at its URL."""
    versions = [each for each in found if each["name"] == name]
    current, *updates = [each for each in versions if each["state"] != "stopping"] or versions[-1:]
    whole = current | {"ready": sum(each["ready"] for each in versions), "update": None}
    for update in updates:
        progress = update["state"]
        if update["state"] == "running":
            progress = f"{update['ready']}/{update['replicas']} ready"
            whole |= {"state": "running", "replicas": update["replicas"]}
        whole["update"] = f"{update['id']} ({progress})"
    return whole


def _row(s: dict[str, Any]) -> list[object]:
    return [s["name"], s["id"], s["state"], f"{s['ready']}/{s['replicas']}", s["update"], s["url"]]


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
    # An ordinary job may have the service's name too.
    latest = {each["name"]: each["id"] for each in client.services()}
    job = client.job(latest.get(reference.strip(), reference))
    job.scale(replicas)
    say(f"{job.name} is to have {plural(replicas, 'replica')}")
