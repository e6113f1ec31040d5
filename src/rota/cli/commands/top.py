import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import click

from rota.cli import options
from rota.cli.output.activity import headline, sections
from rota.cli.output.tables import print_json, print_table
from rota.client.client import Client
from rota.client.transport import Transport
from rota.errors import RateLimited, Unavailable
from rota.text import format_duration
from rota.wire.activity import Activity

_PATIENCE = 3.0
"""The view says that it is out of date once an answer is this late."""


@click.command()
@click.option(
    "--every",
    type=click.FloatRange(0.1, 3600),
    default=2,
    metavar="SECONDS",
    show_default=True,
    help="How often to refresh.",
)
@options.limit(100, "rows of each table", 1000)
@options.as_json
def top(every: float, limit: int, as_json: bool) -> None:
    """Watch the GPUs, the queues, and the running and waiting jobs. Press q to quit.

    In a pipe, or with --json, it prints the view once.

    \b
    Examples:
      rota top
      rota top --json
    """
    transport = Client()._transport
    activity: Activity = transport.call("GET", "/activity", limit=limit)
    if as_json:
        print_json(activity)
    elif sys.stdout.isatty() and os.environ.get("TERM") not in ("dumb", "unknown"):
        with suppress(KeyboardInterrupt):
            _watch(_Feed(transport, activity, every, limit))
    else:
        click.echo(headline(activity))
        for section in sections(activity):
            click.echo()
            print_table(section.header, section.rows)
            if more := section.total - len(section.rows):
                click.echo(f"and {more:,} more; see them with --limit")


class _Feed:
    """Asks the server on a thread of its own, so that keys and resizes work while the server is away."""

    def __init__(self, transport: Transport, first: Activity, every: float, limit: int) -> None:
        self._transport, self._every, self._limit = transport, every, limit
        self.latest, self._heard_at = first, time.monotonic()
        self._error: Exception | None = None

    def run(self, on_news: Callable[[], None]) -> None:
        took = 0.0
        while self._error is None:
            # A slow server gets a rest as long as its answer took.
            time.sleep(max(self._every, min(took, _PATIENCE)))
            # A request would start a personal server that its owner has stopped.
            if self._transport.is_personal and not self._transport.home.address():
                continue
            began = time.monotonic()
            try:
                self.latest = self._transport.call("GET", "/activity", limit=self._limit)
                self._heard_at = time.monotonic()
            except (Unavailable, RateLimited):
                pass
            except Exception as error:
                self._error = error
            took = time.monotonic() - began
            on_news()

    def problem(self) -> str | None:
        """Says if the view is out of date. Raises an error that waiting would not mend."""
        if self._error:
            raise self._error
        if (silence := time.monotonic() - self._heard_at) > self._every + _PATIENCE:
            return f"The server has not answered for {format_duration(round(silence))}; still trying."
        return None


def _watch(feed: _Feed) -> None:
    from rota.cli.output.screen import Screen

    screen = Screen()
    threading.Thread(target=feed.run, args=[screen.wake], daemon=True).start()
    with screen.opened():
        while True:
            activity = feed.latest
            screen.show(headline(activity), feed.problem(), sections(activity))
            if not screen.wait(1):
                return
