"""Who waits and who holds what, kept up to date one change at a time."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from weakref import WeakKeyDictionary, WeakValueDictionary

from rota.scheduler.accounts import Accounts
from rota.scheduler.floor import Floor, Kind
from rota.scheduler.gangs import Holding, Request, Roles, Shape
from rota.scheduler.line import Line
from rota.scheduler.placement import has_room
from rota.scheduler.resources import Need, Node, Room
from rota.scheduler.rules import Rules

_FEW_NODES = 16


class State:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.floor = Floor()
        self.accounts = Accounts(rules, self.floor)
        self.lines: dict[str, Line] = {}
        self.waiting: dict[str, Request] = {}
        self.holdings: dict[str, Holding] = {}
        self.leaving: dict[str, Holding] = {}
        self.promises: dict[str, Holding] = {}
        self.on_node: defaultdict[str, dict[str, Holding]] = defaultdict(dict)
        self.freed: dict[str, None] = {}
        """The nodes that have gained room since the last decision."""
        self.blocked: set[Shape] = set()
        """The shapes that did not fit, and for which not enough has been freed since."""
        self._blocked_by: dict[Need, dict[Shape, None]] = {}
        self._given: dict[str, Node] = {}
        self._shapes: WeakValueDictionary[Roles, Shape] = WeakValueDictionary()
        self._arenas: WeakKeyDictionary[Shape, frozenset[Kind]] = WeakKeyDictionary()
        self._stamp = -math.inf

    def stamp(self, now: float) -> float:
        """A time later than any before it, so that what came first can be told even within one decision."""
        self._stamp = now if now > self._stamp else math.nextafter(self._stamp, math.inf)
        return self._stamp

    def shape_of(self, queue: str, roles: Roles) -> Shape:
        roles = self.rules.confined(queue, roles)
        if (shape := self._shapes.get(roles)) is None:
            shape = self._shapes[roles] = Shape(roles)
            for need in shape.counts:
                if self.floor.heed_labels(need):
                    self._arenas.clear()
        return shape

    def set_nodes(self, nodes: Sequence[Node]) -> bool:
        """Whether any has changed."""
        before, self._given = self._given, {node.name: node for node in nodes}
        changed = [node for node in nodes if (old := before.get(node.name)) is not node and old != node]
        gone = [name for name in before if name not in self._given]
        for name in (*gone, *(node.name for node in changed if node.name in before)):
            self.floor.remove(name)
        for node in changed:
            room = Room.empty(self.rules.assigned(node))
            for holding in self.on_node[node.name].values():
                for need, placement in holding.tasks:
                    if placement.node == node.name:
                        room.take(need, placement.gpus)
            self.floor.add(room)
        if not (changed or gone):
            return False
        self.freed |= dict.fromkeys([*gone, *(node.name for node in changed)])
        self._arenas.clear()
        self.accounts.count_capacity()
        return True

    def is_due(self, request: Request) -> bool:
        """Whether its queue's guarantee has room for it beside all the queue's other jobs."""
        line = self.lines.get(request.queue)
        others = (line.gpu if line else 0) - request.shape.gpu * (request.id in self.waiting)
        return self.accounts.within_guarantee(request, {"gpu": -others}) is not None

    def enter(self, request: Request) -> None:
        self.waiting[request.id] = request
        request.shape.waiting += 1
        line = self.lines.setdefault(request.queue, Line())
        line.add(request)
        self._stamp = max(self._stamp, request.reserved_at or request.passed_at or -math.inf)

    def withdraw(self, request: Request) -> None:
        del self.waiting[request.id]
        request.shape.waiting -= 1
        if not request.shape.waiting and request.shape in self.blocked:
            self._unblock(request.shape)
        self.lines[request.queue].remove(request)
        if not self.lines[request.queue].by_age:
            del self.lines[request.queue]

    def hold(self, holding: Holding, now: float) -> None:
        """In place of what the job held before."""
        request, id = holding.request, holding.request.id
        before = self.holdings.get(id)
        is_in_place = before is not None and before.tasks == holding.tasks
        if before:
            self.accounts.book(before, -1, now)
            if not is_in_place:
                self._vacate(before)
        self.holdings[id] = holding
        self.accounts.assess(holding)
        self.accounts.book(holding, +1, now)
        for need, placement in holding.tasks:
            self.on_node[placement.node][id] = holding
            if not is_in_place:
                self.floor.take(need, placement)
        account = self.accounts.of(request.queue)
        is_evictable = request.preemptible and holding.leaves_by is None
        for index, belongs in [
            (self.leaving, holding.leaves_by is not None),
            (self.promises, holding.promised_until is not None),
            (account.evictable, is_evictable),
            (account.uncovered, is_evictable and not account.covers(holding.charge)),
        ]:
            if not belongs or (before and before.started_at != holding.started_at):
                index.pop(id, None)
            if belongs:
                index[id] = holding
        self._stamp = max(self._stamp, holding.started_at)

    def release(self, holding: Holding, now: float) -> None:
        account = self.accounts.of(holding.request.queue)
        self.accounts.book(holding, -1, now)
        self._vacate(holding)
        for index in (self.holdings, self.leaving, self.promises, account.evictable, account.uncovered):
            index.pop(holding.request.id, None)

    def block(self, shape: Shape) -> None:
        self.blocked.add(shape)
        for need in shape.counts:
            self._blocked_by.setdefault(need, {})[shape] = None

    def unblock(self, freed: Iterable[str]) -> None:
        """Those shapes that fit, now that these nodes have more room."""
        rooms = [self.floor.rooms[name] for name in freed if name in self.floor.rooms]
        if len(rooms) > _FEW_NODES:
            gaining = list(self._blocked_by)
        else:
            gaining = [need for room in rooms for need in filter(room.fits, self._blocked_by)]
        for shape in dict.fromkeys(shape for need in gaining for shape in self._blocked_by[need]):
            if has_room(self.floor, shape):
                self._unblock(shape)

    def _unblock(self, shape: Shape) -> None:
        self.blocked.remove(shape)
        for need in shape.counts:
            del self._blocked_by[need][shape]
            if not self._blocked_by[need]:
                del self._blocked_by[need]

    def arena(self, shape: Shape) -> frozenset[Kind]:
        """The kinds of node that it could use. Empty if they could not hold it even with nothing on them."""
        if shape not in self._arenas:
            empty = {kind: Room.empty(kind.node.without_others()) for kind in self.floor.kinds.values()}
            able = {need: [kind for kind in empty if empty[kind].fits(need)] for need in shape.counts}
            is_enough = all(
                sum(empty[kind].copies(need) * kind.count for kind in able[need]) >= count
                for need, count in shape.counts.items()
            )
            self._arenas[shape] = frozenset[Kind]().union(*able.values() if is_enough else ())
        return self._arenas[shape]

    def give_up_on(self, shape: Shape) -> None:
        """Until the nodes change."""
        self._arenas[shape] = frozenset()

    def _vacate(self, holding: Holding) -> None:
        for need, placement in holding.tasks:
            self.floor.give_back(need, placement)
            self.on_node[placement.node].pop(holding.request.id, None)
            self.freed[placement.node] = None
