"""Records when a log was written, so that the lines of several tasks can be shown in order.

The times are stored as a log is. Each record has an offset, and the time in milliseconds at which the bytes
from there on were written. Supervisors load this, so it imports little.
"""

import struct
from bisect import bisect_left, bisect_right
from collections.abc import Callable

_RECORD = struct.Struct("<QQ")
_PAGE = 1024 * _RECORD.size
_MAX_PAGES = 16
RECORD_BYTES = _RECORD.size


class Stamper:
    """Makes at most one record in each interval, which is how exact the order is."""

    def __init__(self, interval: float) -> None:
        self._interval, self._last = interval, 0.0

    def record(self, offset: int, now: float) -> bytes:
        if now < self._last + self._interval:
            return b""
        self._last = now
        return _RECORD.pack(offset, round(now * 1000))


class LogTimes:
    """Looks up times by bisection. If there are no records, every byte has the time `otherwise`."""

    def __init__(self, read: Callable[[int, int], bytes], size: int, *, otherwise: int) -> None:
        self._read, self._size, self._otherwise = read, size, otherwise
        self._records = range(size // _RECORD.size or 1)
        self._pages: dict[int, bytes] = {}

    def time_at(self, offset: int) -> int:
        after = bisect_right(self._records, offset, key=lambda index: self._record(index)[0])
        return self._record(max(after - 1, 0))[1]

    def first_offset(self, time: int) -> int | None:
        """Returns the offset of the first byte that was written at `time` or later."""
        index = bisect_left(self._records, time, key=lambda index: self._record(index)[1])
        return None if index == len(self._records) else index and self._record(index)[0]

    def _record(self, index: int) -> tuple[int, int]:
        if self._size < _RECORD.size:
            return 0, self._otherwise
        page, within = divmod(index * _RECORD.size, _PAGE)
        if page not in self._pages:
            if len(self._pages) >= _MAX_PAGES:
                self._pages.clear()
            self._pages[page] = self._read(page * _PAGE, min(_PAGE, self._size - page * _PAGE))
        return _RECORD.unpack_from(self._pages[page], within)
