"""Fits all the tasks of a job onto nodes, or none."""

from collections.abc import Sequence

from rota.lifecycle.model import Placement
from rota.scheduler.resources import Need, Room


def place(needs: Sequence[Need], rooms: Sequence[Room]) -> list[Placement] | None:
    """Takes what the tasks need from `rooms`, or leaves them as they were."""
    placed: dict[int, tuple[Room, tuple[int, ...]]] = {}
    # The fullest node goes first, which keeps whole nodes free for large tasks.
    ordered = sorted(rooms, key=lambda room: (room.gpu, room.cpu))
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


def largest_first(needs: Sequence[Need]) -> list[int]:
    return sorted(range(len(needs)), key=lambda at: (-needs[at].gpu, -needs[at].cpu, -needs[at].memory))
