"""Gives the server and the simulator one interface: report what has changed, then ask for a decision."""

from collections.abc import Callable, Sequence

from rota.scheduler.backfill.starvation import StarvationGuard
from rota.scheduler.placement.fragmentation import demand_of
from rota.scheduler.policy import Decision, SchedulingCycle
from rota.scheduler.preemption.backoff import SearchBackoff
from rota.scheduler.requests import Allocation, Request
from rota.scheduler.resources import Node
from rota.scheduler.rules import Rules
from rota.scheduler.state import State


class Scheduler:
    """The scheduler assumes that its decisions are carried out. The same calls give the same answers."""

    def __init__(self, rules: Rules, nodes: Sequence[Node] = ()) -> None:
        self.state = State(rules)
        self.starvation = StarvationGuard(self.state)
        self._backoff = SearchBackoff()
        self.state.set_nodes(nodes)

    def submit(self, request: Request) -> None:
        self.learn(request)
        request.is_guaranteed = self.state.is_guaranteed(request)
        self.queue(request)

    def learn(self, request: Request) -> None:
        """Adds a job to the mix of requests that placement goes by."""
        self.state.nodes.mix.see(map(demand_of, request.shape.needs[:8]))

    def queue(self, request: Request) -> None:
        self.state.enter(request)
        pending = self.state.pending[request.queue]
        if request.passed_at is not None and (pending.head is None or pending.goes_before_head(request)):
            if pending.head:
                self.starvation.reservations.pop(pending.head.id, None)
            pending.set_head(request)

    def hold(self, allocation: Allocation, now: float) -> None:
        if allocation.request.id in self.state.waiting:
            self.forget(allocation.request.id, now)
        self.state.hold(allocation, now)

    def forget(self, job_id: str, now: float) -> bool:
        """Drops a job, and returns whether it was waiting or held anything."""
        self.starvation.reservations.pop(job_id, None)
        if request := self.state.waiting.get(job_id):
            self.state.withdraw(request)
        elif allocation := self.state.allocations.get(job_id):
            self.state.release(allocation, now)
        else:
            return False
        return True

    def decide(self, now: float, before_start: Callable[[str], None] = lambda id: None) -> Decision:
        """Runs one cycle. `before_start` is given each job that stops waiting, and may queue later ones."""
        return SchedulingCycle(self.state, self.starvation, self._backoff, now, before_start).decide()
