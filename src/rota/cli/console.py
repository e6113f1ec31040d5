"""`rota console`."""

from urllib.parse import urlsplit

import click

from rota import wire
from rota.cli.display import inert, say
from rota.cli.prompts import open_in_browser
from rota.client.client import Client


@click.command()
@click.option("--no-open", is_flag=True, help="Only print the link.")
def console(no_open: bool) -> None:
    """Open the web console in a browser, signed in as you. The link works once, within ten minutes.

    \b
    Examples:
      rota console
      rota console --no-open
    """
    transport = Client()._transport
    link: wire.ConsoleLink = transport.call("POST", "/login/links")
    # Behind a proxy that adds TLS, the server does not know its own address.
    parts = urlsplit(link["url"])
    url = f"{transport.url.rstrip('/')}{parts.path}#{parts.fragment}"
    click.echo(inert(url))
    # A browser here would hand the link to whoever has that port on this machine.
    if name := transport.other_machine():
        port = urlsplit(url).port
        say(f"the server is on {name}; open the link only through `ssh -L {port}:127.0.0.1:{port} {name}`")
    elif not (no_open or open_in_browser(url)):
        say("no browser can be opened here; open the link yourself, from another machine through `ssh -L`")
