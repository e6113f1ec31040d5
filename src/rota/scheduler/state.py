import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary, WeakValueDictionary

from rota.scheduler.placement.node_index import NodeClass, NodeIndex
from rota.scheduler.placement.search import has_room
from rota.scheduler.queueing.pending import PendingQueue
from rota.scheduler.queueing.quotas import Accounts
from rota.scheduler.requests import Allocation, Request, Roles, Shape, constrained
from rota.scheduler.resources import NOTHING, Node, NodeState, ResourceRequest
from rota.scheduler.rules import Rules

_FEW_NODES = 16


class State:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.nodes = NodeIndex()
        self.accounts = Accounts(rules, self.nodes)
        self.pending: dict[str, PendingQueue] = {}
        self.waiting: dict[str, Request] = {}
        self.allocations: dict[str, Allocation] = {}
        self.leaving: dict[str, Allocation] = {}
        self.nominations: dict[str, Allocation] = {}
        self.on_node: defaultdict[str, dict[str, Allocation]] = defaultdict(dict)
        self.freed: dict[str, None] = {}
        """These nodes have gained free capacity since the last cycle."""
        self.blocked: set[Shape] = set()
        """These shapes did not fit, and not enough has been freed for them since."""
        self._blocked_by: dict[ResourceRequest, dict[Shape, None]] = {}
        self._given: dict[str, Node] = {}
        self._shapes: WeakValueDictionary[Roles, Shape] = WeakValueDictionary()
        self._eligible: WeakKeyDictionary[Shape, frozenset[NodeClass]] = WeakKeyDictionary()
        self._stamp = -math.inf

    def stamp(self, now: float) -> float:
        """Returns a time later than any earlier one, so that events within one cycle have an order."""
        self._stamp = now if now > self._stamp else math.nextafter(self._stamp, math.inf)
        return self._stamp

    def shape_of(self, queue: str, roles: Roles) -> Shape:
        if self.rules.of(queue).nodes:
            roles = constrained(roles, own_nodes_of=queue)
        if (shape := self._shapes.get(roles)) is None:
            shape = self._shapes[roles] = Shape(roles)
            for need in shape.counts:
                if self.nodes.track_labels(need):
                    self._eligible.clear()
        return shape

    def set_nodes(self, nodes: Sequence[Node]) -> bool:
        """Returns whether any node has changed."""
        before, self._given = self._given, {node.name: node for node in nodes}
        changed = [node for node in nodes if (old := before.get(node.name)) is not node and old != node]
        gone = [name for name in before if name not in self._given]
        for name in (*gone, *(node.name for node in changed if node.name in before)):
            self.nodes.remove(name)
        for node in changed:
            node_state = NodeState.empty(self.rules.assigned(node))
            for allocation in self.on_node[node.name].values():
                for need, placement in allocation.tasks:
                    if placement.node == node.name:
                        node_state.take(need, placement.gpus)
            self.nodes.add(node_state)
        if not (changed or gone):
            return False
        self.freed |= dict.fromkeys([*gone, *(node.name for node in changed)])
        self._eligible.clear()
        self.accounts.count_capacity()
        return True

    def is_guaranteed(self, request: Request) -> bool:
        """Returns whether the queue's guarantee covers the job together with all its other jobs."""
        pending = self.pending.get(request.queue)
        others = (pending.gpu if pending else 0) - (request.shape.gpu if request.id in self.waiting else 0)
        return self.accounts.within_guarantee(request, {"gpu": -others}) is not None

    def enter(self, request: Request) -> None:
        self.waiting[request.id] = request
        request.shape.waiting += 1
        pending = self.pending.setdefault(request.queue, PendingQueue())
        pending.add(request)
        self._stamp = max(self._stamp, request.reserved_at or request.passed_at or -math.inf)

    def withdraw(self, request: Request) -> None:
        del self.waiting[request.id]
        request.shape.waiting -= 1
        if not request.shape.waiting and request.shape in self.blocked:
            self._unblock(request.shape)
        self.pending[request.queue].remove(request)
        if not self.pending[request.queue].by_age:
            del self.pending[request.queue]

    def hold(self, allocation: Allocation, now: float) -> None:
        """Records an allocation, which replaces what the job held before."""
        request, id = allocation.request, allocation.request.id
        before = self.allocations.get(id)
        is_in_place = before is not None and before.tasks == allocation.tasks
        if before:
            self.accounts.record(before, -1, now)
            if not is_in_place:
                self._vacate(before)
        self.allocations[id] = allocation
        self.accounts.set_charge(allocation)
        self.accounts.record(allocation, +1, now)
        for need, placement in allocation.tasks:
            self.on_node[placement.node][id] = allocation
            if not is_in_place:
                self.nodes.take(need, placement)
        account = self.accounts.of(request.queue)
        is_evictable = request.preemptible and allocation.leaves_by is None
        for index, belongs in [
            (self.leaving, allocation.leaves_by is not None),
            (self.nominations, allocation.nominated_until is not None),
            (account.evictable, is_evictable),
            (account.uncovered, is_evictable and not account.covers(allocation.charge)),
        ]:
            if not belongs or (before and before.started_at != allocation.started_at):
                index.pop(id, None)
            if belongs:
                index[id] = allocation
        self._stamp = max(self._stamp, allocation.started_at)

    def release(self, allocation: Allocation, now: float) -> None:
        account = self.accounts.of(allocation.request.queue)
        self.accounts.record(allocation, -1, now)
        self._vacate(allocation)
        for index in (self.allocations, self.leaving, self.nominations, account.evictable, account.uncovered):
            index.pop(allocation.request.id, None)

    def block(self, shape: Shape) -> None:
        self.blocked.add(shape)
        for need in shape.counts:
            self._blocked_by.setdefault(need, {})[shape] = None

    def unblock(self, freed: Iterable[str]) -> None:
        """Unblocks the shapes that fit now that these nodes have more free capacity."""
        node_states = [self.nodes.by_name[name] for name in freed if name in self.nodes.by_name]
        if len(node_states) > _FEW_NODES:
            gaining = list(self._blocked_by)
        else:
            gaining = [need for each in node_states for need in filter(each.fits, self._blocked_by)]
        for shape in dict.fromkeys(shape for need in gaining for shape in self._blocked_by[need]):
            if has_room(self.nodes, shape):
                self._unblock(shape)

    def _unblock(self, shape: Shape) -> None:
        self.blocked.remove(shape)
        for need in shape.counts:
            del self._blocked_by[need][shape]
            if not self._blocked_by[need]:
                del self._blocked_by[need]

    def eligible_classes(self, shape: Shape) -> frozenset[NodeClass]:
        """Returns the node classes that the shape can use, or none if it would not fit them when idle."""
        if shape not in self._eligible:
            classes = self.nodes.classes.values()
            empty = {each: NodeState.empty(replace(each.node, foreign=NOTHING)) for each in classes}
            able = {need: [each for each in empty if empty[each].fits(need)] for need in shape.counts}
            is_enough = all(
                sum(empty[each].copies(need) * each.count for each in able[need]) >= count
                for need, count in shape.counts.items()
            )
            self._eligible[shape] = frozenset[NodeClass]().union(*able.values() if is_enough else ())
        return self._eligible[shape]

    def give_up_on(self, shape: Shape) -> None:
        """Treats the shape as fitting no node, until the nodes change."""
        self._eligible[shape] = frozenset()

    def _vacate(self, allocation: Allocation) -> None:
        for need, placement in allocation.tasks:
            self.nodes.release(need, placement)
            self.on_node[placement.node].pop(allocation.request.id, None)
            self.freed[placement.node] = None
