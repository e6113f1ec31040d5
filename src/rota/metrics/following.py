"""Follows the event files and CSV logs of one run, and turns new points into lines of the task's record.

A backend finds the files, reads the ranges that the follower asks for, and stores the lines.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from rota.metrics import record
from rota.metrics.csv_logs import CsvReader
from rota.metrics.events import EventReader
from rota.metrics.points import CSV, EVENTS, MAX_NAME, MAX_SERIES

EVENT_FILES, CSV_FILES = ".tfevents.", "metrics.csv"
"""An event file's name contains the first text. A CSV log's name is exactly the second."""
OUTPUTS_PREFIX, CHECKPOINTS_PREFIX = "ROTA_OUTPUT_DIR/", "ROTA_CHECKPOINT_DIR/"
"""Paths in those two folders have these prefixes. Other paths are relative to the working folder."""
MAX_FILES = 1000
_OVERLAP = 64
"""This many bytes are read again before each range, to check that the file has only grown."""
_LINE_BYTES, _POINT_BYTES = 128 * 1024, 48
_PROGRESS_BYTES = 16 * 1024**2
"""After this many bytes with no scalar, a line records how far the file has been read."""
_MAX_WARNINGS = 3


def kind_of(name: str) -> str | None:
    return EVENTS if EVENT_FILES in name else CSV if name == CSV_FILES else None


class Range(NamedTuple):
    path: str
    offset: int
    length: int


class _File:
    def __init__(self, kind: str, version: int = 0, offset: int = 0) -> None:
        self.kind, self.version = kind, version
        self.reader = EventReader() if kind == EVENTS else CsvReader()
        self.offset = self.recorded_at = offset
        """Everything before `offset` has been fetched."""
        self.last_bytes = self.unread = b""
        self.stamp: object = None
        self.is_behind = self.has_crlf = False


class Follower:
    def __init__(self, run: int, mask: Callable[[str], str]) -> None:
        """`mask` hides the secrets in a name."""
        self._run, self._mask = run, mask
        self._files: dict[str, _File] = {}
        self._recalled: dict[str, dict[str, Any]] = {}
        self._names: dict[str, str] = {}
        self._warnings: dict[str, None] = {}

    @property
    def warnings(self) -> list[str]:
        """Returns the warnings about the run's files. Read them only once the run has ended."""
        unfinished = (
            f"the last row of {self._shown(path)} has no line end, so it may be cut off, and is no metric"
            for path, file in self._files.items()
            if file.kind == CSV and file.unread.strip()
        )
        return [*self._warnings, *unfinished][:_MAX_WARNINGS]

    def recall(self, entries: Iterable[dict[str, Any]]) -> None:
        """Resumes from what an earlier follower of this run recorded."""
        for entry in entries:
            if entry["run"] == self._run:
                self._recalled[entry["path"]] = {name: entry[name] for name in ("version", "read")}

    def see(self, path: str, stamp: object) -> bool:
        """Notes a file, and returns whether it is followed. `stamp` is anything that changes with it."""
        if (file := self._files.get(path)) is None:
            if (kind := kind_of(path.rpartition("/")[2])) is None:
                return False
            if len(self._files) >= MAX_FILES:
                self._warnings[f"metrics are read from a task's first {MAX_FILES:,} files only"] = None
                return False
            file = self._files[path] = self._opened(kind, self._recalled.get(self._shown(path)))
        file.is_behind |= stamp != file.stamp and not file.reader.is_unreadable
        file.stamp = stamp
        return True

    def next_range(self, length: int) -> Range | None:
        """Returns the next range to read, if any. Files alternate, so that a huge one delays no other."""
        for path, file in self._files.items():
            if file.is_behind:
                overlap = len(file.last_bytes)
                return Range(path, file.offset - overlap, overlap + max(length, len(file.unread)))
        return None

    def take(self, asked: Range, data: bytes | None) -> bytes:
        """Returns lines for the record. `data` is None if the file cannot be read."""
        file = self._files[asked.path] = self._files.pop(asked.path)
        if asked.offset != file.offset - len(file.last_bytes):
            return b""
        file.is_behind = data is not None and len(data) == asked.length
        if data is None:
            return b""
        if not data.startswith(file.last_bytes):
            # Lightning rewrites its whole CSV log for each new column.
            again = self._files[asked.path] = _File(file.kind, file.version + 1)
            again.stamp, again.is_behind = file.stamp, True
            return b""
        data, file.last_bytes = data[len(file.last_bytes) :], data[-_OVERLAP:]
        file.offset += len(data)
        file.has_crlf |= file.kind == CSV and b"\r" in data
        return self._lines(asked.path, file, file.unread + data)

    def last_rows(self) -> bytes:
        """Returns lines for the CSV rows that lack only a line end. Call it only if the run has succeeded."""
        # Lightning's csv module ends every row with CRLF, so in such a file an unended row was cut off.
        return b"".join(
            self._lines(path, file, file.unread + b"\n")
            for path, file in self._files.items()
            if file.kind == CSV and file.unread and not file.has_crlf
        )

    def _opened(self, kind: str, recalled: dict[str, Any] | None) -> _File:
        if recalled is None:
            return _File(kind)
        if kind == EVENTS:
            return _File(kind, recalled["version"], recalled["read"])
        # A CSV log is read again, for its header.
        return _File(kind, recalled["version"] + 1)

    def _lines(self, path: str, file: _File, data: bytes) -> bytes:
        batches: list[dict[str, tuple[list[float], list[float]]]] = [{}]
        size = 0

        def add(tag: str, step: float, value: float) -> None:
            nonlocal size
            if not (name := self._names.get(tag) or self._name_for(tag)):
                return
            if size > _LINE_BYTES:
                batches.append({})
                size = 0
            if (series := batches[-1].get(name)) is None:
                series = batches[-1][name] = [], []
                size += 12 * len(name)
            series[0].append(step)
            series[1].append(value)
            size += _POINT_BYTES

        start = file.offset - len(data)
        done = file.reader.read(data, add)
        file.unread = b"" if file.reader.is_unreadable else data[done:]
        if done > len(data):
            file.offset, file.last_bytes = start + done, b""
            file.is_behind = True
        file.is_behind &= not file.reader.is_unreadable
        if file.reader.has_damage:
            which = "the points after that" if file.reader.is_unreadable else "some points"
            warning = f"{self._shown(path)} cannot be read in part, so {which} are missing from the metrics"
            self._warnings[warning] = None
        if not batches[0] and start + done < file.recorded_at + _PROGRESS_BYTES:
            return b""
        about = {"kind": file.kind, "path": self._shown(path), "run": self._run, "version": file.version}
        # Only the last line advances the offset, so a follower that dies between two lines loses nothing.
        offsets, file.recorded_at = [*[start] * (len(batches) - 1), start + done], start + done
        return b"".join(
            record.encode(about | {"read": offset, "series": batch})
            for offset, batch in zip(offsets, batches, strict=True)
        )

    def _name_for(self, tag: str) -> str:
        """Returns the metric's name for a tag, or an empty string if the tag is left out."""
        if not tag or len(tag) > MAX_NAME or len(self._names) >= MAX_SERIES:
            if tag:
                limits = f"the first {MAX_SERIES:,} names of up to {MAX_NAME} characters"
                self._warnings[f"metrics are read from a task's files only under {limits}"] = None
            return ""
        self._names[tag] = self._shown(tag)
        return self._names[tag]

    def _shown(self, text: str) -> str:
        return "".join(character if character.isprintable() else "?" for character in self._mask(text))
