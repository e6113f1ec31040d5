"""`rota templates`."""

from pathlib import Path

import click

from rota import wire
from rota.cli import options
from rota.cli.display import ago, inert, print_json, print_table, say
from rota.client.client import Client
from rota.client.submission import Draft, Submission, variation
from rota.client.transport import path_of
from rota.spec.scalars import as_text


@click.group(invoke_without_command=True)
@options.as_json
@click.pass_context
def templates(context: click.Context, as_json: bool) -> None:
    """List the job files that the server keeps by name, or publish one.

    \b
    Examples:
      rota templates publish finetune job.yaml
      rota run template:finetune --param lr=0.001
    """
    if context.invoked_subcommand:
        return
    listed: list[wire.TemplateInfo] = Client()._transport.call("GET", "/templates")
    if as_json:
        print_json(listed)
    else:
        rows = [
            (t["name"], t["version"], t["owner"], ago(t["created_at"]), t["description"] or "")
            for t in listed
        ]
        print_table(["TEMPLATE", "VERSION", "OWNER", "PUBLISHED", ""], rows)


@templates.command()
@click.argument("name")
@click.argument("file", type=click.Path(path_type=Path))
def publish(name: str, file: Path) -> None:
    """Store a job file, its code and its inputs as the next version. Every user can read and run it.

    The values of its `env_file` are not stored.

    \b
    Example:
      rota templates publish finetune job.yaml
    """
    draft = Draft.of(file, variation())
    made = Submission(Client()._transport, [draft]).publish(name)
    for warning in draft.warnings:
        say(warning, label="warning", colour="yellow")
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
        rows = [
            (
                param,
                about.get("type"),
                "(required)" if about["default"] is None else as_text(about["default"]),
                ", ".join(f"{key} {as_text(about[key])}" for key in ("min", "max", "choices") if key in about)
                or None,
                about.get("description", ""),
            )
            for param, about in template["params"].items()
        ]
        print_table(["PARAM", "TYPE", "DEFAULT", "ALLOWED", ""], rows)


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
