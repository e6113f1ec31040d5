"""The queue: by priority, then age. A later job starts only on what no earlier one is waiting for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from rota.lifecycle.model import Placement
from rota.scheduler.placement import groups_for, largest_first, place
from rota.scheduler.reasons import never_fits, shortage
from rota.scheduler.resources import Need, Room


@dataclass(frozen=True)
class Request:
    job_id: str
    priority: int
    seq: int
    needs: tuple[Need, ...]

    @property
    def turn(self) -> tuple[int, int]:
        return -self.priority, self.seq


@dataclass
class Decision:
    starts: dict[str, list[Placement]] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    """For the waiting jobs that were looked at. The rest wait behind them."""


def schedule(rooms: Sequence[Room], waiting: Iterable[Request]) -> Decision:
    """`waiting` is in turn order, and is read only for as long as a job could still start."""
    decision = Decision()
    nodes = [room.node for room in rooms]
    free = {room.node.name: room.copy() for room in rooms}
    unreserved = [room.copy() for room in rooms]
    first_blocked = None
    for request in waiting:
        if (placements := place(request.needs, unreserved)) is not None:
            decision.starts[request.job_id] = placements
            for need, placement in zip(request.needs, placements, strict=True):
                free[placement.node].take(need, placement.gpus)
            continue
        if not _fits_alone(request.needs, rooms):
            # No end of a job would let it start, so nothing is kept for it.
            misfit = never_fits(request.needs, nodes) if nodes else None
            decision.reasons[request.job_id] = (
                f"cannot start on the machines there are now: {misfit.message}"
                if misfit
                else shortage(request.needs, list(free.values()))
            )
            continue
        if first_blocked and place(request.needs, [room.copy() for room in free.values()]):
            decision.reasons[request.job_id] = (
                f"waiting behind job {first_blocked}, for which the free room is kept"
            )
        else:
            decision.reasons[request.job_id] = shortage(request.needs, list(free.values()))
        first_blocked = first_blocked or request.job_id
        _reserve(request.needs, unreserved)
        if all(room.cpu <= 0 or room.node.closed for room in unreserved):
            break
    return decision


def _fits_alone(needs: Sequence[Need], rooms: Sequence[Room]) -> bool:
    return place(needs, [Room.empty(room.node) for room in rooms]) is not None


def _reserve(needs: Sequence[Need], rooms: Sequence[Room]) -> None:
    """Keeps for a blocked job the places that are nearest to being free."""
    if needs[0].constraints.together:
        rooms = next(group for group in reversed(groups_for(needs, rooms)) if _fits_alone(needs, group))
    targets = [Room.empty(room.node) for room in rooms]
    for position in largest_first(needs):
        need = needs[position]
        able = [
            (room, target, devices)
            for room, target in zip(rooms, targets, strict=True)
            if (devices := target.devices_for(need)) is not None
        ]
        if not able:
            continue
        room, target, devices = max(able, key=lambda entry: (min(entry[0].gpu, need.gpu), entry[0].cpu))
        target.take(need, devices)
        freest = sorted(range(len(room.shares)), key=lambda device: -room.shares[device])
        room.take(need, freest[: need.devices])
