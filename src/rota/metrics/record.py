"""A task's record of points: what has been read of its event files and CSV logs.

Like a log it only grows, so it outlasts the files, and a place in it is a byte offset. Each line is a JSON
object with a file's `kind`, `path` and `version`, the task's `run`, how far the file has been `read`, and
`series`, which maps names to a list of steps and a list of values. A line that a crash tore is passed over.
"""

import json
import math
from array import array
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from rota.metrics.points import Points, Source

LONGEST_LINE = 512 * 1024
_MOST_SOURCES = 20_000
_PATH_LETTERS = 300
"""A source's key must fit in an index of the database."""


def encode(entry: dict[str, Any]) -> bytes:
    # The line break before it ends whatever a crash has torn.
    return f"\n{json.dumps(entry, separators=(',', ':'))}\n".encode()


def entries_in(data: bytes) -> Iterator[dict[str, Any]]:
    for line in filter(None, data.split(b"\n")):
        with suppress(ValueError):
            if isinstance(entry := json.loads(line), dict):
                yield entry


class RecordReader:
    """Reads a record as `LogReader` reads a log."""

    def __init__(self, state: dict[str, Any]) -> None:
        self._versions: dict[str, int] = state.setdefault("keys", {})
        """The version of each source's file that its last points came from."""

    def whole_until(self, data: bytes, start: int) -> int:
        end = max(data.rfind(b"\n", start) + 1, start)
        return len(data) if len(data) - end > LONGEST_LINE else end

    def read(self, data: bytes, start: int, end: int) -> dict[str, Points]:
        found: dict[str, Points] = {}
        for entry in entries_in(data[start:end]):
            for name, (steps, values) in entry["series"].items():
                key = Source(entry["kind"], name, entry["path"][-_PATH_LETTERS:], entry["run"]).key
                if key not in self._versions and len(self._versions) >= _MOST_SOURCES:
                    continue
                points = found.setdefault(key, Points())
                if self._versions.get(key, entry["version"]) != entry["version"]:
                    points.add(math.nan, math.nan)
                self._versions[key] = entry["version"]
                points.extend(Points(array("d", steps), array("d", values)))
        return found
