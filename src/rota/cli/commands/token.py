import click

from rota import wire
from rota.cli import options
from rota.cli.output.tables import local_time, print_json, print_listing, say, warn
from rota.client.client import Client
from rota.client.transport import path_of
from rota.errors import InvalidInput


@click.group(invoke_without_command=True)
@click.pass_context
def token(context: click.Context) -> None:
    """Print your API token, or manage tokens for scripts.

    \b
    Examples:
      curl -H "Authorization: Bearer $(rota token)" "$URL/api/v1/jobs"
      rota token create nightly --expires-in 30d
    """
    if context.invoked_subcommand:
        return
    if not (value := Client()._transport.token()):
        raise InvalidInput("ROTA_URL is set, but ROTA_TOKEN is not; set it, or sign in with `rota login`")
    click.echo(value)


@token.command()
@click.argument("name")
@click.option("--expires-in", metavar="DURATION", help="How long the token lasts. By default, 90 days.")
@click.option("--user", type=options.user_name, help="Create it for this user (administrators only).")
@options.as_json
def create(as_json: bool, **wanted: str | None) -> None:
    """Create a token and print it. It cannot be shown again.

    \b
    Example:
      rota token create nightly --expires-in 30d
    """
    made: wire.NewToken = Client()._transport.call("POST", "/tokens", wanted)
    if as_json:
        print_json(made)
    else:
        click.echo(made["token"])
        say(f"token {made['id']} of {made['user']} lasts until {local_time(made['expires_at'])}")
    if due := made.get("sign_in_by"):
        warning = f"it stops at {local_time(due)} until {made['user']} signs in again with `rota login`"
        warn(f"{warning}, since the identity provider confirms them only then")


@token.command("ls")
@click.option("--all", "everybody", is_flag=True, help="List every user's tokens (administrators only).")
@options.as_json
def list_tokens(everybody: bool, as_json: bool) -> None:
    """List the tokens that still work.

    \b
    Example:
      rota token ls
    """
    tokens: list[wire.TokenInfo] = Client()._transport.call("GET", "/tokens", everybody=everybody)
    print_listing(tokens, ["ID", "USER", "CREATED", "EXPIRES", "NAME"], _row, as_json)


def _row(t: wire.TokenInfo) -> list[object]:
    return [t["id"], t["user"], local_time(t["created_at"]), local_time(t["expires_at"]), t["name"]]


@token.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
def revoke(ids: tuple[str, ...]) -> None:
    """Revoke tokens. They stop working at once.

    \b
    Example:
      rota token revoke 3fa9c01b7e
    """
    transport = Client()._transport

    def revoke_one(id: str) -> None:
        transport.call("DELETE", path_of("tokens", id))
        say(f"token {id} revoked")

    options.for_each(ids, revoke_one)
