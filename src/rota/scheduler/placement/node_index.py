"""Indexes the nodes' free capacity, to find a task's best node without looking at them all.

Nodes in the same state form a bucket and share one score. Each resource request has a ranking of the buckets
that it fits, which takes in only the buckets that have appeared since its last use.
"""

import bisect
import heapq
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, count
from operator import attrgetter

from rota.lifecycle.model import Placement
from rota.scheduler.placement.fragmentation import RequestMix, Scorer, Supply
from rota.scheduler.resources import WHOLE, Node, NodeState, ResourceRequest

_MAX_RANKINGS = 1024
_SEEN_PER_SCORE = 8
_FEW_NAMES = 64
_SERIAL = attrgetter("serial")


@dataclass(eq=False)
class NodeClass:
    """The nodes of a class differ in nothing that any job has asked about."""

    node: Node
    names: dict[str, None] = field(default_factory=dict)
    free: list[int] = field(default_factory=lambda: [0, 0, 0])
    """The free capacity is summed over the class's nodes, in the order of BASIC."""
    foreign: list[int] = field(default_factory=lambda: [0, 0, 0])

    @property
    def count(self) -> int:
        return len(self.names)


@dataclass(eq=False, slots=True)
class NodeBucket:
    state: Hashable
    serial: int
    node_class: NodeClass
    node_state: NodeState
    """The state is a copy, and never changes."""
    supply: Supply
    gpu: int
    names: dict[str, None]
    """An empty bucket stays empty: a node that returns to this state makes a new bucket."""


_Entry = tuple[bool, float, int, int, int, int, NodeBucket]
"""An entry holds the sort keys (lower is better), the free share of the chosen GPU, and the bucket."""


@dataclass
class _Ranking:
    seen: int = -1
    unscored: list[NodeBucket] = field(default_factory=list)
    heap: list[_Entry] = field(default_factory=list)
    scorer: Scorer | None = None
    suits: dict[NodeClass, bool] = field(default_factory=dict)

    def tidy(self) -> None:
        self.unscored = [bucket for bucket in self.unscored if bucket.names]
        self.heap = sorted(entry for entry in self.heap if entry[-1].names)


class NodeIndex:
    def __init__(self, nodes: Iterable[Node] = ()) -> None:
        self.mix = RequestMix()
        self.by_name: dict[str, NodeState] = {}
        self.classes: dict[Hashable, NodeClass] = {}
        self.buckets_seen = 0
        """The rankings have looked at this many buckets so far. It measures work."""
        self._labels: tuple[str, ...] = ()
        self._class_of: dict[str, NodeClass] = {}
        self._bucket_of: dict[str, NodeBucket] = {}
        self._buckets: dict[Hashable, NodeBucket] = {}
        self._log: list[NodeBucket] = []
        self._serials = count()
        self._rankings: dict[ResourceRequest, _Ranking] = {}
        for node in nodes:
            self.add(NodeState.empty(node))

    def add(self, node_state: NodeState) -> None:
        node = node_state.node
        node_class = self.classes.setdefault(self._signature(node), NodeClass(node))
        self._class_of[node.name] = node_class
        self.by_name[node.name] = node_state
        node_class.names[node.name] = None
        self._count_foreign(node_class, node, +1)
        self._join(node_state)

    def remove(self, name: str) -> NodeState:
        self._leave(name)
        node_class, node_state = self._class_of.pop(name), self.by_name.pop(name)
        del node_class.names[name]
        self._count_foreign(node_class, node_state.node, -1)
        if not node_class.count:
            del self.classes[self._signature(node_state.node)]
        return node_state

    def track_labels(self, need: ResourceRequest) -> bool:
        """Splits the node classes by the labels that a request names. Returns whether they changed.

        Call it before any other method is given that request.
        """
        rules = need.constraints
        asked = {*(key for key, _ in rules.labels), *filter(None, [rules.together])}
        if asked.issubset(self._labels):
            return False
        node_states = [self.remove(name) for name in list(self.by_name)]
        self._labels = tuple(sorted(asked.union(self._labels)))
        for node_state in node_states:
            self.add(node_state)
        return True

    def take(self, need: ResourceRequest, placement: Placement) -> None:
        if node_state := self.by_name.get(placement.node):
            self._leave(placement.node)
            node_state.take(need, placement.gpus)
            self._join(node_state)

    def release(self, need: ResourceRequest, placement: Placement) -> None:
        if node_state := self.by_name.get(placement.node):
            self._leave(placement.node)
            node_state.release(need, placement.gpus)
            self._join(node_state)

    def buckets(self) -> Collection[NodeBucket]:
        return self._buckets.values()

    def is_any_gpu_split(self, classes: Collection[NodeClass]) -> bool:
        return any(bucket.supply.parts and bucket.node_class in classes for bucket in self._buckets.values())

    def fitting(self, need: ResourceRequest) -> Iterator[NodeBucket]:
        ranking = self._ranking(need)
        yield from (bucket for bucket in ranking.unscored if bucket.names)
        yield from (entry[-1] for entry in ranking.heap if entry[-1].names)
        # A caller that gets here has skipped all the empty buckets, and would do so again.
        ranking.tidy()

    def names_of(self, classes: Collection[NodeClass]) -> list[str]:
        return list(chain(*(each.names for each in self.classes.values() if each in classes)))

    def class_of(self, name: str) -> NodeClass | None:
        return self._class_of.get(name)

    def best(self, need: ResourceRequest, avoiding: Collection[str] = ()) -> Placement | None:
        """Returns the placement that leaves the most usable capacity to other tasks."""
        ranking = self._ranking(need)
        self._score(need, ranking)
        heap, passed, found = ranking.heap, [], None
        while heap and found is None:
            *_, left, bucket = heap[0]
            # A few nodes are taken by name and not by their history, so that a dry run picks the same one.
            names = sorted(bucket.names) if len(bucket.names) <= _FEW_NAMES else bucket.names
            if (name := next((each for each in names if each not in avoiding), None)) is not None:
                found = Placement(name, self.by_name[name].devices_for(need, left))
            elif bucket.names:
                passed.append(heapq.heappop(heap))
            else:
                heapq.heappop(heap)
        for entry in passed:
            heapq.heappush(heap, entry)
        return found

    def _ranking(self, need: ResourceRequest) -> _Ranking:
        ranking = self._rankings[need] = self._rankings.pop(need) if need in self._rankings else _Ranking()
        if len(self._rankings) > _MAX_RANKINGS:
            del self._rankings[next(iter(self._rankings))]
        if not self._log or ranking.seen == self._log[-1].serial:
            return ranking
        suits, cpu, gpu = ranking.suits, need.cpu, need.gpu
        new = self._log[bisect.bisect(self._log, ranking.seen, key=_SERIAL) :]
        self.buckets_seen += len(new)
        for bucket in new:
            if bucket.names and bucket.gpu >= gpu and bucket.node_state.cpu >= cpu:
                if bucket.node_class not in suits:
                    suits[bucket.node_class] = not bucket.node_class.node.mismatch(need)
                if suits[bucket.node_class] and bucket.node_state.copies(need):
                    ranking.unscored.append(bucket)
        ranking.seen = self._log[-1].serial
        if len(ranking.heap) + len(ranking.unscored) > 2 * len(self._buckets) + 16:
            ranking.tidy()
        return ranking

    def _score(self, need: ResourceRequest, ranking: _Ranking) -> None:
        is_fraction = 0 < need.gpu < WHOLE
        has_choice = is_fraction or len(self.by_name) > 1
        if ranking.scorer is not (scorer := self.mix.scorer() if has_choice else _INDIFFERENT):
            ranking.unscored += [entry[-1] for entry in ranking.heap]
            ranking.heap, ranking.scorer = [], scorer
        buckets, ranking.unscored = [bucket for bucket in ranking.unscored if bucket.names], []
        options = [
            (at, left)
            for at, bucket in enumerate(buckets)
            for left in (_shares_for(need, bucket.supply) if is_fraction else (WHOLE,))
        ]
        if not options:
            return
        self.buckets_seen += _SEEN_PER_SCORE * len(options)
        usable_gpus = scorer.usable_gpus(
            [*(buckets[at].supply.after(need, left) for at, left in options), *(g.supply for g in buckets)]
        )
        best: dict[int, tuple[float, int]] = {}
        for (at, left), after in zip(options, usable_gpus, strict=False):
            # Rounding keeps the order of a sum from breaking a tie.
            option = round(usable_gpus[len(options) + at] - after, 3), left
            best[at] = min(option, best.get(at, option))
        for at, (loss, left) in best.items():
            bucket = buckets[at]
            # A node that is yet to be made goes last, and of equals the fuller goes first.
            is_new = bucket.node_class.node.pool is not None
            entry = is_new, loss, bucket.gpu, bucket.node_state.cpu, bucket.serial, left, bucket
            heapq.heappush(ranking.heap, entry)

    def _signature(self, node: Node) -> Hashable:
        sizes = node.cpu, node.memory, node.gpus, node.numbers_gpus, tuple(node.others.items())
        labels = tuple(node.labels.get(key) for key in self._labels)
        return sizes, labels, node.gpu_model, node.taints, node.closed, node.pool, node.queues

    def _count_foreign(self, node_class: NodeClass, node: Node, sign: int) -> None:
        for at, amount in enumerate((node.foreign.gpu, node.foreign.cpu, node.foreign.memory)):
            node_class.foreign[at] += sign * amount

    def _join(self, node_state: NodeState) -> None:
        name = node_state.node.name
        node_class, supply = self._class_of[name], Supply.of(node_state)
        state = node_class, supply, tuple(node_state.others.values()), tuple(node_state.taken_ports)
        if (bucket := self._buckets.get(state)) is None:
            serial = next(self._serials)
            bucket = NodeBucket(state, serial, node_class, node_state.copy(), supply, node_state.gpu, {})
            self._buckets[state] = bucket
            if len(self._log) > 2 * len(self._buckets) + 16:
                self._log = [each for each in self._log if each.names]
            self._log.append(bucket)
        bucket.names[name] = None
        self._bucket_of[name] = bucket
        _add_free(bucket, +1)

    def _leave(self, name: str) -> None:
        bucket = self._bucket_of.pop(name)
        del bucket.names[name]
        if not bucket.names:
            del self._buckets[bucket.state]
        _add_free(bucket, -1)


_INDIFFERENT = Scorer({})


def _add_free(bucket: NodeBucket, sign: int) -> None:
    free = bucket.node_class.free
    free[0] += sign * bucket.gpu
    free[1] += sign * bucket.supply.cpu
    free[2] += sign * bucket.supply.memory


def _shares_for(need: ResourceRequest, supply: Supply) -> set[int]:
    return {left for left in supply.parts if left >= need.gpu} | ({WHOLE} if supply.whole else set())
