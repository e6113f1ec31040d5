"""Follows the event files and CSV logs of one run, and turns what they gain into lines of its record.

A backend finds the files, reads the ranges that it is asked for, and stores the lines.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from rota.metrics import record
from rota.metrics.csv_logs import CsvReader
from rota.metrics.events import EventReader
from rota.metrics.points import CSV, EVENTS, MAX_NAME, MAX_SERIES

EVENT_FILES, CSV_FILES = ".tfevents.", "metrics.csv"
"""The one is part of a file's name, and the other all of it."""
OUTPUTS_PREFIX, CHECKPOINTS_PREFIX = "ROTA_OUTPUT_DIR/", "ROTA_CHECKPOINT_DIR/"
"""The paths of files in those folders start so. Other paths are relative to the working folder."""
MAX_FILES = 1000
_OVERLAP = 64
"""So many bytes are read again before each range, to see that the file has only grown."""
_LINE_BYTES, _POINT_BYTES = 128 * 1024, 48
_NOTED_EVERY = 16 * 1024**2
"""After this much of a file with no scalar in it, a line notes how far it has been read."""
_MOST_WARNINGS = 3


def kind_of(name: str) -> str | None:
    """What a file holds, by its name."""
    return EVENTS if EVENT_FILES in name else CSV if name == CSV_FILES else None


class Range(NamedTuple):
    path: str
    offset: int
    length: int


class _File:
    def __init__(self, kind: str, version: int = 0, offset: int = 0) -> None:
        self.kind, self.version = kind, version
        self.reader = EventReader() if kind == EVENTS else CsvReader()
        self.offset = self.noted_at = offset
        """All before it has been fetched."""
        self.last_bytes = self.unread = b""
        self.stamp: object = None
        self.is_behind = self.has_crlf = False


class Follower:
    def __init__(self, run: int, mask: Callable[[str], str]) -> None:
        """`mask` takes secrets out of a name."""
        self._run, self._mask = run, mask
        self._files: dict[str, _File] = {}
        self._recalled: dict[str, dict[str, Any]] = {}
        self._names: dict[str, str] = {}
        self._warnings: dict[str, None] = {}

    @property
    def warnings(self) -> list[str]:
        """For when the run has ended."""
        unfinished = (
            f"the last row of {self._shown(path)} has no line end, so it may be cut off, and is no metric"
            for path, file in self._files.items()
            if file.kind == CSV and file.unread.strip()
        )
        return [*self._warnings, *unfinished][:_MOST_WARNINGS]

    def recall(self, entries: Iterable[dict[str, Any]]) -> None:
        """Goes on from what another follower of this run has recorded."""
        for entry in entries:
            if entry["run"] == self._run:
                self._recalled[entry["path"]] = {name: entry[name] for name in ("version", "read")}

    def see(self, path: str, stamp: object) -> bool:
        """Returns whether it follows the file. `stamp` is anything that changes when the file does."""
        if (file := self._files.get(path)) is None:
            if (kind := kind_of(path.rpartition("/")[2])) is None:
                return False
            if len(self._files) >= MAX_FILES:
                self._warnings[f"metrics are read from a task's first {MAX_FILES:,} files only"] = None
                return False
            file = self._files[path] = self._opened(kind, self._recalled.get(self._shown(path)))
        file.is_behind |= stamp != file.stamp and not file.reader.is_lost
        file.stamp = stamp
        return True

    def next_range(self, length: int) -> Range | None:
        """What to read next, if anything. The files take turns, so that a huge one holds up no other."""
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
            # Lightning writes its whole CSV log anew for each new column.
            again = self._files[asked.path] = _File(file.kind, file.version + 1)
            again.stamp, again.is_behind = file.stamp, True
            return b""
        data, file.last_bytes = data[len(file.last_bytes) :], data[-_OVERLAP:]
        file.offset += len(data)
        file.has_crlf |= file.kind == CSV and b"\r" in data
        return self._lines(asked.path, file, file.unread + data)

    def last_rows(self) -> bytes:
        """Returns lines for the CSV rows that lack only a line end. Call it only if the run has succeeded."""
        # Python's csv module, which Lightning uses, ends every row, with CRLF. So such a row was cut off.
        return b"".join(
            self._lines(path, file, file.unread + b"\n")
            for path, file in self._files.items()
            if file.kind == CSV and file.unread and not file.has_crlf
        )

    def _opened(self, kind: str, recalled: dict[str, Any] | None) -> _File:
        if recalled is None:
            return _File(kind)
        # A CSV log is read again, for its header.
        return (
            _File(kind, recalled["version"], recalled["read"])
            if kind == EVENTS
            else _File(kind, recalled["version"] + 1)
        )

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
        file.unread = b"" if file.reader.is_lost else data[done:]
        if done > len(data):
            file.offset, file.last_bytes = start + done, b""
            file.is_behind = True
        file.is_behind &= not file.reader.is_lost
        if file.reader.has_damage:
            cost = "the points after that are missing" if file.reader.is_lost else "some points are missing"
            self._warnings[f"{self._shown(path)} cannot be read in part, so {cost} from the metrics"] = None
        if not batches[0] and start + done < file.noted_at + _NOTED_EVERY:
            return b""
        about = {"kind": file.kind, "path": self._shown(path), "run": self._run, "version": file.version}
        # Only the last line moves the place, so a follower that dies between two loses nothing.
        places, file.noted_at = [*[start] * (len(batches) - 1), start + done], start + done
        return b"".join(
            record.encode(about | {"read": place, "series": batch})
            for place, batch in zip(places, batches, strict=True)
        )

    def _name_for(self, tag: str) -> str:
        """It is empty for a tag that is left out."""
        if not tag or len(tag) > MAX_NAME or len(self._names) >= MAX_SERIES:
            if tag:
                limits = f"the first {MAX_SERIES:,} names of up to {MAX_NAME} characters"
                self._warnings[f"metrics are read from a task's files only under {limits}"] = None
            return ""
        self._names[tag] = self._shown(tag)
        return self._names[tag]

    def _shown(self, text: str) -> str:
        return "".join(letter if letter.isprintable() else "?" for letter in self._mask(text))
