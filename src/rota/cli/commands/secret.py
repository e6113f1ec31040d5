import sys

import click

from rota.cli import options
from rota.cli.output.tables import local_time, print_listing, say
from rota.client.client import Client
from rota.errors import InvalidInput

_project = click.option("--project", help="Use this project's secrets, which its jobs get at this site.")


@click.group()
def secret() -> None:
    """Store passwords and keys. A job gets those that it lists in `secrets` as environment variables.

    \b
    Example:
      rota secret set HF_TOKEN
    """


@secret.command("set")
@click.argument("name")
@_project
def set_secret(name: str, project: str | None) -> None:
    """Store a secret. Its value is asked for, or read from standard input.

    \b
    Examples:
      rota secret set HF_TOKEN
      rota secret set DEPLOY_KEY < key.pem
    """
    if sys.stdin.isatty():
        value = click.prompt(name, hide_input=True, err=True)
    else:
        value = sys.stdin.buffer.read(1024**2).decode("utf-8-sig", "surrogateescape")
        # A one-line value loses the newline that `echo` adds; a key file needs its own.
        value = value.rstrip("\r\n") if len(value.strip().splitlines()) == 1 else value
    if not value.strip():
        raise InvalidInput(f"the value of {name} is empty; type it, or pipe it in")
    Client().set_secret(name, value, project=project)
    say(f"secret {name} stored")


@secret.command("ls")
@options.as_json
def list_secrets(as_json: bool) -> None:
    """List the names of your secrets.

    \b
    Example:
      rota secret ls
    """
    secrets = Client().secrets()
    print_listing(secrets, ["NAME", "UPDATED"], lambda s: (s["name"], local_time(s["updated_at"])), as_json)


@secret.command("rm")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@_project
def remove_secrets(names: tuple[str, ...], project: str | None) -> None:
    """Delete secrets.

    \b
    Example:
      rota secret rm HF_TOKEN
    """
    options.for_each(names, lambda name: Client().delete_secret(name, project=project))
