"""What the reconciler has yet to look at."""

import heapq
import threading
import time
from collections.abc import Callable, Iterable, Sequence

from rota.lifecycle.facts import Fact

_LONGEST_SLEEP = 30.0
"""Deadlines follow the wall clock, which may jump during a sleep."""

News = dict[str, list[Fact]]
"""The jobs to look at, each with what has been observed of it."""


class Inbox:
    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._news: News = {}
        self._alarms: list[tuple[float, str]] = []
        self._alarm_of: dict[str, float] = {}
        self._woken = False
        self._changed = threading.Condition()

    def touch(self, job_ids: Iterable[str] = ()) -> None:
        with self._changed:
            for job_id in job_ids:
                self._news.setdefault(job_id, [])
            self._woken = True
            self._changed.notify()

    def report(self, facts: Sequence[Fact]) -> None:
        with self._changed:
            for fact in facts:
                self._news.setdefault(fact.key.job_id, []).append(fact)
            self._woken = True
            self._changed.notify()

    def set_alarm(self, job_id: str, at: float | None) -> None:
        """Replaces the job's alarm. Only the thread that calls `take` may call this."""
        if at is None:
            self._alarm_of.pop(job_id, None)
        elif self._alarm_of.get(job_id) != at:
            self._alarm_of[job_id] = at
            heapq.heappush(self._alarms, (at, job_id))
        if len(self._alarms) > 2 * len(self._alarm_of) + 100:
            self._alarms = sorted((at, job_id) for job_id, at in self._alarm_of.items())

    def take(self, *, wait: bool = True) -> News:
        """With `wait`, it blocks until there is something to do."""
        with self._changed:
            while not (self._ring_alarms() or self._woken) and wait:
                next_alarm = min(self._alarms[0][0] - self._clock(), _LONGEST_SLEEP) if self._alarms else None
                self._changed.wait(next_alarm)
            news, self._news, self._woken = self._news, {}, False
            return news

    def _ring_alarms(self) -> bool:
        while self._alarms and self._alarms[0][0] <= self._clock():
            at, job_id = heapq.heappop(self._alarms)
            if self._alarm_of.get(job_id) == at:
                del self._alarm_of[job_id]
                self._news.setdefault(job_id, [])
        return bool(self._news)
