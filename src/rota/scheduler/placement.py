"""Fits all the tasks of a job onto nodes, or none."""

from collections.abc import Sequence

from rota.lifecycle.model import Placement
from rota.scheduler.resources import Need, Room


def place(needs: Sequence[Need], rooms: Sequence[Room]) -> list[Placement] | None:
    """Takes what the tasks need from `rooms`, or leaves them as they were."""
    return next(filter(None, (_place_within(needs, group) for group in groups_for(needs, rooms))), None)


def groups_for(needs: Sequence[Need], rooms: Sequence[Room]) -> list[Sequence[Room]]:
    """The sets of nodes that the job may spread over, the fullest first."""
    if (label := needs[0].constraints.together) is None:
        return [rooms]
    groups: dict[str | None, list[Room]] = {}
    for room in rooms:
        groups.setdefault(room.node.labels.get(label), []).append(room)
    return sorted(
        groups.values(), key=lambda group: tuple(map(sum, zip(*map(_fullness, group), strict=True)))
    )


def largest_first(needs: Sequence[Need]) -> list[int]:
    def size(position: int) -> tuple[int, ...]:
        need = needs[position]
        # A task that only some nodes suit must choose before the others fill them.
        choosy = len(need.constraints.labels) + bool(need.constraints.gpu_models)
        return choosy, need.gpu, len(need.others), need.cpu, need.memory

    return sorted(range(len(needs)), key=size, reverse=True)


def _fullness(room: Room) -> tuple[int, int, int]:
    # The fullest node goes first, which keeps whole nodes free for large tasks. One not yet made goes last.
    return room.node.pool is not None, room.gpu, room.cpu


def _place_within(needs: Sequence[Need], rooms: Sequence[Room]) -> list[Placement] | None:
    placed: dict[int, tuple[Room, tuple[int, ...]]] = {}
    ordered = sorted(rooms, key=_fullness)
    for position in largest_first(needs):
        need = needs[position]
        for room in ordered:
            if (devices := room.devices_for(need)) is not None:
                room.take(need, devices)
                placed[position] = room, devices
                break
        else:
            for taken, (room, devices) in placed.items():
                room.give_back(needs[taken], devices)
            return None
    return [Placement(placed[position][0].node.name, placed[position][1]) for position in range(len(needs))]
