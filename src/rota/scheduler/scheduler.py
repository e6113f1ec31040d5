"""The scheduler: the server or the simulator tells it what has changed, and asks it to decide."""

from collections.abc import Sequence

from rota.scheduler.gangs import Holding, Request
from rota.scheduler.mix import demand_of
from rota.scheduler.policy import Decision, Round
from rota.scheduler.resources import Node
from rota.scheduler.rules import Rules
from rota.scheduler.searches import Searches
from rota.scheduler.state import State
from rota.scheduler.turns import Turns


class Scheduler:
    """It takes its decisions as carried out. It reads no clock, so the same calls give the same answers."""

    def __init__(self, rules: Rules, nodes: Sequence[Node] = ()) -> None:
        self.state = State(rules)
        self.turns = Turns(self.state)
        self._searches = Searches()
        self.state.set_nodes(nodes)

    def submit(self, request: Request) -> None:
        """A new job, from which placement learns too."""
        self.state.floor.mix.see(map(demand_of, request.shape.needs[:8]))
        request.is_due = self.state.is_due(request)
        self.queue(request)

    def queue(self, request: Request) -> None:
        self.state.enter(request)
        line = self.state.lines[request.queue]
        if request.passed_at is not None and (line.head is None or line.goes_before_head(request)):
            if line.head:
                self.turns.reservations.pop(line.head.id, None)
            line.set_head(request)

    def hold(self, holding: Holding, now: float) -> None:
        if holding.request.id in self.state.waiting:
            self.forget(holding.request.id, now)
        self.state.hold(holding, now)

    def forget(self, job_id: str, now: float) -> bool:
        """Whether it waited or held anything."""
        self.turns.reservations.pop(job_id, None)
        if request := self.state.waiting.get(job_id):
            self.state.withdraw(request)
        elif holding := self.state.holdings.get(job_id):
            self.state.release(holding, now)
        else:
            return False
        return True

    def decide(self, now: float) -> Decision:
        return Round(self.state, self.turns, self._searches, now).decide()
