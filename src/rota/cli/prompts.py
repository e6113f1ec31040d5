import os
import sys
from urllib.parse import urlsplit

import click

from rota.cli.output.tables import warn
from rota.client.transport import Transport
from rota.errors import InvalidInput


def read_hidden(label: str, *, twice: bool = False) -> str:
    """Reads a value from the terminal without echo, or else one line of standard input."""
    if sys.stdin.isatty():
        return str(click.prompt(label, hide_input=True, confirmation_prompt=twice, err=True))
    if not (line := sys.stdin.buffer.readline(8192).decode("utf-8-sig", "replace").rstrip("\r\n")):
        raise InvalidInput(f"no {label.lower()} was given; type it, or pipe it in")
    return line


def open_in_browser(url: str) -> bool:
    """Opens the URL. Returns False if there is no display, since a text browser would take the terminal."""
    import webbrowser

    can_show = sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys()
    return bool(can_show) and url.startswith(("https://", "http://")) and webbrowser.open(url)


def warn_of_another_machine(transport: Transport) -> bool:
    """Warns if the server is on another machine: a link opened here would go to whoever has its port here."""
    if name := transport.other_machine():
        port = urlsplit(transport.url).port
        advice = f"open the link only through `ssh -L {port}:127.0.0.1:{port} {name}`"
        warn(f"the server is on {name}; {advice}")
    return name is not None
