"""Runs the scheduler on a simulated clock. The scheduler sees neither durations nor future jobs."""

import heapq
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from rota.lifecycle.model import Placement
from rota.scheduler.policy import Decision
from rota.scheduler.requests import Request
from rota.scheduler.scheduler import Scheduler

LOST_BY_PREEMPTION = 60.0


class Run(NamedTuple):
    placements: list[Placement]
    start: float
    end: float


@dataclass(eq=False)
class SimulatedJob:
    request: Request
    submitted_at: float
    remaining: float
    runs: list[Run] = field(default_factory=list)
    is_done: bool = False


class Simulation:
    def __init__(self, scheduler: Scheduler, now: float = -math.inf) -> None:
        self.now = now
        self._scheduler = scheduler
        self._jobs: dict[str, SimulatedJob] = {}
        self._events: list[tuple[float, int, int, Callable[[], None]]] = []
        self._order = count()
        self._alarm = math.inf

    def expect(self, job: SimulatedJob) -> None:
        """Adds a job that will be submitted later."""
        self.adopt(job)
        self._at(job.submitted_at, lambda: self._scheduler.submit(job.request), is_arrival=True)

    def adopt(self, job: SimulatedJob) -> None:
        """Adds a job that the scheduler knows already."""
        self._jobs[job.request.id] = job
        allocation = self._scheduler.state.allocations.get(job.request.id)
        if allocation and allocation.nominated_until is None:
            self._start(job, [where for _, where in allocation.tasks])

    def steps(self) -> Iterable[Decision]:
        """Yields the decisions until nothing more can happen."""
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
                self._preempt(self._jobs[id])
            for id, placements in decision.starts.items():
                self._start(self._jobs[id], placements)
            self._alarm = math.inf if decision.again_at is None else decision.again_at
            yield decision

    def _start(self, job: SimulatedJob, placements: list[Placement]) -> None:
        job.runs.append(Run(placements, self.now, self.now + job.remaining))
        self._end_later(job)

    def _preempt(self, job: SimulatedJob) -> None:
        """A preempted job runs for all of its grace, unless it finishes sooner."""
        run, stop = job.runs[-1], self.now + job.request.grace
        if stop < run.end:
            job.remaining = run.end - stop + LOST_BY_PREEMPTION
            job.runs[-1] = run._replace(end=stop)
            self._end_later(job, is_preempted=True)

    def _end_later(self, job: SimulatedJob, *, is_preempted: bool = False) -> None:
        run = job.runs[-1]

        def end() -> None:
            if job.runs[-1] is run:
                self._scheduler.forget(job.request.id, self.now)
                job.is_done = not is_preempted
                if is_preempted:
                    job.request.evictions += 1
                    self._scheduler.queue(job.request)

        self._at(run.end, end)

    def _at(self, time: float, action: Callable[[], None], *, is_arrival: bool = False) -> None:
        heapq.heappush(self._events, (time, is_arrival, next(self._order), action))
