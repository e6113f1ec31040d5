"""Notices that the server was suspended or frozen, or that the wall clock was stepped."""

import time


class Awake:
    """Tracks how long the process has run without a gap. Call `tick` at least every `longest_gap` seconds."""

    def __init__(self, longest_gap: float) -> None:
        self._longest_gap = longest_gap
        self._ticked_at = self._since = time.time()

    @property
    def since(self) -> float:
        """Returns the time at which the last gap ended. Any thread may ask, even before the next tick."""
        now = time.time()
        return self._since if 0 <= now - self._ticked_at <= self._longest_gap else now

    def tick(self) -> None:
        self._since = self.since
        self._ticked_at = time.time()
