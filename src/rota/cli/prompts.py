"""Asking for what must not stand on a command line, and opening a browser."""

import os
import sys
from urllib.parse import urlsplit

import click

from rota.cli.display import say
from rota.client.transport import Transport
from rota.errors import InvalidInput


def read_hidden(label: str, *, twice: bool = False) -> str:
    """From the terminal, or else one line of standard input."""
    if sys.stdin.isatty():
        return str(click.prompt(label, hide_input=True, confirmation_prompt=twice, err=True))
    if not (line := sys.stdin.buffer.readline(8192).decode("utf-8-sig", "replace").rstrip("\r\n")):
        raise InvalidInput(f"no {label.lower()} was given; type it, or pipe it in")
    return line


def open_in_browser(url: str) -> bool:
    """False with no screen, where a text browser would take over the terminal."""
    import webbrowser

    can_show = sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys()
    return bool(can_show) and url.startswith(("https://", "http://")) and webbrowser.open(url)


def warn_of_another_machine(transport: Transport) -> bool:
    """A browser here would hand a link to whoever has the server's port on this machine."""
    if name := transport.other_machine():
        port = urlsplit(transport.url).port
        advice = f"open the link only through `ssh -L {port}:127.0.0.1:{port} {name}`"
        say(f"the server is on {name}; {advice}", label="warning", colour="yellow")
    return name is not None
