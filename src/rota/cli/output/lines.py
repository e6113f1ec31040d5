from collections.abc import Iterable, Mapping

import click

from rota.cli.output.tables import inert


def print_lines(title: str, lines: Iterable[str], colours: Mapping[str, str] | None = None) -> None:
    """Prints users' lines under a heading. `colours` goes by a line's first character."""
    click.secho(f"\n{inert(title)}", bold=True)
    for line in lines:
        click.secho("  " + inert(line.expandtabs(4).removesuffix("\r")), fg=(colours or {}).get(line[:1]))


def print_diff(title: str, lines: Iterable[str]) -> None:
    print_lines(title, lines, {"+": "green", "-": "red"})
