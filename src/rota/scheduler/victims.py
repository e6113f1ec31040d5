"""Works out whom to stop so that a job fits: as few jobs as will do, and of those the least work lost."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from enum import Enum
from itertools import chain, combinations, islice

from rota.lifecycle.model import Placement
from rota.scheduler.gangs import Holding, Shape
from rota.scheduler.resources import Need, Room
from rota.scheduler.state import State

_NODES_COMPARED = 128
_GOOD_NODES_COMPARED = 16
_GROUPS_COMPARED = 8
_SETS_COMPARED = 300
_LARGE_VICTIMS_TRIED = 4
_RESTART_SECONDS = 60


class May(Enum):
    """Whether a running, preemptible job may be stopped."""

    NOT = 0
    IF_IT_BORROWS = 1
    IN_ANY_CASE = 2


Right = Callable[[Holding], May]
_Cost = tuple[int, float]


class Plan:
    """A what-if, in which the jobs that are being stopped have gone already."""

    def __init__(self, state: State, now: float) -> None:
        self.victims: dict[str, Holding] = {}
        self.given_back: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """By queue."""
        self._nodes_seen = [0]
        self._state, self.now = state, now
        self._rooms: dict[str, Room] = {}

    @property
    def nodes_seen(self) -> int:
        """By this plan and all that were forked with it."""
        return self._nodes_seen[0]

    def fork(self) -> "Plan":
        fork = Plan(self._state, self.now)
        fork.victims, fork._nodes_seen = dict(self.victims), self._nodes_seen
        fork.given_back |= {queue: amounts.copy() for queue, amounts in self.given_back.items()}
        fork._rooms = {name: room.copy() for name, room in self._rooms.items()}
        return fork

    def evict(self, holding: Holding) -> None:
        for need, placement in holding.tasks:
            if placement.node in self._state.floor.rooms:
                self._room(placement.node).give_back(need, placement.gpus)
        self.victims[holding.request.id] = holding
        self.given_back[holding.request.queue].update(holding.charge)

    def fit(self, shape: Shape, right: Right, nodes: Callable[[], Iterable[str]]) -> list[Placement] | None:
        """`nodes` gives the likeliest first: on a large cluster only the first that would do are compared.

        The plan is of no more use if this fails.
        """
        if shape.together is None:
            is_small = len(self._state.floor.rooms) <= _NODES_COMPARED
            if is_small and shape.gpu and len(shape.needs) > 1:
                return self._fit_gang(shape, right, nodes)
            return self._fit_on(shape, right, nodes, set(self.victims))
        groups: defaultdict[str | None, list[str]] = defaultdict(list)
        for name in self._distinct(nodes()):
            groups[self._state.floor.rooms[name].node.labels.get(shape.together)].append(name)
        trials = ((self.fork(), names) for names in groups.values())
        fitted = (
            (plan, found)
            for plan, names in trials
            if (found := plan._fit_on(shape, right, names.copy, self.victims))
        )
        compared = islice(fitted, _GROUPS_COMPARED)
        if best := min(compared, key=lambda each: self._cost(each[0].victims.values()), default=None):
            vars(self).update(vars(best[0]))
        return best[1] if best else None

    def without(self, name: str, right: Right) -> Room:
        """The node, if all had gone that might."""
        return self._freed(name, self._candidates(name, right))

    def _fit_gang(
        self, shape: Shape, right: Right, nodes: Callable[[], Iterable[str]]
    ) -> list[Placement] | None:
        """Task by task, many small jobs would go where a large one would do, so it tries those first too."""
        base, settled = self.fork(), set(self.victims)
        if (placements := self._fit_on(shape, right, nodes, settled)) is None:
            return None
        chosen = [each for id, each in self.victims.items() if id not in settled]
        missing = sum(each.charge.get("gpu", 0) for each in chosen)
        for tried in range(min(self._cost(chosen)[0] - 1, _LARGE_VICTIMS_TRIED)):
            candidates = (each for name in self._distinct(nodes()) for each in base._candidates(name, right))
            large = min(
                candidates,
                key=lambda each: (-min(each.charge.get("gpu", 0), missing), self._work(each)),
                default=None,
            )
            if large is None or (not tried and large.charge.get("gpu", 0) <= shape.gpu / len(shape.needs)):
                break
            base.evict(large)
            missing -= large.charge.get("gpu", 0)
            found = (trial := base.fork())._fit_on(shape, right, nodes, settled)
            if found and self._cost(trial.victims.values()) < self._cost(self.victims.values()):
                vars(self).update(vars(trial))
                placements = found
            if missing <= 0:
                break
        return placements

    def _fit_on(
        self, shape: Shape, right: Right, nodes: Callable[[], Iterable[str]], settled: Collection[str]
    ) -> list[Placement] | None:
        """The victims in `settled` go in any case."""
        placed: dict[int, Placement] = {}
        places: dict[Need, Iterator[Placement]] = {}
        for position in shape.order:
            if (need := shape.needs[position]) not in places:
                places[need] = self._places(need, right, self._distinct(nodes()))
            if (placement := next(places[need], None)) is None:
                return None
            placed[position] = placement
        if len(placed) > 1:
            self._reprieve(shape, placed, settled)
        return [placed[position] for position in sorted(placed)]

    def _places(self, need: Need, right: Right, nodes: Iterator[str]) -> Iterator[Placement]:
        """Makes room for one such task after another, each time where that costs least."""
        heap: list[tuple[_Cost, int, str]] = []
        seen: set[str] = set()

        def consider(name: str) -> None:
            seen.add(name)
            if (victims := self._cheapest(name, need, right)) is not None:
                heapq.heappush(heap, (self._cost(victims), self._room(name).gpu, name))

        while True:
            while not self._is_enough(heap) and (name := next(nodes, None)) is not None:
                self._nodes_seen[0] += 1
                consider(name)
            if not heap:
                return
            cost, _, name = heapq.heappop(heap)
            victims = self._cheapest(name, need, right)
            if victims is None or self._cost(victims) > cost:
                consider(name)
                continue
            victims = self._refined(name, need, right, victims)
            for victim in victims:
                self.evict(victim)
            room = self._room(name)
            placement = Placement(name, room.devices_for(need))
            room.take(need, placement.gpus)
            yield placement
            touched = (where.node for victim in victims for _, where in victim.tasks)
            for other in self._distinct([name, *touched]):
                if other in seen or self._is_alike(other, name, need):
                    consider(other)

    def _is_enough(self, heap: Sequence[tuple[_Cost, int, str]]) -> bool:
        """No other node could do with fewer victims than none or, after those with room, than one."""
        fewest = 1 if len(self._state.floor.rooms) > _NODES_COMPARED else 0
        return len(heap) >= (_GOOD_NODES_COMPARED if heap and heap[0][0][0] <= fewest else _NODES_COMPARED)

    def _cheapest(self, name: str, need: Need, right: Right) -> list[Holding] | None:
        if self._state.floor.rooms[name].node.mismatch(need):
            return None
        # Most nodes are only looked at, and need no copy.
        is_as_it_stands = name not in self._rooms and self._state.leaving.keys().isdisjoint(
            self._state.on_node[name]
        )
        if (self._state.floor.rooms[name] if is_as_it_stands else self._room(name)).copies(need):
            return []
        candidates = self._candidates(name, right)
        if not (candidates and self._freed(name, candidates).copies(need)):
            return None
        candidates.sort(key=self._work)
        short = need.gpu - self._room(name).gpu
        for holding in candidates:
            if holding.charge.get("gpu", 0) >= short and self._freed(name, [holding]).copies(need):
                return [holding]
        victims: list[Holding] = []
        for holding in sorted(candidates, key=lambda each: -_held_on(name, each, need)):
            if self._may_all_go([*victims, holding], right):
                victims.append(holding)
                if self._freed(name, victims).copies(need):
                    break
        else:
            return None
        for holding in sorted(victims[:-1], key=self._work, reverse=True):
            if self._freed(name, rest := [each for each in victims if each is not holding]).copies(need):
                victims = rest
        return victims

    def _refined(self, name: str, need: Need, right: Right, victims: list[Holding]) -> list[Holding]:
        """Tries every set that is no larger, where they are few enough."""
        candidates, sizes = self._candidates(name, right), range(2, len(victims) + 1)
        if sum(math.comb(len(candidates), size) for size in sizes) > _SETS_COMPARED:
            return victims
        for each in sorted(chain(*(combinations(candidates, size) for size in sizes)), key=self._cost):
            if self._freed(name, each).copies(need) and self._may_all_go(each, right):
                return list(each)
        return victims

    def _reprieve(self, shape: Shape, placed: dict[int, Placement], settled: Collection[str]) -> None:
        """A later victim may have left so much that an earlier one can stay."""
        victims = [each for id, each in self.victims.items() if id not in settled]
        # Placing tasks anew for each of very many victims would take too long.
        few = victims if len(victims) * len(placed) <= _SETS_COMPARED else []
        touched = self._distinct(where.node for each in few for _, where in each.tasks)
        roomy = [
            name
            for name in touched
            if any(map(self._rooms[name].fits, shape.counts))
            and self._is_alike(name, placed[0].node, shape.needs[0])
        ]
        for holding in sorted(victims, key=self._work, reverse=True):
            tasks = [task for task in holding.tasks if task[1].node in self._rooms]
            rooms = {where.node: self._rooms[where.node].copy() for _, where in tasks}
            for need, where in tasks:
                rooms[where.node].take(need, where.gpus)
            if any(rooms[where.node].is_overdrawn(need, where.gpus) for need, where in tasks):
                if not (roomy and (moved := self._make_way(shape, placed, rooms, roomy))):
                    continue
                placed |= moved
                roomy = [name for name in roomy if any(map(rooms[name].fits, shape.counts))]
            self._rooms |= rooms
            del self.victims[holding.request.id]
            self.given_back[holding.request.queue].subtract(holding.charge)

    def _make_way(
        self, shape: Shape, placed: dict[int, Placement], rooms: dict[str, Room], roomy: Sequence[str]
    ) -> dict[int, Placement] | None:
        """Places anew the tasks that are on `rooms`, there or on the `roomy` nodes, which it adds to them."""
        in_the_way = [position for position, where in placed.items() if where.node in rooms]
        usable = dict.fromkeys([*(placed[position].node for position in in_the_way), *roomy])
        rooms |= {name: self._rooms[name].copy() for name in roomy if name not in rooms}
        for position in in_the_way:
            rooms[placed[position].node].give_back(shape.needs[position], placed[position].gpus)
        # What is still overdrawn has been promised to another job.
        if any(
            min(room.cpu, room.memory, *room.shares, *room.others.values()) < 0 for room in rooms.values()
        ):
            return None
        moved = {}
        for position in in_the_way:
            need = shape.needs[position]
            if (name := next((each for each in usable if rooms[each].fits(need)), None)) is None:
                return None
            moved[position] = Placement(name, rooms[name].devices_for(need))
            rooms[name].take(need, moved[position].gpus)
        return moved

    def _candidates(self, name: str, right: Right) -> list[Holding]:
        return [
            holding
            for id, holding in self._state.on_node[name].items()
            if holding.request.preemptible and holding.leaves_by is None and id not in self.victims
            if self._may_go(holding, right, self.given_back[holding.request.queue])
        ]

    def _may_go(self, holding: Holding, right: Right, less: Counter[str]) -> bool:
        if (may := right(holding)) is not May.IF_IT_BORROWS:
            return may is May.IN_ANY_CASE
        return self._state.accounts.of(holding.request.queue).borrows(holding.charge, less)

    def _may_all_go(self, victims: Sequence[Holding], right: Right) -> bool:
        """A queue loses no job once it is back within its guarantee."""
        less = {queue: self.given_back[queue].copy() for queue in {each.request.queue for each in victims}}
        for holding in sorted(victims, key=lambda each: -each.size):
            if not self._may_go(holding, right, less[holding.request.queue]):
                return False
            less[holding.request.queue].update(holding.charge)
        return True

    def _room(self, name: str) -> Room:
        if name not in self._rooms:
            self._rooms[name] = self._state.floor.rooms[name].copy()
            on_node = self._state.on_node[name].values() if self._state.leaving else ()
            # One that has overstayed may never go.
            leaving = [each for each in on_node if each.leaves_by is not None and each.leaves_by > self.now]
            self._rooms[name] = self._freed(name, leaving)
        return self._rooms[name]

    def _freed(self, name: str, gone: Iterable[Holding]) -> Room:
        room = self._room(name).copy()
        for holding in gone:
            for need, placement in holding.tasks:
                if placement.node == name:
                    room.give_back(need, placement.gpus)
        return room

    def _cost(self, victims: Iterable[Holding]) -> _Cost:
        running = [holding for holding in victims if holding.promised_until is None]
        return len(running), sum(map(self._work, running))

    def _work(self, holding: Holding) -> float:
        """It counts for more each time, so that one job is not picked over and over."""
        if holding.promised_until is not None:
            return 0
        seconds = max(self.now - holding.started_at, 0) + _RESTART_SECONDS
        return holding.size * seconds * (1 + holding.request.evictions)

    def _is_alike(self, one: str, other: str, need: Need) -> bool:
        rooms, label = self._state.floor.rooms, need.constraints.together
        return label is None or rooms[one].node.labels.get(label) == rooms[other].node.labels.get(label)

    def _distinct(self, names: Iterable[str]) -> Iterator[str]:
        seen = set()
        for name in names:
            if name not in seen and name in self._state.floor.rooms:
                seen.add(name)
                yield name


def _held_on(name: str, holding: Holding, wanted: Need) -> int:
    return sum(need.gpu if wanted.gpu else need.cpu for need, where in holding.tasks if where.node == name)
