"""Finds `::metric` and `::value` in a line of output. Supervisors load this, so it imports little."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

MAX_REPORT = 16 * 1024
METRIC, VALUE = "::metric", "::value"
MASK = "***"
"""It stands in a log in place of a secret."""

_MARKER = re.compile(r"(::metric|::value)(?=[ \t])")
_COLOURS = re.compile(r"\x1b\[[0-9;:?]{0,40}+[A-Za-z]|\x1b\(B")
_SOURCE_CODE = re.compile(r"""(?:\b(?:echo|printf)(?: -\w{1,3})? \$?["']?|\(f?["'])(?:\\n)?$""")
"""A traceback, make and `set -x` show the command that prints a marker, which is no report."""
_PLACE_IN_THE_CODE = re.compile(r" (?:[\w.-]{1,100}\.py|<\w{1,20}>):\d{1,6}$")
"""Rich ends a log line with this."""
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
                yield _PLACE_IN_THE_CODE.sub("", report.rstrip()) if before else report
        before = ""


def _message_of(line: str, marker: str) -> str:
    """A logger that writes JSON may have the report twice: by itself, and within a formatted line."""
    messages: list[str] = []

    def collect(pairs: list[tuple[str, object]]) -> None:
        messages.extend(value for _, value in pairs if isinstance(value, str) and marker in value)

    with suppress(ValueError, RecursionError):
        json.loads(line, object_pairs_hook=collect)
    return min(messages, key=len, default=line).rstrip()


def _unquoted(report: str, quote: str) -> str:
    """A logger may put the report in quotes, as in `msg="…"`."""
    inside = _END_OF_STRING[quote].match(report)
    return re.sub(r"""\\(["'\\])""", r"\1", inside[0]) if inside else report
