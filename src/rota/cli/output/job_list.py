"""Prints the table of `rota ls`."""

import sys
from collections.abc import Sequence

from rota.cli.output.tables import ago, print_table, terminal_columns
from rota.text import distinct_texts, format_duration, shorten
from rota.wire import ListedJob

_MAX_NAME = 40
_MIN_WIDTH = 50


def print_jobs(jobs: Sequence[ListedJob], metrics: Sequence[str], *, has_owners: bool) -> None:
    columns: dict[str, Sequence[object]] = {
        "ID": [job["id"] for job in jobs],
        "NAME": [shorten(job["name"], _MAX_NAME, tail=10) for job in jobs],
    }
    if has_owners:
        columns |= {"OWNER": [job["owner"] for job in jobs], "QUEUE": [job["queue"] for job in jobs]}
    columns["STATE"] = [job["state"] for job in jobs]
    columns["SUBMITTED"] = [ago(job["submitted_at"]) for job in jobs]
    # A narrow terminal needs the room for the command and the reason.
    if not (sys.stdout.isatty() and terminal_columns() < _MIN_WIDTH + 12 * (len(columns) + len(metrics))):
        columns["DURATION"] = [
            None if job["duration"] is None else format_duration(job["duration"]) for job in jobs
        ]
    values = [_numbers([job["metrics"].get(name) for job in jobs]) for name in metrics]
    commands = [job["detail"] for job in jobs]
    reasons = ["" if job["state"] == "succeeded" else job["reason"] for job in jobs]
    rows = list(zip(*columns.values(), *values, commands, reasons, strict=True))
    header = [*columns, *metrics, "COMMAND", "REASON"]
    print_table(header, rows, shares_width=True)


def _numbers(values: Sequence[float | str | None]) -> list[str | None]:
    texts = iter(distinct_texts([value for value in values if isinstance(value, int | float)]))
    return [next(texts) if isinstance(value, int | float) else value for value in values]
