"""Explains why a job could not run even on an idle cluster."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from rota.scheduler.placement.search import first_fit
from rota.scheduler.reasons import count_nodes, name_limit, resources_of
from rota.scheduler.requests import Request, Shape
from rota.scheduler.resources import BASIC, MODEL, Node, counted_as, describe_amount
from rota.scheduler.state import State


class Misfit(NamedTuple):
    cause: str
    task: int | None = None
    """The task at this position is at fault."""
    key: tuple[str, ...] = ()
    """The faulty key has this path within that task's role."""
    advice: str | None = "ask for less"

    @property
    def message(self) -> str:
        return f"{self.cause}; {self.advice}" if self.advice else self.cause


def never_starts(idle: State, request: Request) -> Misfit | None:
    """Returns why the job can never start, if so. `idle` holds healthy nodes and no jobs."""
    shape, accounts = request.shape, idle.accounts
    if idle.nodes.by_name and not _fits(idle, shape):
        return _misfit(shape, [node_state.node for node_state in idle.nodes.by_name.values()])
    limits = [each for each in accounts.limits(request) if idle.nodes.by_name or each.name != "unguaranteed"]
    if not (excesses := list(accounts.excesses(request, limits))):
        return None
    barred = accounts.barred(excesses)
    if barred is not None and (not barred or _fits(idle, shape.without(barred))):
        return None
    limit, resource, asked = min(excesses, key=lambda excess: excess.resource.startswith(MODEL))
    verb, advice = "needs", "ask for less"
    if limit.name in ("guarantee", "unguaranteed"):
        verb, advice = (
            "may not be preempted and needs",
            f"{advice}, or let it borrow with `preemptible: true`",
        )
    counted = counted_as(resource)
    amounts = [need.amount(counted) for need in shape.needs]
    most = describe_amount(resource, limit.amounts[resource])
    message = f"it {verb} {describe_amount(counted, asked)}, but {name_limit(limit)} is {most}"
    return Misfit(message, amounts.index(max(amounts)), _key(counted), advice)


def _fits(idle: State, shape: Shape) -> bool:
    """Most jobs fit on the first few nodes."""
    node_states, many = idle.nodes.by_name.values(), 4
    while not first_fit(shape, islice(node_states, many)):
        if many >= len(node_states):
            return False
        many *= 8
    return True


def _misfit(shape: Shape, nodes: Sequence[Node]) -> Misfit:
    needs = shape.needs
    alone = len(nodes) == 1 and nodes[0].numbers_gpus
    for need in shape.counts:
        if not (suitable := [node for node in nodes if not node.mismatch(need)]):
            mismatches = count_nodes(Counter(node.mismatch(need) for node in nodes))
            return Misfit(f"no node suits it: {mismatches}", needs.index(need), advice=None)
        noun = "suitable node" if len(suitable) < len(nodes) else "node"
        largest = "this machine" if alone else f"the largest {noun}"
        for resource in resources_of([need]):
            if need.amount(resource) > (most := max(node.amount(resource) for node in suitable)):
                wanted, had = (describe_amount(resource, amount) for amount in (need.amount(resource), most))
                message = f"a task needs {wanted}, but {largest} has {had}"
                return Misfit(message, needs.index(need), _key(resource))
    suitable = [node for node in nodes if not all(map(node.mismatch, shape.counts))]
    noun = "suitable nodes" if len(suitable) < len(nodes) else "nodes"
    have = "this machine has" if alone else f"all {noun} have"
    for resource in resources_of(shape.counts):
        amounts = [need.amount(resource) for need in needs]
        if sum(amounts) > (total := sum(node.amount(resource) for node in suitable)):
            wanted, had = describe_amount(resource, sum(amounts)), describe_amount(resource, total)
            message = f"its {len(needs)} tasks need {wanted} together, but {have} {had}"
            return Misfit(message, amounts.index(max(amounts)), _key(resource))
    for port, users in Counter(port for need in needs for port in need.ports).most_common(1):
        if users > len(nodes):
            machines = "is only one machine" if len(nodes) == 1 else f"are only {len(nodes)} nodes"
            culprit = next(position for position, need in enumerate(needs) if port in need.ports)
            message = f"{users} tasks each need port {port}, but there {machines}"
            return Misfit(message, culprit, ("ports",), "leave the number out to get free ports")
    if shape.together:
        return Misfit(f"no nodes with one value of {shape.together} can hold all its tasks")
    return Misfit("its tasks fit in total, but cannot be divided among the nodes and GPUs")


def _key(resource: str) -> tuple[str, ...]:
    return ("resources", resource) if resource in BASIC else ("resources", "devices", resource)
