"""Encodes and reads a task's record of points, which holds what was read from its event files and CSV logs.

The record outlasts those files. Like a log it only grows, so a position in it is a byte offset. Each line is
a JSON object with a file's `kind`, `path` and `version`, the task's `run`, how far the file has been `read`,
and `series`, which maps names to a list of steps and a list of values. A line cut off by a crash is skipped.
"""

import json
import math
from array import array
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from rota.metrics.points import Points, Source

MAX_LINE_BYTES = 512 * 1024
_MAX_SOURCES = 20_000
_MAX_PATH_CHARS = 300
"""A source's key must fit in an index of the database."""


def encode(entry: dict[str, Any]) -> bytes:
    # The leading line break ends any line that a crash cut off.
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
        """Each source maps to the version of its file that its last points came from."""

    def whole_until(self, data: bytes, start: int) -> int:
        end = max(data.rfind(b"\n", start) + 1, start)
        return len(data) if len(data) - end > MAX_LINE_BYTES else end

    def read(self, data: bytes, start: int, end: int) -> dict[str, Points]:
        found: dict[str, Points] = {}
        for entry in entries_in(data[start:end]):
            for name, (steps, values) in entry["series"].items():
                key = Source(entry["kind"], name, entry["path"][-_MAX_PATH_CHARS:], entry["run"]).key
                if key not in self._versions and len(self._versions) >= _MAX_SOURCES:
                    continue
                points = found.setdefault(key, Points())
                if self._versions.get(key, entry["version"]) != entry["version"]:
                    points.add(math.nan, math.nan)
                self._versions[key] = entry["version"]
                points.extend(Points(array("d", steps), array("d", values)))
        return found
