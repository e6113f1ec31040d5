"""Every node's room, indexed so that the best place for a task is found without looking at them all.

Nodes in the same state form a group and share one score. Each need has a ranking of the groups that it
fits, which takes in only those that have appeared since it was last asked.
"""

import bisect
import heapq
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, count
from operator import attrgetter

from rota.lifecycle.model import Placement
from rota.scheduler.mix import Mix, Supply, Valuer
from rota.scheduler.resources import WHOLE, Need, Node, Room

_MOST_RANKINGS = 1024
_SEEN_PER_SCORE = 8
_FEW_NAMES = 64
_SERIAL = attrgetter("serial")


@dataclass(eq=False)
class Kind:
    """Nodes that differ in nothing that a job has asked about."""

    node: Node
    names: dict[str, None] = field(default_factory=dict)
    free: list[int] = field(default_factory=lambda: [0, 0, 0])
    """Of all of them together, in the order of BASIC."""
    foreign: list[int] = field(default_factory=lambda: [0, 0, 0])

    @property
    def count(self) -> int:
        return len(self.names)


@dataclass(eq=False, slots=True)
class Group:
    state: Hashable
    serial: int
    kind: Kind
    room: Room
    """A copy, which never changes."""
    supply: Supply
    gpu: int
    names: dict[str, None]
    """Once it is empty it stays so: a node that comes back to this state makes a new group."""


_Entry = tuple[bool, float, int, int, int, int, Group]
"""What makes a place worse, the free share of the GPU that it is on, and the group."""


@dataclass
class _Ranking:
    seen: int = -1
    unscored: list[Group] = field(default_factory=list)
    heap: list[_Entry] = field(default_factory=list)
    valuer: Valuer | None = None
    suits: dict[Kind, bool] = field(default_factory=dict)

    def tidy(self) -> None:
        self.unscored = [group for group in self.unscored if group.names]
        self.heap = sorted(entry for entry in self.heap if entry[-1].names)


class Floor:
    def __init__(self, nodes: Iterable[Node] = ()) -> None:
        self.mix = Mix()
        self.rooms: dict[str, Room] = {}
        self.kinds: dict[Hashable, Kind] = {}
        self.groups_seen = 0
        """By all the rankings so far, as a measure of work."""
        self._labels: tuple[str, ...] = ()
        self._kind_of: dict[str, Kind] = {}
        self._group_of: dict[str, Group] = {}
        self._groups: dict[Hashable, Group] = {}
        self._log: list[Group] = []
        self._serials = count()
        self._rankings: dict[Need, _Ranking] = {}
        for node in nodes:
            self.add(Room.empty(node))

    def add(self, room: Room) -> None:
        node = room.node
        kind = self._kind_of[node.name] = self.kinds.setdefault(self._signature(node), Kind(node))
        self.rooms[node.name] = room
        kind.names[node.name] = None
        self._tally(kind, node, +1)
        self._join(room)

    def remove(self, name: str) -> Room:
        self._leave(name)
        kind, room = self._kind_of.pop(name), self.rooms.pop(name)
        del kind.names[name]
        self._tally(kind, room.node, -1)
        if not kind.count:
            del self.kinds[self._signature(room.node)]
        return room

    def heed_labels(self, need: Need) -> bool:
        """Call before asking about a need. Says whether the kinds have changed."""
        rules = need.constraints
        asked = {*(key for key, _ in rules.labels), *filter(None, [rules.together])}
        if asked.issubset(self._labels):
            return False
        rooms = [self.remove(name) for name in list(self.rooms)]
        self._labels = tuple(sorted(asked.union(self._labels)))
        for room in rooms:
            self.add(room)
        return True

    def take(self, need: Need, placement: Placement) -> None:
        if room := self.rooms.get(placement.node):
            self._leave(placement.node)
            room.take(need, placement.gpus)
            self._join(room)

    def give_back(self, need: Need, placement: Placement) -> None:
        if room := self.rooms.get(placement.node):
            self._leave(placement.node)
            room.give_back(need, placement.gpus)
            self._join(room)

    def groups(self) -> Collection[Group]:
        return self._groups.values()

    def is_any_gpu_split(self, kinds: Collection[Kind]) -> bool:
        return any(group.supply.parts and group.kind in kinds for group in self._groups.values())

    def fitting(self, need: Need) -> Iterator[Group]:
        ranking = self._ranking(need)
        yield from (group for group in ranking.unscored if group.names)
        yield from (entry[-1] for entry in ranking.heap if entry[-1].names)
        # Whoever gets here has passed all the groups that are gone, and would again.
        ranking.tidy()

    def names_of(self, kinds: Collection[Kind]) -> list[str]:
        return list(chain(*(kind.names for kind in self.kinds.values() if kind in kinds)))

    def kind_of(self, name: str) -> Kind | None:
        return self._kind_of.get(name)

    def best(self, need: Need, avoiding: Collection[str] = ()) -> Placement | None:
        """Where the task would leave the most of use to others."""
        ranking = self._ranking(need)
        self._score(need, ranking)
        heap, passed, found = ranking.heap, [], None
        while heap and found is None:
            *_, left, group = heap[0]
            # Among a few, by name and not by their past, so that a dry run picks the same.
            names = sorted(group.names) if len(group.names) <= _FEW_NAMES else group.names
            if (name := next((each for each in names if each not in avoiding), None)) is not None:
                found = Placement(name, self.rooms[name].devices_for(need, left))
            elif group.names:
                passed.append(heapq.heappop(heap))
            else:
                heapq.heappop(heap)
        for entry in passed:
            heapq.heappush(heap, entry)
        return found

    def _ranking(self, need: Need) -> _Ranking:
        ranking = self._rankings[need] = self._rankings.pop(need) if need in self._rankings else _Ranking()
        if len(self._rankings) > _MOST_RANKINGS:
            del self._rankings[next(iter(self._rankings))]
        if not self._log or ranking.seen == self._log[-1].serial:
            return ranking
        suits, cpu, gpu = ranking.suits, need.cpu, need.gpu
        new = self._log[bisect.bisect(self._log, ranking.seen, key=_SERIAL) :]
        self.groups_seen += len(new)
        for group in new:
            if group.names and group.gpu >= gpu and group.room.cpu >= cpu:
                if group.kind not in suits:
                    suits[group.kind] = not group.kind.node.mismatch(need)
                if suits[group.kind] and group.room.copies(need):
                    ranking.unscored.append(group)
        ranking.seen = self._log[-1].serial
        if len(ranking.heap) + len(ranking.unscored) > 2 * len(self._groups) + 16:
            ranking.tidy()
        return ranking

    def _score(self, need: Need, ranking: _Ranking) -> None:
        is_fraction = 0 < need.gpu < WHOLE
        has_choice = is_fraction or len(self.rooms) > 1
        if ranking.valuer is not (valuer := self.mix.valuer() if has_choice else _INDIFFERENT):
            ranking.unscored += [entry[-1] for entry in ranking.heap]
            ranking.heap, ranking.valuer = [], valuer
        groups, ranking.unscored = [group for group in ranking.unscored if group.names], []
        options = [
            (at, left)
            for at, group in enumerate(groups)
            for left in (_shares_for(need, group.supply) if is_fraction else (WHOLE,))
        ]
        if not options:
            return
        self.groups_seen += _SEEN_PER_SCORE * len(options)
        worth = valuer.worth(
            [*(groups[at].supply.after(need, left) for at, left in options), *(g.supply for g in groups)]
        )
        best: dict[int, tuple[float, int]] = {}
        for (at, left), after in zip(options, worth, strict=False):
            # Rounding keeps the order of a sum from breaking a tie.
            option = round(worth[len(options) + at] - after, 3), left
            best[at] = min(option, best.get(at, option))
        for at, (loss, left) in best.items():
            group = groups[at]
            # A node that is yet to be made goes last, and of equals the fuller goes first.
            is_new = group.kind.node.pool is not None
            heapq.heappush(ranking.heap, (is_new, loss, group.gpu, group.room.cpu, group.serial, left, group))

    def _signature(self, node: Node) -> Hashable:
        sizes = node.cpu, node.memory, node.gpus, node.numbers_gpus, tuple(node.others.items())
        labels = tuple(node.labels.get(key) for key in self._labels)
        return sizes, labels, node.gpu_model, node.taints, node.closed, node.pool, node.queues

    def _tally(self, kind: Kind, node: Node, sign: int) -> None:
        for at, amount in enumerate((node.foreign.gpu, node.foreign.cpu, node.foreign.memory)):
            kind.foreign[at] += sign * amount

    def _join(self, room: Room) -> None:
        name = room.node.name
        kind, supply = self._kind_of[name], Supply.of(room)
        state = kind, supply, tuple(room.others.values()), tuple(room.taken_ports)
        if (group := self._groups.get(state)) is None:
            group = Group(state, next(self._serials), kind, room.copy(), supply, room.gpu, {})
            self._groups[state] = group
            if len(self._log) > 2 * len(self._groups) + 16:
                self._log = [each for each in self._log if each.names]
            self._log.append(group)
        group.names[name] = None
        self._group_of[name] = group
        _add_free(group, +1)

    def _leave(self, name: str) -> None:
        group = self._group_of.pop(name)
        del group.names[name]
        if not group.names:
            del self._groups[group.state]
        _add_free(group, -1)


_INDIFFERENT = Valuer({})


def _add_free(group: Group, sign: int) -> None:
    free = group.kind.free
    free[0] += sign * group.gpu
    free[1] += sign * group.supply.cpu
    free[2] += sign * group.supply.memory


def _shares_for(need: Need, supply: Supply) -> set[int]:
    return {left for left in supply.parts if left >= need.gpu} | ({WHOLE} if supply.whole else set())
