"""Finds places for all the tasks of a job, or for none. It leaves the rooms as they were."""

from collections.abc import Iterable, Mapping, Sequence

from rota.lifecycle.model import Placement
from rota.scheduler.floor import Floor
from rota.scheduler.gangs import Shape
from rota.scheduler.resources import Need, Room


def has_room(floor: Floor, shape: Shape) -> bool:
    """A quick test, which is exact for a job whose tasks are all alike and may go anywhere."""
    for need, missing in shape.counts.items():
        for group in floor.fitting(need):
            if (missing := missing - group.room.copies(need) * len(group.names)) <= 0:
                break
        else:
            return False
    return True


def place(floor: Floor, shape: Shape, spare: Mapping[str, Room] | None = None) -> list[Placement] | None:
    """Where it fragments the GPUs least. On the nodes in `spare`, it may use only what that leaves."""
    spare = spare or {}
    if not has_room(floor, shape):
        return None
    if not shape.together and (placements := _by_rank(floor, shape, spare)):
        return placements
    names = {name: None for need in shape.counts for group in floor.fitting(need) for name in group.names}
    return first_fit(shape, [spare.get(name) or floor.rooms[name] for name in names])


def first_fit(shape: Shape, rooms: Iterable[Room]) -> list[Placement] | None:
    """Fills the fullest nodes first."""
    for group in groups_for(shape, sorted(rooms, key=_fullness)):
        if placements := _first_fit_within(shape, group):
            return placements
    return None


def groups_for(shape: Shape, rooms: Sequence[Room]) -> list[Sequence[Room]]:
    """The sets of nodes that the job may spread over, the fullest first."""
    if shape.together is None:
        return [rooms]
    groups: dict[str | None, list[Room]] = {}
    for room in rooms:
        groups.setdefault(room.node.labels.get(shape.together), []).append(room)
    return sorted(
        groups.values(),
        key=lambda group: [sum(each) for each in zip(*(_fullness(r)[:3] for r in group), strict=True)],
    )


def _fullness(room: Room) -> tuple[int, int, int, str]:
    return room.node.pool is not None, room.gpu, room.cpu, room.node.name


def _by_rank(floor: Floor, shape: Shape, avoiding: Mapping[str, Room]) -> list[Placement] | None:
    if len(shape.needs) == 1:
        return [found] if (found := floor.best(shape.needs[0], avoiding)) else None
    placed: dict[int, Placement] = {}
    for position in shape.order:
        if (found := floor.best(shape.needs[position], avoiding)) is None:
            break
        floor.take(shape.needs[position], found)
        placed[position] = found
    for position, placement in placed.items():
        floor.give_back(shape.needs[position], placement)
    return [placed[position] for position in sorted(placed)] if len(placed) == len(shape.needs) else None


def _first_fit_within(shape: Shape, rooms: Sequence[Room]) -> list[Placement] | None:
    rooms = list(rooms)
    placed: dict[int, Placement] = {}
    first_with_room: dict[Need, int] = {}
    for position in shape.order:
        need = shape.needs[position]
        able = (at for at in range(first_with_room.get(need, 0), len(rooms)) if rooms[at].fits(need))
        if (at := next(able, None)) is None:
            return None
        first_with_room[need] = at
        room = rooms[at] = rooms[at].copy()
        placed[position] = Placement(room.node.name, room.devices_for(need))
        room.take(need, placed[position].gpus)
    return [placed[position] for position in sorted(placed)]
