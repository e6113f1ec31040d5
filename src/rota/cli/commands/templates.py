from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from rota import wire
from rota.cli import options
from rota.cli.output.tables import ago, inert, print_json, print_listing, print_table, say, warn
from rota.client.client import Client
from rota.client.draft import Draft, variation
from rota.client.submission import Submission
from rota.client.transport import path_of
from rota.spec.yaml.scalars import as_text


@options.listing_group
def templates(as_json: bool) -> None:
    """List or publish templates, which are job files stored on the server under a name.

    \b
    Examples:
      rota templates publish finetune job.yaml
      rota run template:finetune --param lr=0.001
    """
    listed: list[wire.TemplateInfo] = Client()._transport.call("GET", "/templates")
    print_listing(listed, ["TEMPLATE", "VERSION", "OWNER", "PUBLISHED", ""], _template_row, as_json)


def _template_row(t: wire.TemplateInfo) -> list[object]:
    return [t["name"], t["version"], t["owner"], ago(t["created_at"]), t["description"] or ""]


@templates.command()
@click.argument("name")
@click.argument("file", type=click.Path(path_type=Path))
def publish(name: str, file: Path) -> None:
    """Store a job file, with its code and inputs, as the template's next version.

    Every user can read and run it. The values of its `env_file` are not stored.

    \b
    Example:
      rota templates publish finetune job.yaml
    """
    draft = Draft.of(file, variation())
    made = Submission(Client()._transport, [draft]).publish(name)
    warn(*draft.warnings)
    say(f"version {made['version']} is the latest; run it with `rota run template:{name}`")


@templates.command()
@click.argument("name", metavar="NAME[@VERSION]")
@click.option("--spec", is_flag=True, help="Print its job file.")
@options.as_json
def show(name: str, spec: bool, as_json: bool) -> None:
    """Show a template's params.

    \b
    Example:
      rota templates show finetune@2
    """
    template: wire.TemplateDetails = Client()._transport.call("GET", path_of("templates", name))
    if as_json:
        print_json(template)
    elif spec:
        click.echo(template["source"].rstrip("\n"))
    else:
        heading = f"{template['name']}@{template['version']}, by {template['owner']}."
        click.echo(inert(f"{heading} {template['description'] or ''}"))
        rows = [_param_row(param, about) for param, about in template["params"].items()]
        print_table(["PARAM", "TYPE", "DEFAULT", "ALLOWED", ""], rows)


def _param_row(name: str, about: Mapping[str, Any]) -> list[object]:
    default = "(required)" if about["default"] is None else as_text(about["default"])
    allowed = ", ".join(f"{key} {as_text(about[key])}" for key in ("min", "max", "choices") if key in about)
    return [name, about.get("type"), default, allowed or None, about.get("description", "")]


@templates.command("rm")
@click.argument("name")
def remove(name: str) -> None:
    """Remove a template, with all its versions.

    \b
    Example:
      rota templates rm finetune
    """
    Client()._transport.call("DELETE", path_of("templates", name))
    say(f"template {name} removed")
