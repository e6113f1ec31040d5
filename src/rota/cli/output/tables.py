import json
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import IO, TypeVar

import click

from rota.text import format_duration, shorten

Item = TypeVar("Item")

# This includes the bidirectional controls, which could make code read as something else.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MIN_CUT_WIDTH = 12
_MAX_SHARED_WIDTH = 160
_COLOURS = {
    "running": "cyan",
    "succeeded": "green",
    "failed": "red",
    "paused": "yellow",
    "stopping": "yellow",
}


def inert(text: object) -> str:
    """Escapes the control characters in a user's text, so that a terminal does not obey them."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(text))


def say(message: str, *, label: str = "rota", colour: str | None = None) -> None:
    """Prints a message on standard error, where it never mixes with a job's output."""
    click.echo(f"{click.style(label + ':', fg=colour, bold=True)} {inert(message)}", err=True)


def warn(*messages: str) -> None:
    for message in messages:
        say(message, label="warning", colour="yellow")


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def write_csv(file: IO[str], header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    import csv

    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if type(value) is float:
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
    """Prints each label and its value, leaving out the empty ones. A list gets a line for each item."""
    width = max(map(len, facts)) + 1
    for label, value in facts.items():
        if value not in (None, ""):
            for at, line in enumerate(value if isinstance(value, list) else [value]):
                click.echo(f"  {'' if at else label:<{width}} {inert(line)}")


def print_table(
    header: Sequence[str], rows: Sequence[Sequence[object]], indent: str = "", *, shares_width: bool = False
) -> None:
    """Prints aligned columns. On a terminal, the last column is cut to fit.

    With `shares_width`, the one before it is cut too, in its middle.
    """
    table = [["-" if cell is None else inert(cell) for cell in row] for row in (header, *rows)]
    *widths, last_width = (max(_width(row[column]) for row in table) for column in range(len(header)))
    columns = terminal_columns() if sys.stdout.isatty() else 0
    if shares_width:
        shared = columns - len(indent) - sum(widths[:-1]) - 2 * len(widths)
        most = max(shared - last_width, shared * 3 // 5, _MIN_CUT_WIDTH) if columns else _MAX_SHARED_WIDTH
        for row in table:
            row[-2] = shorten(row[-2], most, tail=most - most // 3 - 1)
        widths[-1] = max(_width(row[-2]) for row in table)
    space_left = max(columns - len(indent) - sum(widths) - 2 * len(widths), _MIN_CUT_WIDTH)
    lines = []
    for *cells, last in table:
        padded = [cell + " " * (width - _width(cell)) for cell, width in zip(cells, widths, strict=True)]
        if columns and len(last) > space_left:
            last = last[: space_left - 1] + "…"
        if "STATE" in header[:-1]:
            padded[header.index("STATE")] = coloured_state(padded[header.index("STATE")])
        lines.append((indent + "  ".join([*padded, last])).rstrip())
    click.echo("\n".join([click.style(lines[0], bold=True), *lines[1:]]))


def print_listing(
    items: Sequence[Item],
    header: Sequence[str],
    row_of: Callable[[Item], Sequence[object]],
    as_json: bool,
    *,
    if_empty: str = "",
) -> None:
    if as_json:
        print_json(items)
    elif if_empty and not items:
        say(if_empty)
    else:
        print_table(header, list(map(row_of, items)))


def terminal_columns() -> int:
    from shutil import get_terminal_size  # shutil is slow to import, and a pipe has no need of it.

    return get_terminal_size().columns


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
