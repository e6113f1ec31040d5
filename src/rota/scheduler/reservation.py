"""Room that is kept for a blocked job. Others use it only if they will be gone when that job can start."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain, islice

from rota.scheduler.gangs import Holding, Request, Shape
from rota.scheduler.placement import first_fit, groups_for
from rota.scheduler.preemption import has_passed, passers
from rota.scheduler.resources import Need, Room
from rota.scheduler.searches import SAMPLE
from rota.scheduler.state import State
from rota.scheduler.victims import May, Plan

_NODES_COMPARED = 64
_NODES_AT_ONCE = 32


class Reservation:
    """Its nodes change only for ones that are ready, so the job starts no later than they empty."""

    def __init__(self, state: State, request: Request, shape: Shape, now: float, *, is_new: bool) -> None:
        self.request, self.shape = request, shape
        self._state = state
        self._right = partial(has_passed, waiting=request)
        self.ready: dict[str, Counter[Need]] = {}
        """The nodes that could take some of its tasks, were the jobs that passed it stopped."""
        self.spots = self._choose(now)
        """The tasks that room is kept for, by node. Empty if there is no way to hold them all."""
        fitting = (name for need in shape.counts for each in state.floor.fitting(need) for name in each.names)
        leaving = (where.node for holding in state.leaving.values() for _, where in holding.tasks)
        # No other queue's job has passed a new one.
        theirs = (where.node for holding in passers(state, request) for _, where in holding.tasks)
        self._unseen = dict.fromkeys(theirs if is_new else state.floor.names_of(state.arena(shape)))
        self.look_at([*self.spots, *fitting, *leaving], now)

    @property
    def may_be_due(self) -> bool:
        return all(
            sum(copies[need] for copies in self.ready.values()) >= count
            for need, count in self.shape.counts.items()
        )

    def look_at(self, names: Iterable[str], now: float) -> None:
        """Call with the nodes that have gained room or changed. Of very many, some wait for later calls."""
        plan, rooms = Plan(self._state, now), self._state.floor.rooms
        new = dict.fromkeys(names)
        self._unseen |= new
        own = [name for name in self.spots if name in new]
        most = None if len(rooms) <= 2 * SAMPLE else _NODES_AT_ONCE + len(self.spots)
        for name in dict.fromkeys([*own, *islice(chain(new, self._unseen), most)]):
            del self._unseen[name]
            self.ready.pop(name, None)
            if name in self.spots and not (name in rooms and _holds(_emptied(rooms[name]), self.spots[name])):
                self.spots = self._choose(now)
            if self._state.floor.kind_of(name) not in self._state.arena(self.shape):
                continue
            room = plan.without(name, self._right)
            if copies := Counter({need: room.copies(need) for need in self.shape.counts if room.fits(need)}):
                self.ready[name] = copies
                self._move_to(room, plan)

    def spare(self, taken: dict[str, Room]) -> None:
        """Adds what others may use of its nodes to `taken`, which holds what other reservations leave."""
        for name, needs in self.spots.items():
            room = taken[name] = taken.get(name) or self._state.floor.rooms[name].copy()
            for need in needs:
                freest = sorted(range(len(room.shares)), key=lambda device: -room.shares[device])
                room.take(need, freest[: need.devices])

    def start_by(self, now: float) -> float:
        """Going by timeouts. Infinite if a job in its way has none."""
        return max((self._free_by(name, needs, now) for name, needs in self.spots.items()), default=math.inf)

    def _move_to(self, room: Room, plan: Plan) -> None:
        if room.node.name in self.spots:
            return
        rooms, label = self._state.floor.rooms, self.shape.together or ""
        for name, needs in self.spots.items():
            is_ready = name in self.ready and self.ready[name] >= Counter(needs)
            is_alike = rooms[name].node.labels.get(label) == room.node.labels.get(label)
            could_hold = is_alike and not is_ready and _holds(room, needs)
            if could_hold and not _holds(plan.without(name, self._right), needs):
                self.spots[room.node.name] = self.spots.pop(name)
                return

    def _choose(self, now: float) -> dict[str, list[Need]]:
        floor, shape = self._state.floor, self.shape
        arena = self._state.arena(shape)
        groups = [group for group in floor.groups() if group.kind in arena]
        groups.sort(key=lambda group: (-group.gpu if shape.gpu else 0, -group.room.cpu))
        rooms = (floor.rooms[name] for group in groups for name in group.names)
        likeliest = list(islice(rooms, None if shape.together else _NODES_COMPARED + len(shape.needs)))
        for within in reversed(groups_for(shape, likeliest)):
            if spots := self._soonest(within, now):
                return spots
        spots = {}
        placements = first_fit(shape, map(_emptied, [*likeliest, *rooms])) or []
        for need, placement in zip(shape.needs, placements, strict=False):
            spots.setdefault(placement.node, []).append(need)
        return spots

    def _soonest(self, rooms: Sequence[Room], now: float) -> dict[str, list[Need]] | None:
        spots: dict[str, list[Need]] = {}

        def with_one_more(room: Room, need: Need) -> list[tuple[float, int, int, str]]:
            name = room.node.name
            if not _holds(_emptied(room), needs := [*spots.get(name, []), need]):
                return []
            short = sum(each.gpu for each in needs) - room.gpu, sum(each.cpu for each in needs) - room.cpu
            return [(self._free_by(name, needs, now), max(short[0], 0), max(short[1], 0), name)]

        for need in dict.fromkeys(self.shape.needs[position] for position in self.shape.order):
            heap = sorted(option for room in rooms for option in with_one_more(room, need))
            for _ in range(self.shape.counts[need]):
                if not heap:
                    return None
                name = heapq.heappop(heap)[-1]
                spots.setdefault(name, []).append(need)
                for option in with_one_more(self._state.floor.rooms[name], need):
                    heapq.heappush(heap, option)
        return spots

    def _free_by(self, name: str, needs: list[Need], now: float) -> float:
        def end_of(holding: Holding) -> float:
            may, request = self._right(holding), holding.request
            borrows = self._state.accounts.of(request.queue).borrows(holding.charge, {})
            if request.preemptible and (may is May.IN_ANY_CASE or (may is May.IF_IT_BORROWS and borrows)):
                return now
            return holding.leaves_by or holding.ends_by or math.inf

        room, by = self._state.floor.rooms[name].copy(), now
        for holding in sorted(self._state.on_node[name].values(), key=end_of):
            if _holds(room, needs):
                break
            if (by := max(end_of(holding), now)) == math.inf:
                break
            for need, placement in holding.tasks:
                if placement.node == name:
                    room.give_back(need, placement.gpus)
        return by


def _emptied(room: Room) -> Room:
    return Room.empty(room.node)


def _holds(room: Room, needs: Sequence[Need]) -> bool:
    if needs[0] == needs[-1]:
        return room.copies(needs[0]) >= len(needs) and not room.node.mismatch(needs[0])
    room = room.copy()
    for need in needs:
        if not room.fits(need):
            return False
        room.take(need, room.devices_for(need))
    return True
