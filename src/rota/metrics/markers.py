"""Finds `::metric` and `::value` in a line of output. Supervisors load this, so it imports little."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

MAX_REPORT = 16 * 1024
METRIC, VALUE = "::metric", "::value"
MASK = "***"
"""This text replaces a secret in a log."""

_MARKER = re.compile(r"(::metric|::value)(?=[ \t])")
_COLOURS = re.compile(r"\x1b\[[0-9;:?]{0,40}+[A-Za-z]|\x1b\(B")
_SOURCE_CODE = re.compile(r"""(?:\b(?:echo|printf)(?: -\w{1,3})? \$?["']?|\(f?["'])(?:\\n)?$""")
"""Tracebacks, make and `set -x` show the command that prints a marker, and that is not a report."""
_SOURCE_LOCATION = re.compile(r" (?:[\w.-]{1,100}\.py|<\w{1,20}>):\d{1,6}$")
"""Rich ends a log line with its source location."""
_END_OF_STRING = {quote: re.compile(rf"(?:[^{quote}\\]++|\\.)*") for quote in "\"'"}


def without_colours(text: str) -> str:
    return _COLOURS.sub("", text) if "\x1b" in text else text


def reports_in(line: str, marker: str) -> Iterator[str]:
    """Yields what follows each such marker. Two processes that print at once can share a line."""
    before, *rest = _MARKER.split(_message_of(line, marker) if line.startswith('{"') else line)
    for found, report in zip(rest[::2], rest[1::2], strict=True):
        if before and _SOURCE_CODE.search(before[-20:]):
            return
        if found == marker and len(report) <= MAX_REPORT:
            if before.endswith(('"', "'")):
                yield _unquoted(report, before[-1])
            else:
                yield _SOURCE_LOCATION.sub("", report.rstrip()) if before else report
        before = ""


def _message_of(line: str, marker: str) -> str:
    """Returns the shortest message with the marker, since a JSON logger may repeat it in a longer line."""
    messages: list[str] = []

    def collect(pairs: list[tuple[str, object]]) -> None:
        messages.extend(value for _, value in pairs if isinstance(value, str) and marker in value)

    with suppress(ValueError, RecursionError):
        json.loads(line, object_pairs_hook=collect)
    return min(messages, key=len, default=line).rstrip()


def _unquoted(report: str, quote: str) -> str:
    """Returns the text up to the closing quote, for a logger that writes `msg="…"`."""
    inside = _END_OF_STRING[quote].match(report)
    return re.sub(r"""\\(["'\\])""", r"\1", inside[0]) if inside else report
