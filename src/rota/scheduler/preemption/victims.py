"""Picks the victims of a preemption: as few jobs as will do, and of those the ones that lose least work.

`PreemptionPlan.pick_victims` is the entry. `_cheapest` chooses the victims on one node.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from enum import Enum
from itertools import chain, combinations, islice
from typing import NamedTuple

from rota.lifecycle.model import Placement
from rota.scheduler.requests import Allocation, Shape
from rota.scheduler.resources import NodeState, ResourceRequest
from rota.scheduler.state import State

_NODES_COMPARED = 128
_GOOD_NODES_COMPARED = 16
_DOMAINS_COMPARED = 8
_SETS_COMPARED = 300
_LARGE_VICTIMS_TRIED = 4
_RESTART_SECONDS = 60


class Evictable(Enum):
    NEVER = 0
    IF_BORROWING = 1
    ALWAYS = 2


EvictionRule = Callable[[Allocation], Evictable]


class _Cost(NamedTuple):
    victims: int
    lost_work: float


class PreemptionPlan:
    """A plan is a trial copy of the cluster, from which its victims and the stopping jobs are gone."""

    def __init__(self, state: State, now: float) -> None:
        self.victims: dict[str, Allocation] = {}
        self.released: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """The victims of each queue release this much."""
        self._nodes_seen = [0]  # Forks share this count.
        self._state, self.now = state, now
        self._trials: dict[str, NodeState] = {}

    @property
    def nodes_seen(self) -> int:
        """Returns how many nodes this plan and all its forks have looked at."""
        return self._nodes_seen[0]

    def fork(self) -> "PreemptionPlan":
        fork = PreemptionPlan(self._state, self.now)
        fork.victims, fork._nodes_seen = dict(self.victims), self._nodes_seen
        fork.released |= {queue: amounts.copy() for queue, amounts in self.released.items()}
        fork._trials = {name: node_state.copy() for name, node_state in self._trials.items()}
        return fork

    def evict(self, allocation: Allocation) -> None:
        for need, placement in allocation.tasks:
            if placement.node in self._state.nodes.by_name:
                self._trial(placement.node).release(need, placement.gpus)
        self.victims[allocation.request.id] = allocation
        self.released[allocation.request.queue].update(allocation.charge)

    def pick_victims(
        self, shape: Shape, rule: EvictionRule, nodes: Callable[[], Iterable[str]]
    ) -> list[Placement] | None:
        """Picks victims so that the shape fits, and returns its placements. After None, discard the plan.

        `nodes` yields the best candidates first, since a large cluster's nodes are not all compared.
        """
        if shape.together is None:
            is_small = len(self._state.nodes.by_name) <= _NODES_COMPARED
            if is_small and shape.gpu and len(shape.needs) > 1:
                return self._fit_gang(shape, rule, nodes)
            return self._fit_on(shape, rule, nodes, set(self.victims))
        domains: defaultdict[str | None, list[str]] = defaultdict(list)
        for name in self._distinct(nodes()):
            domains[self._state.nodes.by_name[name].node.labels.get(shape.together)].append(name)
        trials = ((self.fork(), names) for names in domains.values())
        fitted = (
            (plan, found)
            for plan, names in trials
            if (found := plan._fit_on(shape, rule, names.copy, self.victims))
        )
        compared = islice(fitted, _DOMAINS_COMPARED)
        if best := min(compared, key=lambda each: self._cost(each[0].victims.values()), default=None):
            vars(self).update(vars(best[0]))
        return best[1] if best else None

    def without(self, name: str, rule: EvictionRule) -> NodeState:
        """Returns the node's state if every job that may be evicted were gone."""
        return self._freed(name, self._candidates(name, rule))

    def _fit_gang(
        self, shape: Shape, rule: EvictionRule, nodes: Callable[[], Iterable[str]]
    ) -> list[Placement] | None:
        """Also tries large victims first, since going task by task may stop many small jobs instead."""
        base, settled = self.fork(), set(self.victims)
        if (placements := self._fit_on(shape, rule, nodes, settled)) is None:
            return None
        chosen = [each for id, each in self.victims.items() if id not in settled]
        missing = sum(each.charge.get("gpu", 0) for each in chosen)
        for tried in range(min(self._cost(chosen).victims - 1, _LARGE_VICTIMS_TRIED)):
            candidates = (each for name in self._distinct(nodes()) for each in base._candidates(name, rule))
            large = min(
                candidates,
                key=lambda each: (-min(each.charge.get("gpu", 0), missing), self._work(each)),
                default=None,
            )
            if large is None or (not tried and large.charge.get("gpu", 0) <= shape.gpu / len(shape.needs)):
                break
            base.evict(large)
            missing -= large.charge.get("gpu", 0)
            found = (trial := base.fork())._fit_on(shape, rule, nodes, settled)
            if found and self._cost(trial.victims.values()) < self._cost(self.victims.values()):
                vars(self).update(vars(trial))
                placements = found
            if missing <= 0:
                break
        return placements

    def _fit_on(
        self, shape: Shape, rule: EvictionRule, nodes: Callable[[], Iterable[str]], settled: Collection[str]
    ) -> list[Placement] | None:
        """Places the tasks one by one. The victims in `settled` are stopped in any case."""
        placed: dict[int, Placement] = {}
        places: dict[ResourceRequest, Iterator[Placement]] = {}
        for position in shape.order:
            if (need := shape.needs[position]) not in places:
                places[need] = self._places(need, rule, self._distinct(nodes()))
            if (placement := next(places[need], None)) is None:
                return None
            placed[position] = placement
        if len(placed) > 1:
            self._spare_victims(shape, placed, settled)
        return [placed[position] for position in sorted(placed)]

    def _places(self, need: ResourceRequest, rule: EvictionRule, nodes: Iterator[str]) -> Iterator[Placement]:
        """Yields a placement for one such task after another, each where its victims cost least."""
        heap: list[tuple[_Cost, int, str]] = []
        seen: set[str] = set()

        def consider(name: str) -> None:
            seen.add(name)
            if (victims := self._cheapest(name, need, rule)) is not None:
                heapq.heappush(heap, (self._cost(victims), self._trial(name).gpu, name))

        while True:
            while not self._is_enough(heap) and (name := next(nodes, None)) is not None:
                self._nodes_seen[0] += 1
                consider(name)
            if not heap:
                return
            cost, _, name = heapq.heappop(heap)
            victims = self._cheapest(name, need, rule)
            if victims is None or self._cost(victims) > cost:
                consider(name)
                continue
            victims = self._refined(name, need, rule, victims)
            for victim in victims:
                self.evict(victim)
            node_state = self._trial(name)
            placement = Placement(name, node_state.devices_for(need))
            node_state.take(need, placement.gpus)
            yield placement
            touched = (where.node for victim in victims for _, where in victim.tasks)
            for other in self._distinct([name, *touched]):
                if other in seen or self._is_alike(other, name, need):
                    consider(other)

    def _is_enough(self, heap: Sequence[tuple[_Cost, int, str]]) -> bool:
        """Returns whether enough nodes are compared. Fewer suffice once the best cannot be bettered."""
        fewest = 1 if len(self._state.nodes.by_name) > _NODES_COMPARED else 0
        is_best_good = heap and heap[0][0].victims <= fewest
        return len(heap) >= (_GOOD_NODES_COMPARED if is_best_good else _NODES_COMPARED)

    def _cheapest(self, name: str, need: ResourceRequest, rule: EvictionRule) -> list[Allocation] | None:
        if self._state.nodes.by_name[name].node.mismatch(need):
            return None
        # Most nodes are only looked at, and need no copy.
        state = self._state
        is_unchanged = name not in self._trials and state.leaving.keys().isdisjoint(state.on_node[name])
        if (state.nodes.by_name[name] if is_unchanged else self._trial(name)).copies(need):
            return []
        candidates = self._candidates(name, rule)
        if not (candidates and self._freed(name, candidates).copies(need)):
            return None
        candidates.sort(key=self._work)
        short = need.gpu - self._trial(name).gpu
        for allocation in candidates:
            if allocation.charge.get("gpu", 0) >= short and self._freed(name, [allocation]).copies(need):
                return [allocation]
        victims: list[Allocation] = []
        for allocation in sorted(candidates, key=lambda each: -_held_on(name, each, need)):
            if self._may_all_go([*victims, allocation], rule):
                victims.append(allocation)
                if self._freed(name, victims).copies(need):
                    break
        else:
            return None
        for allocation in sorted(victims[:-1], key=self._work, reverse=True):
            if self._freed(name, rest := [each for each in victims if each is not allocation]).copies(need):
                victims = rest
        return victims

    def _refined(
        self, name: str, need: ResourceRequest, rule: EvictionRule, victims: list[Allocation]
    ) -> list[Allocation]:
        """Tries every set of victims that is no larger, if there are few enough sets."""
        candidates, sizes = self._candidates(name, rule), range(2, len(victims) + 1)
        if sum(math.comb(len(candidates), size) for size in sizes) > _SETS_COMPARED:
            return victims
        for each in sorted(chain(*(combinations(candidates, size) for size in sizes)), key=self._cost):
            if self._freed(name, each).copies(need) and self._may_all_go(each, rule):
                return list(each)
        return victims

    def _spare_victims(self, shape: Shape, placed: dict[int, Placement], settled: Collection[str]) -> None:
        """Spares earlier victims where a later one has freed enough."""
        victims = [each for id, each in self.victims.items() if id not in settled]
        # Placing tasks anew for each of very many victims would take too long.
        few = victims if len(victims) * len(placed) <= _SETS_COMPARED else []
        touched = self._distinct(where.node for each in few for _, where in each.tasks)
        roomy = [
            name
            for name in touched
            if any(map(self._trials[name].fits, shape.counts))
            and self._is_alike(name, placed[0].node, shape.needs[0])
        ]
        for allocation in sorted(victims, key=self._work, reverse=True):
            tasks = [task for task in allocation.tasks if task[1].node in self._trials]
            node_states = {where.node: self._trials[where.node].copy() for _, where in tasks}
            for need, where in tasks:
                node_states[where.node].take(need, where.gpus)
            if any(node_states[where.node].is_overcommitted(need, where.gpus) for need, where in tasks):
                if not (roomy and (moved := self._make_way(shape, placed, node_states, roomy))):
                    continue
                placed |= moved
                roomy = [name for name in roomy if any(map(node_states[name].fits, shape.counts))]
            self._trials |= node_states
            del self.victims[allocation.request.id]
            self.released[allocation.request.queue].subtract(allocation.charge)

    def _make_way(
        self, shape: Shape, placed: dict[int, Placement], node_states: dict[str, NodeState], roomy: list[str]
    ) -> dict[int, Placement] | None:
        """Places anew the tasks that are on `node_states`, using those nodes and the `roomy` ones."""
        in_the_way = [position for position, where in placed.items() if where.node in node_states]
        usable = dict.fromkeys([*(placed[position].node for position in in_the_way), *roomy])
        node_states |= {name: self._trials[name].copy() for name in roomy if name not in node_states}
        for position in in_the_way:
            node_states[placed[position].node].release(shape.needs[position], placed[position].gpus)
        # Capacity that is still overcommitted is held for another nominated job.
        lefts = (
            min(each.cpu, each.memory, *each.shares, *each.others.values()) for each in node_states.values()
        )
        if any(left < 0 for left in lefts):
            return None
        moved = {}
        for position in in_the_way:
            need = shape.needs[position]
            if (name := next((each for each in usable if node_states[each].fits(need)), None)) is None:
                return None
            moved[position] = Placement(name, node_states[name].devices_for(need))
            node_states[name].take(need, moved[position].gpus)
        return moved

    def _candidates(self, name: str, rule: EvictionRule) -> list[Allocation]:
        return [
            allocation
            for id, allocation in self._state.on_node[name].items()
            if allocation.request.preemptible and allocation.leaves_by is None and id not in self.victims
            if self._may_go(allocation, rule, self.released[allocation.request.queue])
        ]

    def _may_go(self, allocation: Allocation, rule: EvictionRule, released: Counter[str]) -> bool:
        if (evictable := rule(allocation)) is not Evictable.IF_BORROWING:
            return evictable is Evictable.ALWAYS
        return self._state.accounts.of(allocation.request.queue).borrows(allocation.charge, released)

    def _may_all_go(self, victims: Sequence[Allocation], rule: EvictionRule) -> bool:
        """A queue loses no job once it is back within its guarantee."""
        released = {queue: self.released[queue].copy() for queue in {each.request.queue for each in victims}}
        for allocation in sorted(victims, key=lambda each: -each.size):
            if not self._may_go(allocation, rule, released[allocation.request.queue]):
                return False
            released[allocation.request.queue].update(allocation.charge)
        return True

    def _trial(self, name: str) -> NodeState:
        if name not in self._trials:
            self._trials[name] = self._state.nodes.by_name[name].copy()
            on_node = self._state.on_node[name].values() if self._state.leaving else ()
            # A job that is late in stopping may never go.
            leaving = [each for each in on_node if each.leaves_by is not None and each.leaves_by > self.now]
            self._trials[name] = self._freed(name, leaving)
        return self._trials[name]

    def _freed(self, name: str, gone: Iterable[Allocation]) -> NodeState:
        node_state = self._trial(name).copy()
        for allocation in gone:
            allocation.vacate(node_state)
        return node_state

    def _cost(self, victims: Iterable[Allocation]) -> _Cost:
        running = [allocation for allocation in victims if allocation.nominated_until is None]
        return _Cost(len(running), sum(map(self._work, running)))

    def _work(self, allocation: Allocation) -> float:
        """Returns the work that a victim loses. It grows with each eviction, so that victims vary."""
        if allocation.nominated_until is not None:
            return 0
        seconds = max(self.now - allocation.started_at, 0) + _RESTART_SECONDS
        return allocation.size * seconds * (1 + allocation.request.evictions)

    def _is_alike(self, one: str, other: str, need: ResourceRequest) -> bool:
        by_name, label = self._state.nodes.by_name, need.constraints.together
        return label is None or by_name[one].node.labels.get(label) == by_name[other].node.labels.get(label)

    def _distinct(self, names: Iterable[str]) -> Iterator[str]:
        seen = set()
        for name in names:
            if name not in seen and name in self._state.nodes.by_name:
                seen.add(name)
                yield name


def _held_on(name: str, allocation: Allocation, wanted: ResourceRequest) -> int:
    return sum(need.gpu if wanted.gpu else need.cpu for need, where in allocation.tasks if where.node == name)
