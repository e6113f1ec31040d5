"""Counts how long a task has really run, and enforces its timeout with or without a server.

The monotonic clock stands still while the machine sleeps. It goes on while processes are frozen, which shows
as a wait that lasts much longer than was asked for.
"""

import select
import time
from contextlib import suppress

from rota.backends.local.launch_request import LaunchRequest
from rota.backends.local.recorder import Recorder

_TICK, _TICK_WITH_LIMITS = 5.0, 1.0
_FROZEN_AFTER = 2.0
"""A busy machine does not keep a process waiting for this long."""
_MIN_RECORDED_SKIP = 1.0


def timeout_file(journal: str) -> str:
    """The server writes the attempt's new timeout to this file when it is extended."""
    return f"{journal}.timeout"


class Stopwatch:
    def __init__(self, request: LaunchRequest, recorder: Recorder) -> None:
        self._request, self._recorder = request, recorder
        self._timeout = request.timeout
        self._tick = _TICK_WITH_LIMITS if request.timeout or request.may_stall else _TICK
        self._began_at, self._began = time.time(), time.monotonic()
        self._frozen = self._skipped = 0.0
        self._beat_at = self._tick

    def has_timed_out(self) -> bool:
        if self._timeout is None or self._left() > 0:
            return False
        with suppress(OSError, ValueError), open(timeout_file(self._request.journal)) as file:
            self._timeout = float(file.read())
        if self._left() > 0:
            return False
        self._beat_at = 0
        self.record()
        return True

    def wait(self, reading: list[int], longest: float) -> list[int]:
        left = self._left()
        longest, before = min(longest, self._tick, left if left > 0 else longest), time.monotonic()
        ready = select.select(reading, [], [], longest)[0]
        if (late := time.monotonic() - before - longest) > _FROZEN_AFTER:
            self._frozen += late
        return ready

    def record(self) -> None:
        """Call this while the task runs. A gap is recorded first, so no heartbeat is seen without it."""
        now, ran = time.time(), self._ran()
        if abs((skipped := now - self._began_at - ran) - self._skipped) >= _MIN_RECORDED_SKIP:
            self._skipped = skipped
            self._recorder.record("skipped", at=now, seconds=skipped)
        if ran >= self._beat_at:
            self._beat_at = ran + self._tick
            self._recorder.beat(now)

    def _ran(self) -> float:
        return time.monotonic() - self._began - self._frozen

    def _left(self) -> float:
        return (self._timeout or float("inf")) - self._request.spent - self._ran()
