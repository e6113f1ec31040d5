"""Why a job does not fit, in numbers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rota.scheduler.placement import place
from rota.scheduler.resources import BASIC, Need, Node, Room, describe_amount, format_amount
from rota.text import plural


class Misfit(NamedTuple):
    message: str
    task: int | None = None
    """The position of a task that is at fault."""
    key: tuple[str, ...] = ()
    """The key of its role that is."""


def never_fits(needs: Sequence[Need], nodes: Sequence[Node]) -> Misfit | None:
    """Why the job would not fit even if nothing else ran."""
    nodes = [node.at_its_best() for node in nodes]
    if place(needs, [Room.empty(node) for node in nodes]) is not None:
        return None
    alone = len(nodes) == 1 and nodes[0].numbers_gpus
    for need in dict.fromkeys(needs):
        if not (suitable := [node for node in nodes if not node.mismatch(need)]):
            return Misfit(
                f"no node suits it: {_tally(node.mismatch(need) for node in nodes)}", needs.index(need)
            )
        largest = "this machine" if alone else f"the largest {'suitable ' * (len(suitable) < len(nodes))}node"
        for resource in _resources([need]):
            if need.amount(resource) > (most := max(node.amount(resource) for node in suitable)):
                wanted, had = (
                    describe_amount(resource, need.amount(resource)),
                    describe_amount(resource, most),
                )
                message = f"a task needs {wanted}, but {largest} has {had}; ask for less"
                return Misfit(message, needs.index(need), _key(resource))
    for resource in _resources(needs):
        amounts = [need.amount(resource) for need in needs]
        if sum(amounts) > (total := sum(node.amount(resource) for node in nodes)):
            message = (
                f"its {len(needs)} tasks need {describe_amount(resource, sum(amounts))} together, but "
                f"{'this machine has' if alone else 'all nodes have'} {describe_amount(resource, total)}"
            )
            return Misfit(f"{message}; ask for less", amounts.index(max(amounts)), _key(resource))
    for port, users in Counter(port for need in needs for port in need.ports).most_common(1):
        if users > len(nodes):
            machines = (
                "there is only one machine" if len(nodes) == 1 else f"there are only {len(nodes)} nodes"
            )
            culprit = next(position for position, need in enumerate(needs) if port in need.ports)
            message = (
                f"{users} tasks each need port {port}, but {machines}; leave the number out to get free ports"
            )
            return Misfit(message, culprit, ("ports",))
    if label := needs[0].constraints.together:
        return Misfit(f"no nodes with one value of {label} can hold all its tasks; ask for less")
    return Misfit("its tasks fit in total, but cannot be divided among the nodes and GPUs; ask for less")


def shortage(needs: Sequence[Need], rooms: Sequence[Room]) -> str:
    """Why the job does not fit now."""
    kinds = list(dict.fromkeys(needs))
    for need in kinds:
        if all(reasons := [room.node.mismatch(need) for room in rooms]):
            return f"waiting for a node that it may use: {_tally(reasons)}"
    barred = [[room.node.mismatch(need) for need in kinds] for room in rooms]
    usable = [room for room, whys in zip(rooms, barred, strict=True) if not all(whys)]
    others = [whys[0] for whys in barred if all(whys)]
    aside = f" ({_tally(others)})" if others else ""
    for resource in _resources(needs):
        wanted = sum(need.amount(resource) for need in needs)
        if wanted > (free := sum(room.amount(resource) for room in usable)):
            total = format_amount(resource, sum(room.node.amount(resource) for room in usable))
            foreign = sum(room.node.foreign.amount(resource) for room in usable)
            held = f", and other workloads hold {format_amount(resource, foreign)}" if foreign else ""
            supply = f"{format_amount(resource, free)} of {total} free{held}"
            return f"waiting for {describe_amount(resource, wanted)}: {supply}{aside}"
    taken = {port for room in usable for port in room.taken_ports}
    if clashes := [port for need in needs for port in need.ports & taken]:
        return f"waiting for port {min(clashes)}, which another job holds"
    between = f"values of {label}" if (label := needs[0].constraints.together) else "nodes or GPUs"
    return f"waiting for room: enough is free in total, but it is split between {between}{aside}"


def _resources(needs: Sequence[Need]) -> list[str]:
    return [*BASIC, *dict.fromkeys(name for need in needs for name, _ in need.others)]


def _key(resource: str) -> tuple[str, ...]:
    return ("resources", resource) if resource in BASIC else ("resources", "devices", resource)


def _tally(reasons: Iterable[str]) -> str:
    counts = Counter(reasons).most_common(5)
    told = (f"{plural(count, 'node')} {'is' if count == 1 else 'are'} {reason}" for reason, count in counts)
    return ", ".join(told) or "none is known"
