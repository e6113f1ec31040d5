"""Copies the log of a pod that has no spool, from the kubelet.

It can be asked only for what came from a whole second on. So the cursor is a second and a count of the
lines seen in it, and that many are dropped after a reconnect.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from rota.backends.masking import Masker

_STAMP = re.compile(rb"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\.\d+(Z|[-+]\d\d:\d\d) ")
_MAX_LINE_BYTES = 16 * 1024**2
ROTATED = b"[rota: gap: output may be missing here, because the kubelet rotated this log]\n"


@dataclass
class Cursor:
    container: str = ""
    """The id is that of the container's run, since a container that restarts has a new log."""
    second: str = ""
    lines: int = 0


class LogReader:
    """Parses the bytes of one connection, which must be opened with `cursor.second` as `sinceTime`."""

    def __init__(self, cursor: Cursor, secrets: Iterable[str]) -> None:
        self._cursor = cursor
        self._masker = Masker(secrets)
        self._repeats = cursor.lines
        self._open_line = bytearray()

    def feed(self, data: bytes) -> bytes:
        """Returns the new whole lines without their timestamps, and moves the cursor past them."""
        self._open_line += data
        if b"\n" not in data and len(self._open_line) < _MAX_LINE_BYTES:
            return b""
        *lines, rest = bytes(self._open_line).split(b"\n")
        lines, self._open_line = lines or [rest], bytearray(rest if lines else b"")
        return self._masker.feed(b"".join(map(self._take, lines))) + self._masker.finish()

    def finish(self) -> bytes:
        """Returns the last line of a container that has ended, which will never get its newline."""
        return self.feed(b"\n") if self._open_line else b""

    def _take(self, line: bytes) -> bytes:
        cursor, gap = self._cursor, b""
        if (stamp := _STAMP.match(line)) is None:
            return b"" if self._repeats else line + b"\n"
        second = (stamp[1] + stamp[2]).decode()
        if self._repeats and second == cursor.second:
            self._repeats -= 1
            return b""
        if self._repeats:
            self._repeats, gap = 0, ROTATED
        if second > cursor.second:
            cursor.second, cursor.lines = second, 0
        cursor.lines += second == cursor.second
        return gap + line[stamp.end() :] + b"\n"
