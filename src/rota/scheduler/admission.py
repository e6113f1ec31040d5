"""Why a job could not run even if nothing else did."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from rota.scheduler.gangs import Request, Shape
from rota.scheduler.placement import first_fit
from rota.scheduler.reasons import name_limit, resources_of, tally
from rota.scheduler.resources import BASIC, MODEL, Node, describe_amount
from rota.scheduler.state import State


class Misfit(NamedTuple):
    cause: str
    task: int | None = None
    """The position of a task that is at fault."""
    key: tuple[str, ...] = ()
    """The key of its role that is."""
    advice: str | None = "ask for less"

    @property
    def message(self) -> str:
        return f"{self.cause}; {self.advice}" if self.advice else self.cause


def never_starts(idle: State, request: Request) -> Misfit | None:
    """`idle` has the nodes at their best, and no jobs."""
    shape, accounts = request.shape, idle.accounts
    if idle.floor.rooms and not _fits(idle, shape):
        return _misfit(shape, [room.node for room in idle.floor.rooms.values()])
    limits = [each for each in accounts.limits(request) if idle.floor.rooms or each.name != "unpromised"]
    if not (excesses := list(accounts.excesses(request, limits))):
        return None
    if (barred := accounts.barred(excesses)) is not None and (
        not barred or _fits(idle, shape.without(barred))
    ):
        return None
    limit, resource, asked = min(excesses, key=lambda excess: excess.resource.startswith(MODEL))
    is_firm = limit.name in ("guarantee", "unpromised")
    advice = "ask for less, or let it borrow with `preemptible: true`" if is_firm else "ask for less"
    counted = "gpu" if resource.startswith(MODEL) else resource
    amounts = [need.amount(counted) for need in shape.needs]
    message = (
        f"it {'may not be preempted and ' * is_firm}needs {describe_amount(counted, asked)}, but "
        f"{name_limit(limit)} is {describe_amount(resource, limit.amounts[resource])}"
    )
    return Misfit(message, amounts.index(max(amounts)), _key(counted), advice)


def _fits(idle: State, shape: Shape) -> bool:
    """Most jobs fit on the first few nodes."""
    rooms, many = idle.floor.rooms.values(), 4
    while not first_fit(shape, islice(rooms, many)):
        if many >= len(rooms):
            return False
        many *= 8
    return True


def _misfit(shape: Shape, nodes: Sequence[Node]) -> Misfit:
    needs = shape.needs
    alone = len(nodes) == 1 and nodes[0].numbers_gpus
    for need in shape.counts:
        if not (suitable := [node for node in nodes if not node.mismatch(need)]):
            mismatches = tally(Counter(node.mismatch(need) for node in nodes))
            return Misfit(f"no node suits it: {mismatches}", needs.index(need), advice=None)
        largest = "this machine" if alone else f"the largest {'suitable ' * (len(suitable) < len(nodes))}node"
        for resource in resources_of([need]):
            if need.amount(resource) > (most := max(node.amount(resource) for node in suitable)):
                wanted, had = (describe_amount(resource, amount) for amount in (need.amount(resource), most))
                message = f"a task needs {wanted}, but {largest} has {had}"
                return Misfit(message, needs.index(need), _key(resource))
    suitable = [node for node in nodes if not all(map(node.mismatch, shape.counts))]
    have = "this machine has" if alone else f"all {'suitable ' * (len(suitable) < len(nodes))}nodes have"
    for resource in resources_of(shape.counts):
        amounts = [need.amount(resource) for need in needs]
        if sum(amounts) > (total := sum(node.amount(resource) for node in suitable)):
            message = (
                f"its {len(needs)} tasks need {describe_amount(resource, sum(amounts))} together, but "
                f"{have} {describe_amount(resource, total)}"
            )
            return Misfit(message, amounts.index(max(amounts)), _key(resource))
    for port, users in Counter(port for need in needs for port in need.ports).most_common(1):
        if users > len(nodes):
            machines = (
                "there is only one machine" if len(nodes) == 1 else f"there are only {len(nodes)} nodes"
            )
            culprit = next(position for position, need in enumerate(needs) if port in need.ports)
            message = f"{users} tasks each need port {port}, but {machines}"
            return Misfit(message, culprit, ("ports",), "leave the number out to get free ports")
    if shape.together:
        return Misfit(f"no nodes with one value of {shape.together} can hold all its tasks")
    return Misfit("its tasks fit in total, but cannot be divided among the nodes and GPUs")


def _key(resource: str) -> tuple[str, ...]:
    return ("resources", resource) if resource in BASIC else ("resources", "devices", resource)
