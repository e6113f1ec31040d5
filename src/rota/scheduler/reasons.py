"""Why a job does not fit, in numbers."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from rota.scheduler.placement import place
from rota.scheduler.resources import Need, Node, Room, describe_amount, format_amount

RESOURCES = ("gpu", "cpu", "memory")


class Misfit(NamedTuple):
    message: str
    task: int | None = None
    """The position of a task that is at fault."""
    key: tuple[str, ...] = ()
    """The key of its role that is."""


def never_fits(needs: Sequence[Need], nodes: Sequence[Node]) -> Misfit | None:
    """Why the job would not fit even if nothing else ran."""
    if place(needs, [Room.empty(node) for node in nodes]) is not None:
        return None
    alone = len(nodes) == 1
    for resource in RESOURCES:
        wanted = [getattr(need, resource) for need in needs]
        have = [getattr(node, resource) for node in nodes]
        culprit = wanted.index(max(wanted))
        if max(wanted) > max(have, default=0):
            message = (
                f"a task needs {describe_amount(resource, max(wanted))}, but "
                f"{'this machine' if alone else 'the largest node'} has "
                f"{describe_amount(resource, max(have, default=0))}"
            )
        elif sum(wanted) > sum(have):
            message = (
                f"its {len(needs)} tasks need {describe_amount(resource, sum(wanted))} together, but "
                f"{'this machine has' if alone else 'all nodes have'} {describe_amount(resource, sum(have))}"
            )
        else:
            continue
        return Misfit(f"{message}; ask for less", culprit, ("resources", resource))
    for port, users in Counter(port for need in needs for port in need.ports).most_common(1):
        if users > len(nodes):
            machines = "there is only one machine" if alone else f"there are only {len(nodes)} nodes"
            culprit = next(position for position, need in enumerate(needs) if port in need.ports)
            message = (
                f"{users} tasks each need port {port}, but {machines}; leave the number out to get free ports"
            )
            return Misfit(message, culprit, ("ports",))
    return Misfit("its tasks fit in total, but cannot be divided among the nodes and GPUs; ask for less")


def shortage(needs: Sequence[Need], rooms: Sequence[Room]) -> str:
    """Why the job does not fit now."""
    for resource in RESOURCES:
        wanted = sum(getattr(need, resource) for need in needs)
        free = sum(max(getattr(room, resource), 0) for room in rooms)
        if wanted > free:
            total = sum(getattr(room.node, resource) for room in rooms)
            free_of_total = f"{format_amount(resource, free)} of {format_amount(resource, total)} free"
            return f"waiting for {describe_amount(resource, wanted)}: {free_of_total}"
    taken = {port for room in rooms for port in room.taken_ports}
    if clashes := [port for need in needs for port in need.ports & taken]:
        return f"waiting for port {min(clashes)}, which another job holds"
    return "waiting for room: enough is free in total, but it is split between nodes or GPUs"
