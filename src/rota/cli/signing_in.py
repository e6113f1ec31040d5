"""`rota login`, `logout`, `whoami` and `passwd`."""

import getpass
import ipaddress
import os
import sys
from contextlib import suppress
from pathlib import Path

import click

from rota import wire
from rota.cli import options
from rota.cli.display import inert, local_time, print_json, print_table, say
from rota.cli.prompts import open_in_browser, read_hidden
from rota.client import login as saved
from rota.client.client import Client
from rota.client.transport import Transport, split_url
from rota.errors import InvalidInput, Unauthorized, Unavailable
from rota.home import Home


@click.command()
@click.argument("url", required=False)
@click.option("--user", "-u", help="Sign in with this user's password.")
@click.option("--token", "with_token", is_flag=True, help="Use a token that you were given.")
@click.option(
    "--ca-file",
    type=click.Path(exists=True, dir_okay=False),
    help="The authority of the server's certificate.",
)
@click.option("--insecure", is_flag=True, help="Allow plain HTTP to another machine.")
@click.option("--no-open", is_flag=True, help="Only print the identity provider's address.")
def login(
    url: str | None, user: str | None, with_token: bool, ca_file: str | None, insecure: bool, no_open: bool
) -> None:
    """Sign in to a shared server, which later commands then use.

    A password or token is asked for, or read from standard input. With neither --user nor --token, the
    server's identity provider is used if it has one.

    \b
    Examples:
      rota login https://rota.example.org
      rota login https://rota.example.org --user alice
      rota login https://rota.example.org --token < token.txt
    """
    home = Home()
    before = saved.load(home)
    url = _chosen_url(url or os.environ.get("ROTA_URL") or (before.url if before else ""), insecure=insecure)
    ca_file = (
        ca_file
        or os.environ.get("ROTA_CA_FILE")
        or (before.ca_file if before and before.url == url else None)
    )
    ca_file = ca_file and str(Path(ca_file).resolve())
    anonymous = Transport(url, None, home, ca_file)
    has_provider, until = anonymous.call("GET", "/login")["sso"], ""
    if with_token:
        token = read_hidden("Token").strip()
    else:
        made = (
            _through_provider(anonymous, no_open)
            if has_provider and not user
            else _with_password(anonymous, user)
        )
        token, until = made["token"], f", until {local_time(made['expires_at'])}"
    name = Transport(url, token, home, ca_file).call("GET", "/me")["name"]
    saved.save(home, saved.Login(url, token, ca_file, is_own=not with_token))
    say(f"signed in to {url} as {name}{until}")
    for variable, value in (("ROTA_URL", url), ("ROTA_TOKEN", token)):
        if os.environ.get(variable, "").strip().rstrip("/") not in ("", value):
            say(
                f"{variable} is set, and goes before this sign-in; unset it", label="warning", colour="yellow"
            )


@click.command()
def logout() -> None:
    """End the sign-in. Commands go back to the personal server.

    \b
    Example:
      rota logout
    """
    home = Home()
    if (current := saved.load(home)) is None:
        say("you are not signed in")
        return
    home.login.unlink()
    try:
        if current.is_own:
            current.require_this_host()
            with suppress(Unauthorized):
                Transport(current.url, current.token, home, current.ca_file).call("POST", "/logout")
    except Unavailable as error:
        say(f"the token is forgotten here, but not revoked: {error}", label="warning", colour="yellow")
    say(f"signed out of {current.url}")


@click.command()
@options.as_json
def whoami(as_json: bool) -> None:
    """Say who you are to the server, and what your roles are.

    \b
    Example:
      rota whoami
    """
    transport = Client()._transport
    me: wire.UserInfo = transport.call("GET", "/me")
    if as_json:
        print_json(me)
        return
    about = [
        me["name"],
        me["organisation"] and f"of {me['organisation']}",
        me["is_admin"] and "an administrator",
    ]
    where = "the personal server" if transport.is_personal else transport.url
    click.echo(inert(f"{', '.join(each for each in about if each)}, on {where}"))
    if due := me.get("sign_in_by"):
        say(f"your tokens stop at {local_time(due)} until you sign in again with `rota login`")
    if me["roles"]:
        print_table(["QUEUE", "ROLES"], [(queue, ", ".join(roles)) for queue, roles in me["roles"].items()])
    elif not me["is_admin"]:
        say("you have no role in any queue; an administrator gives one with `rota queues grant`")


@click.command()
def passwd() -> None:
    """Change your password, and end your other sign-ins.

    The old and the new are asked for, or read as two lines of standard input.

    \b
    Example:
      rota passwd
    """
    change = {"old": read_hidden("Old password"), "new": read_hidden("New password", twice=True)}
    Client()._transport.call("PUT", "/me/password", change)
    say("your password is changed")
    say("tokens for scripts still work; if someone else may have made one, see `rota token ls`")


def _chosen_url(url: str, *, insecure: bool) -> str:
    if not (url := url.strip().rstrip("/")):
        raise click.UsageError("name the server, as in `rota login https://rota.example.org`")
    parts = split_url(url := url if "://" in url else f"https://{url}")
    is_near = parts.hostname == "localhost"
    with suppress(ValueError):
        is_near = ipaddress.ip_address(parts.hostname or "").is_loopback
    if parts.scheme == "http" and not (is_near or insecure):
        raise InvalidInput(
            f"{url} has no TLS, so others could read your password and token; use https, or --insecure"
        )
    return url


def _with_password(transport: Transport, user: str | None) -> wire.NewToken:
    if not user:
        user = click.prompt("User", getpass.getuser(), err=True) if sys.stdin.isatty() else getpass.getuser()
    credentials = {"user": str(user).strip().lower(), "password": read_hidden("Password")}
    made: wire.NewToken = transport.call("POST", "/login", credentials)
    return made


def _through_provider(transport: Transport, no_open: bool) -> wire.NewToken:
    begun: wire.SignInStart = transport.call("POST", "/login/sso/start")
    say("sign in at this address, and paste the code that you are shown:")
    click.echo(inert(begun["url"]), err=True)
    if sys.stdin.isatty() and not no_open:
        open_in_browser(begun["url"])
    answer = {"ticket": begun["ticket"], "code": read_hidden("Code").strip()}
    made: wire.NewToken = transport.call("POST", "/login/sso/finish", answer)
    return made
