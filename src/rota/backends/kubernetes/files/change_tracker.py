"""Decides when files may be copied, so that no half-written checkpoint replaces a whole one."""

from collections.abc import Mapping

POLL_SECONDS = 2.0
_POLLS_TO_DETECT_A_LOG = 8
_MAX_POLLS = 60
_SLOW_GROWTH = 1024**2

File = tuple[str, str, str]
"""A file is identified by its task, area and path."""
Stamps = Mapping[File, tuple[int, int]]
"""A stamp is a file's size and time."""


class ChangeTracker:
    """Waits for a moment when no file changes. Logs are exempt, and the wait is limited."""

    def __init__(self) -> None:
        self.logs: set[File] = set()
        """Logs are the files that keep changing a little. They are copied as they are."""
        self.busy: set[File] = set()
        """Busy files are being written, so their last copies stay."""
        self._last: Stamps | None = None
        self._polls = 0
        self._slow_changes: dict[File, int] = {}

    @property
    def has_given_up(self) -> bool:
        """Returns whether the tracker has stopped waiting for the files to settle."""
        return self._polls > _MAX_POLLS

    def is_ready_to_copy(self, stamps: Stamps) -> bool:
        """Takes the latest listing, and returns whether the files may be copied now."""
        last, self._last, self._polls = self._last, stamps, self._polls + 1
        if last is None:
            return False
        changed = {file for file, stamp in stamps.items() if last.get(file) != stamp}
        for file in changed:
            is_slow = file in last and abs(stamps[file][0] - last[file][0]) < _SLOW_GROWTH
            self._slow_changes[file] = self._slow_changes.get(file, 0) + 1 if is_slow else 0
        self.logs = {file for file, count in self._slow_changes.items() if count >= _POLLS_TO_DETECT_A_LOG}
        self.busy = changed - self.logs
        return self.has_given_up or not (self.busy or last.keys() - stamps.keys())
