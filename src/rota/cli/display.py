"""Tables, times and messages for a terminal."""

import json
import re
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import IO

import click

from rota.text import format_duration

# Also those that turn the direction of writing, and so could make code read as something else.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COLOURS = {
    "running": "cyan",
    "succeeded": "green",
    "failed": "red",
    "paused": "yellow",
    "stopping": "yellow",
}


def inert(text: object) -> str:
    """Users' text, with nothing in it that a terminal would obey."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(text))


def say(message: str, *, label: str = "rota", colour: str | None = None) -> None:
    """A line for the person, on standard error, where it never mixes with a job's output."""
    click.echo(f"{click.style(label + ':', fg=colour, bold=True)} {inert(message)}", err=True)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def write_csv(file: IO[str], header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    import csv

    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.6f}".rstrip("0").rstrip(".")
    # A spreadsheet would run it as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


def coloured_state(state: str) -> str:
    return click.style(state, fg=_COLOURS.get(state.strip()))


def ago(timestamp: str) -> str:
    seconds = (datetime.now(UTC) - datetime.fromisoformat(timestamp)).total_seconds()
    return f"{format_duration(round(seconds)).split()[0]} ago"


def local_time(timestamp: str) -> str:
    return datetime.fromisoformat(timestamp).astimezone().strftime("%Y-%m-%d %H:%M:%S")


def print_facts(facts: Mapping[str, object]) -> None:
    """Those that have a value."""
    width = max(map(len, facts)) + 1
    for label, value in facts.items():
        if value not in (None, ""):
            click.echo(f"  {label:<{width}} {inert(value)}")


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]], indent: str = "") -> None:
    """On a terminal, the last column is cut to fit."""
    table = [["-" if cell is None else inert(cell) for cell in row] for row in (header, *rows)]
    widths = [max(_width(row[column]) for row in table) for column in range(len(header) - 1)]
    columns = _terminal_columns() if sys.stdout.isatty() else 0
    room = max(columns - len(indent) - sum(widths) - 2 * len(widths), 20)
    lines = []
    for *cells, last in table:
        padded = [cell + " " * (width - _width(cell)) for cell, width in zip(cells, widths, strict=True)]
        if columns and len(last) > room:
            last = last[: room - 1] + "…"
        if "STATE" in header[:-1]:
            padded[header.index("STATE")] = coloured_state(padded[header.index("STATE")])
        lines.append((indent + "  ".join([*padded, last])).rstrip())
    click.echo("\n".join([click.style(lines[0], bold=True), *lines[1:]]))


def _terminal_columns() -> int:
    from shutil import get_terminal_size  # Slow to import, and a pipe has no need of it.

    return get_terminal_size().columns


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
