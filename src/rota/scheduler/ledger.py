"""Who waits and who holds what, kept up to date one job at a time."""

import bisect
from collections.abc import Callable, Mapping, Sequence

from rota.lifecycle.model import Job, Placement
from rota.scheduler.policy import Decision, Request, schedule
from rota.scheduler.resources import Need, Node, Room
from rota.spec.models import NativeSpec

NeedsByRole = Callable[[NativeSpec], Mapping[str, Need]]


def task_needs(spec: NativeSpec, needs_by_role: NeedsByRole) -> tuple[Need, ...]:
    """One for each task, in file order."""
    needs = needs_by_role(spec)
    return tuple(need for name, role in spec.roles.items() for need in [needs[name]] * role.replicas)


class Ledger:
    def __init__(self, needs_by_role: NeedsByRole) -> None:
        self._needs_by_role = needs_by_role
        self._nodes: Sequence[Node] = ()
        self._rooms: dict[str, Room] = {}
        self._held: dict[str, list[tuple[Need, Placement]]] = {}
        self._requests: dict[str, Request] = {}
        self._line: list[Request] = []
        self._changed = False

    def set_nodes(self, nodes: Sequence[Node]) -> None:
        if nodes is self._nodes or nodes == self._nodes:
            return
        self._nodes = nodes
        self._rooms = {node.name: Room.empty(node) for node in nodes}
        for holdings in self._held.values():
            self._take(holdings)
        self._changed = True

    def rooms(self) -> list[Room]:
        return [room.copy() for room in self._rooms.values()]

    def update(self, job: Job) -> None:
        self._update_request(job)
        live = [task for task in job.tasks if task.is_live]
        needs = self._needs_by_role(job.spec) if live else {}
        holdings = [(needs[task.role], Placement(task.node, tuple(task.gpus))) for task in live]
        if holdings == self._held.get(job.id, []):
            return
        for need, placement in self._held.pop(job.id, []):
            if room := self._rooms.get(placement.node):
                room.give_back(need, placement.gpus)
        if holdings:
            self._held[job.id] = holdings
            self._take(holdings)
        self._changed = True

    def decide(self) -> Decision | None:
        """None if nothing has changed since the last decision."""
        changed, self._changed = self._changed, False
        return schedule(list(self._rooms.values()), self._line) if changed else None

    def _take(self, holdings: list[tuple[Need, Placement]]) -> None:
        for need, placement in holdings:
            if room := self._rooms.get(placement.node):
                room.take(need, placement.gpus)

    def _update_request(self, job: Job) -> None:
        waits = job.state == "queued" and job.not_before is None
        if waits == (job.id in self._requests):
            return
        if waits:
            needs = task_needs(job.spec, self._needs_by_role)
            request = self._requests[job.id] = Request(job.id, job.priority, job.seq, needs)
            bisect.insort(self._line, request, key=lambda request: request.turn)
        else:
            turn = self._requests.pop(job.id).turn
            del self._line[bisect.bisect_left(self._line, turn, key=lambda request: request.turn)]
        self._changed = True
