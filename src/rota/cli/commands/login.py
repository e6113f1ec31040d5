import getpass
import ipaddress
import os
import sys
from contextlib import suppress
from pathlib import Path

import click

from rota import wire
from rota.cli import options
from rota.cli.output.tables import inert, local_time, print_json, print_table, say, warn
from rota.cli.prompts import open_in_browser, read_hidden
from rota.client import login as saved
from rota.client.client import Client
from rota.client.transport import Transport, split_url
from rota.errors import InvalidInput, Unauthorized, Unavailable
from rota.home import Home


@click.command()
@click.argument("url", required=False)
@click.option("--user", "-u", help="Sign in as this user, with a password.")
@click.option("--token", "with_token", is_flag=True, help="Sign in with a token.")
@click.option(
    "--ca-file",
    type=click.Path(exists=True, dir_okay=False),
    help="The CA certificate to verify the server with.",
)
@click.option("--insecure", is_flag=True, help="Allow plain HTTP to another machine.")
@click.option("--no-open", is_flag=True, help="Print the sign-in link without opening a browser.")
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
    known_ca_file = before.ca_file if before and before.url == url else None
    ca_file = ca_file or os.environ.get("ROTA_CA_FILE") or known_ca_file
    ca_file = ca_file and str(Path(ca_file).resolve())
    anonymous = Transport(url, None, home, ca_file)
    has_provider, until = anonymous.call("GET", "/login")["sso"], ""
    if with_token:
        token = read_hidden("Token").strip()
    else:
        uses_sso = has_provider and not user
        made = _through_provider(anonymous, no_open) if uses_sso else _with_password(anonymous, user)
        token, until = made["token"], f", until {local_time(made['expires_at'])}"
    name = Transport(url, token, home, ca_file).call("GET", "/me")["name"]
    saved.save(home, saved.Login(url, token, ca_file, is_own=not with_token))
    say(f"signed in to {url} as {name}{until}")
    for variable, value in (("ROTA_URL", url), ("ROTA_TOKEN", token)):
        if os.environ.get(variable, "").strip().rstrip("/") not in ("", value):
            warn(f"{variable} is set, and overrides this sign-in; unset it")


@click.command()
def logout() -> None:
    """Sign out. Later commands use your personal server again.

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
        warn(f"the token is forgotten here, but not revoked: {error}")
    say(f"signed out of {current.url}")


@click.command()
@options.as_json
def whoami(as_json: bool) -> None:
    """Show your user name, the server that you are using, and your roles.

    \b
    Example:
      rota whoami
    """
    transport = Client()._transport
    me: wire.UserInfo = transport.call("GET", "/me")
    if as_json:
        print_json(me)
        return
    organisation = f", of {me['organisation']}" if me["organisation"] else ""
    admin = ", an administrator" if me["is_admin"] else ""
    where = "the personal server" if transport.is_personal else transport.url
    click.echo(inert(f"{me['name']}{organisation}{admin}, on {where}"))
    if due := me.get("sign_in_by"):
        say(f"your tokens stop at {local_time(due)} until you sign in again with `rota login`")
    if me["roles"]:
        print_table(["QUEUE", "ROLES"], [(queue, ", ".join(roles)) for queue, roles in me["roles"].items()])
    elif not me["is_admin"]:
        say("you have no role in any queue; an administrator gives one with `rota queues grant`")


@click.command()
def passwd() -> None:
    """Change your password, and sign out everywhere else.

    The old and new passwords are asked for, or read as two lines of standard input.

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
    is_loopback = parts.hostname == "localhost"
    with suppress(ValueError):
        is_loopback = ipaddress.ip_address(parts.hostname or "").is_loopback
    if parts.scheme == "http" and not (is_loopback or insecure):
        advice = "use https, or --insecure"
        raise InvalidInput(f"{url} has no TLS, so others could read your password and token; {advice}")
    return url


def _with_password(transport: Transport, user: str | None) -> wire.NewToken:
    if not user:
        user = click.prompt("User", getpass.getuser(), err=True) if sys.stdin.isatty() else getpass.getuser()
    credentials = {"user": str(user).strip().lower(), "password": read_hidden("Password")}
    made: wire.NewToken = transport.call("POST", "/login", credentials)
    return made


def _through_provider(transport: Transport, no_open: bool) -> wire.NewToken:
    started: wire.SignInStart = transport.call("POST", "/login/sso/start")
    say("sign in at this address, and paste the code that you are shown:")
    click.echo(inert(started["url"]), err=True)
    if sys.stdin.isatty() and not no_open:
        open_in_browser(started["url"])
    answer = {"ticket": started["ticket"], "code": read_hidden("Code").strip()}
    made: wire.NewToken = transport.call("POST", "/login/sso/finish", answer)
    return made
