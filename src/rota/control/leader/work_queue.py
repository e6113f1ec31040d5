"""Holds the ids of the jobs that a thread has yet to look at, and hands them out in limited batches."""

import heapq
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence

from rota.lifecycle.facts import Fact

MAX_BATCH = 100
_MAX_SLEEP = 30.0
"""Timers follow the wall clock, which may jump during a sleep."""

Batch = dict[str, list[Fact]]
"""A batch maps the id of each job to look at to the facts that its backend has reported."""


class WorkQueue:
    """Ids that arrive in bulk wait apart from the rest, so that they delay no job that arrives alone."""

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._prompt: OrderedDict[str, list[Fact]] = OrderedDict()
        self._bulk: OrderedDict[str, None] = OrderedDict()
        self._timers: list[tuple[float, str]] = []
        self._timer_of: dict[str, float] = {}
        self._is_woken = False
        self._changed = threading.Condition()

    def enqueue(self, job_ids: Iterable[str] = ()) -> None:
        """Adds the ids, and wakes the thread even if there are none."""
        with self._changed:
            self._add(list(job_ids))
            self._is_woken = True
            self._changed.notify()

    def report(self, facts: Sequence[Fact]) -> None:
        with self._changed:
            for fact in facts:
                self._prompt.setdefault(fact.key.job_id, []).append(fact)
            self._is_woken = True
            self._changed.notify()

    def requeue_at(self, job_id: str, at: float | None) -> None:
        """Replaces the job's timer. Only the thread that calls `take` may call this."""
        if at is None:
            self._timer_of.pop(job_id, None)
        elif self._timer_of.get(job_id) != at:
            self._timer_of[job_id] = at
            heapq.heappush(self._timers, (at, job_id))
        if len(self._timers) > 2 * len(self._timer_of) + 100:
            self._timers = sorted((at, job_id) for job_id, at in self._timer_of.items())

    def take(self, *, wait: bool = True) -> Batch:
        """Returns at most MAX_BATCH ids. With `wait`, it blocks until there are some, or it is woken."""
        with self._changed:
            self._add_due()
            while wait and not (self._prompt or self._bulk or self._is_woken):
                sleep = min(self._timers[0][0] - self._clock(), _MAX_SLEEP) if self._timers else None
                self._changed.wait(sleep)
                self._add_due()
            self._is_woken = False
            # Each of the two gets at least half of the batch, so neither starves.
            count = min(len(self._prompt), MAX_BATCH - min(len(self._bulk), MAX_BATCH // 2))
            batch = dict(self._prompt.popitem(last=False) for _ in range(count))
            for _ in range(min(len(self._bulk), MAX_BATCH - count)):
                job_id, _ = self._bulk.popitem(last=False)
                batch.setdefault(job_id, self._prompt.pop(job_id, []))
            return batch

    def _add(self, job_ids: list[str]) -> None:
        if len(job_ids) > MAX_BATCH // 2:
            self._bulk.update(dict.fromkeys(job_ids))
        else:
            for job_id in job_ids:
                self._prompt.setdefault(job_id, [])

    def _add_due(self) -> None:
        due = []
        while self._timers and self._timers[0][0] <= self._clock():
            at, job_id = heapq.heappop(self._timers)
            if self._timer_of.get(job_id) == at:
                del self._timer_of[job_id]
                due.append(job_id)
        self._add(due)
