"""Reserves capacity for a blocked job. Others use it only if they will be gone when that job can start."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain, islice

from rota.scheduler.placement.search import first_fit, topology_domains
from rota.scheduler.preemption.backoff import SAMPLE
from rota.scheduler.preemption.rules import has_passed, passers
from rota.scheduler.preemption.victims import Evictable, PreemptionPlan
from rota.scheduler.requests import Allocation, Request, Shape
from rota.scheduler.resources import NodeState, ResourceRequest
from rota.scheduler.state import State

_NODES_COMPARED = 64
_NODES_AT_ONCE = 32


class Reservation:
    """A reservation moves only to nodes that are ready, so its job starts no later than they empty."""

    def __init__(self, state: State, request: Request, shape: Shape, now: float, *, is_new: bool) -> None:
        self.request, self.shape = request, shape
        self._state = state
        self._rule = partial(has_passed, waiting=request)
        self.ready: dict[str, Counter[ResourceRequest]] = {}
        """These nodes could take some of its tasks if the jobs that passed it were stopped."""
        self.tasks_on = self._choose(now)
        """Maps each reserved node to its tasks. It is empty if no nodes can hold them all."""
        fitting = (name for need in shape.counts for each in state.nodes.fitting(need) for name in each.names)
        leaving = (where.node for allocation in state.leaving.values() for _, where in allocation.tasks)
        # No other queue's job can have passed a new reservation.
        theirs = (where.node for allocation in passers(state, request) for _, where in allocation.tasks)
        unseen = theirs if is_new else state.nodes.names_of(state.eligible_classes(shape))
        self._unseen = dict.fromkeys(unseen)
        self.look_at([*self.tasks_on, *fitting, *leaving], now)

    @property
    def may_start(self) -> bool:
        return all(
            sum(copies[need] for copies in self.ready.values()) >= count
            for need, count in self.shape.counts.items()
        )

    def look_at(self, names: Iterable[str], now: float) -> None:
        """Rechecks nodes that have changed. If they are very many, some are left for later calls."""
        plan, node_states = PreemptionPlan(self._state, now), self._state.nodes.by_name
        new = dict.fromkeys(names)
        self._unseen |= new
        own = [name for name in self.tasks_on if name in new]
        most = None if len(node_states) <= 2 * SAMPLE else _NODES_AT_ONCE + len(self.tasks_on)
        for name in dict.fromkeys([*own, *islice(chain(new, self._unseen), most)]):
            del self._unseen[name]
            self.ready.pop(name, None)
            needs = self.tasks_on.get(name)
            if needs and not (name in node_states and _holds(_emptied(node_states[name]), needs)):
                self.tasks_on = self._choose(now)
            if self._state.nodes.class_of(name) not in self._state.eligible_classes(self.shape):
                continue
            node_state = plan.without(name, self._rule)
            fitting = filter(node_state.fits, self.shape.counts)
            if copies := Counter({need: node_state.copies(need) for need in fitting}):
                self.ready[name] = copies
                self._move_to(node_state, plan)

    def spare(self, taken: dict[str, NodeState]) -> None:
        """Subtracts the reserved tasks from `taken`, which holds what other reservations leave of nodes."""
        for name, needs in self.tasks_on.items():
            node_state = taken[name] = taken.get(name) or self._state.nodes.by_name[name].copy()
            for need in needs:
                freest = sorted(range(len(node_state.shares)), key=lambda device: -node_state.shares[device])
                node_state.take(need, freest[: need.devices])

    def start_by(self, now: float) -> float:
        """Returns when the job can start, by timeouts. That is infinite if a job in its way has none."""
        times = (self._free_by(name, needs, now) for name, needs in self.tasks_on.items())
        return max(times, default=math.inf)

    def _move_to(self, node_state: NodeState, plan: PreemptionPlan) -> None:
        if node_state.node.name in self.tasks_on:
            return
        node_states, label = self._state.nodes.by_name, self.shape.together or ""
        for name, needs in self.tasks_on.items():
            is_ready = name in self.ready and self.ready[name] >= Counter(needs)
            is_alike = node_states[name].node.labels.get(label) == node_state.node.labels.get(label)
            could_hold = is_alike and not is_ready and _holds(node_state, needs)
            if could_hold and not _holds(plan.without(name, self._rule), needs):
                self.tasks_on[node_state.node.name] = self.tasks_on.pop(name)
                return

    def _choose(self, now: float) -> dict[str, list[ResourceRequest]]:
        index, shape = self._state.nodes, self.shape
        eligible = self._state.eligible_classes(shape)
        buckets = [bucket for bucket in index.buckets() if bucket.node_class in eligible]
        buckets.sort(key=lambda bucket: (-bucket.gpu if shape.gpu else 0, -bucket.node_state.cpu))
        node_states = (index.by_name[name] for bucket in buckets for name in bucket.names)
        likeliest = list(islice(node_states, None if shape.together else _NODES_COMPARED + len(shape.needs)))
        for within in reversed(topology_domains(shape, likeliest)):
            if tasks_on := self._soonest(within, now):
                return tasks_on
        tasks_on = {}
        placements = first_fit(shape, map(_emptied, [*likeliest, *node_states])) or []
        for need, placement in zip(shape.needs, placements, strict=False):
            tasks_on.setdefault(placement.node, []).append(need)
        return tasks_on

    def _soonest(
        self, node_states: Sequence[NodeState], now: float
    ) -> dict[str, list[ResourceRequest]] | None:
        tasks_on: dict[str, list[ResourceRequest]] = {}

        def with_one_more(node_state: NodeState, need: ResourceRequest) -> list[tuple[float, int, int, str]]:
            name = node_state.node.name
            if not _holds(_emptied(node_state), needs := [*tasks_on.get(name, []), need]):
                return []
            gpus_short = max(sum(each.gpu for each in needs) - node_state.gpu, 0)
            cpus_short = max(sum(each.cpu for each in needs) - node_state.cpu, 0)
            return [(self._free_by(name, needs, now), gpus_short, cpus_short, name)]

        for need in dict.fromkeys(self.shape.needs[position] for position in self.shape.order):
            heap = sorted(option for node_state in node_states for option in with_one_more(node_state, need))
            for _ in range(self.shape.counts[need]):
                if not heap:
                    return None
                name = heapq.heappop(heap)[-1]
                tasks_on.setdefault(name, []).append(need)
                for option in with_one_more(self._state.nodes.by_name[name], need):
                    heapq.heappush(heap, option)
        return tasks_on

    def _free_by(self, name: str, needs: list[ResourceRequest], now: float) -> float:
        def end_of(allocation: Allocation) -> float:
            evictable, request = self._rule(allocation), allocation.request
            borrows = self._state.accounts.of(request.queue).borrows(allocation.charge, {})
            may_go = evictable is Evictable.ALWAYS or (evictable is Evictable.IF_BORROWING and borrows)
            if request.preemptible and may_go:
                return now
            return allocation.leaves_by or allocation.ends_by or math.inf

        node_state, by = self._state.nodes.by_name[name].copy(), now
        for allocation in sorted(self._state.on_node[name].values(), key=end_of):
            if _holds(node_state, needs):
                break
            if (by := max(end_of(allocation), now)) == math.inf:
                break
            allocation.vacate(node_state)
        return by


def _emptied(node_state: NodeState) -> NodeState:
    return NodeState.empty(node_state.node)


def _holds(node_state: NodeState, needs: Sequence[ResourceRequest]) -> bool:
    if needs[0] == needs[-1]:
        return node_state.copies(needs[0]) >= len(needs) and not node_state.node.mismatch(needs[0])
    node_state = node_state.copy()
    for need in needs:
        if not node_state.fits(need):
            return False
        node_state.take(need, node_state.devices_for(need))
    return True
