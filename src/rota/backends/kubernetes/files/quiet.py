"""Decides when files may be copied, so that no half-written checkpoint replaces a whole one."""

from collections.abc import Mapping

LOOK_EVERY = 2.0
_LOOKS_TO_KNOW_A_LOG = 8
_MOST_LOOKS = 60
_SLOW_GROWTH = 1024**2

File = tuple[str, str, str]
"""A file's task, area and path."""
Stamps = Mapping[File, tuple[int, int]]
"""The size and time of each file."""


class Quiet:
    """The best moment is one when nothing changes. Logs always do, and some jobs never stop writing."""

    def __init__(self) -> None:
        self.logs: set[File] = set()
        """The files that keep changing a little, and are copied as they are."""
        self.busy: set[File] = set()
        """The files that are being written, and whose last copies stay."""
        self._last: Stamps | None = None
        self._looks = 0
        self._slow_changes: dict[File, int] = {}

    @property
    def has_given_up(self) -> bool:
        """Whether it has stopped waiting for a quiet moment."""
        return self._looks > _MOST_LOOKS

    def is_time(self, stamps: Stamps) -> bool:
        """Call it with each look at the files."""
        last, self._last, self._looks = self._last, stamps, self._looks + 1
        if last is None:
            return False
        changed = {file for file, stamp in stamps.items() if last.get(file) != stamp}
        for file in changed:
            is_slow = file in last and abs(stamps[file][0] - last[file][0]) < _SLOW_GROWTH
            self._slow_changes[file] = self._slow_changes.get(file, 0) + 1 if is_slow else 0
        self.logs = {file for file, count in self._slow_changes.items() if count >= _LOOKS_TO_KNOW_A_LOG}
        self.busy = changed - self.logs
        return self.has_given_up or not (self.busy or last.keys() - stamps.keys())
