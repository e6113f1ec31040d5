from urllib.parse import urlsplit

import click

from rota import wire
from rota.cli.output.tables import inert, say
from rota.cli.prompts import open_in_browser, warn_of_another_machine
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
    if not (warn_of_another_machine(transport) or no_open or open_in_browser(url)):
        say("no browser can be opened here; open the link yourself, from another machine through `ssh -L`")
