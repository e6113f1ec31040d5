"""Runs the scheduler on a clock of its own. It is never told how long a job takes, or what is to come."""

import heapq
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from rota.lifecycle.model import Placement
from rota.scheduler.gangs import Request
from rota.scheduler.policy import Decision
from rota.scheduler.scheduler import Scheduler

LOST_BY_PREEMPTION = 60.0


class Stretch(NamedTuple):
    placements: list[Placement]
    start: float
    end: float


@dataclass(eq=False)
class Play:
    """One job's part in a simulation."""

    request: Request
    submitted_at: float
    remaining: float
    stretches: list[Stretch] = field(default_factory=list)
    is_done: bool = False


class Simulation:
    def __init__(self, scheduler: Scheduler, now: float = -math.inf) -> None:
        self.now = now
        self._scheduler = scheduler
        self._plays: dict[str, Play] = {}
        self._events: list[tuple[float, int, int, Callable[[], None]]] = []
        self._order = count()
        self._alarm = math.inf

    def expect(self, play: Play) -> None:
        """A job that is yet to be submitted."""
        self.adopt(play)
        self._at(play.submitted_at, lambda: self._scheduler.submit(play.request), is_arrival=True)

    def adopt(self, play: Play) -> None:
        """A job that the scheduler knows already."""
        self._plays[play.request.id] = play
        holding = self._scheduler.state.holdings.get(play.request.id)
        if holding and holding.promised_until is None:
            self._start(play, [where for _, where in holding.tasks])

    def steps(self) -> Iterable[Decision]:
        """Until nothing more can happen."""
        if self.now > -math.inf:
            yield from self._decide()
        while (now := min(self._events[0][0] if self._events else math.inf, self._alarm)) < math.inf:
            self.now = now
            while self._events and self._events[0][0] <= now:
                heapq.heappop(self._events)[-1]()
            yield from self._decide()

    def _decide(self) -> Iterable[Decision]:
        self._alarm = self.now
        while self._alarm <= self.now:
            decision = self._scheduler.decide(self.now)
            for id in decision.preemptions:
                self._preempt(self._plays[id])
            for id, placements in decision.starts.items():
                self._start(self._plays[id], placements)
            self._alarm = math.inf if decision.again_at is None else decision.again_at
            yield decision

    def _start(self, play: Play, placements: list[Placement]) -> None:
        play.stretches.append(Stretch(placements, self.now, self.now + play.remaining))
        self._end_later(play)

    def _preempt(self, play: Play) -> None:
        """It runs for all of its grace, unless it is done before."""
        stretch, stop = play.stretches[-1], self.now + play.request.grace
        if stop < stretch.end:
            play.remaining = stretch.end - stop + LOST_BY_PREEMPTION
            play.stretches[-1] = stretch._replace(end=stop)
            self._end_later(play, is_preempted=True)

    def _end_later(self, play: Play, *, is_preempted: bool = False) -> None:
        stretch = play.stretches[-1]

        def end() -> None:
            if play.stretches[-1] is stretch:
                self._scheduler.forget(play.request.id, self.now)
                play.is_done = not is_preempted
                if is_preempted:
                    play.request.evictions += 1
                    self._scheduler.queue(play.request)

        self._at(stretch.end, end)

    def _at(self, time: float, action: Callable[[], None], *, is_arrival: bool = False) -> None:
        heapq.heappush(self._events, (time, is_arrival, next(self._order), action))
