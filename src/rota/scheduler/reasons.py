"""Why a job waits, or was preempted, in numbers."""

from collections import Counter
from collections.abc import Iterable

from rota.lifecycle.reasons import IN_LINE, Reason
from rota.scheduler.accounts import Excess, Limit
from rota.scheduler.floor import Group, Kind
from rota.scheduler.gangs import Request, Shape
from rota.scheduler.placement import has_room, place
from rota.scheduler.policy import Preemption
from rota.scheduler.resources import BASIC, MODEL, Need, describe_amount, format_amount
from rota.scheduler.scheduler import Scheduler
from rota.scheduler.state import State
from rota.text import plural


def why_waiting(scheduler: Scheduler, job_id: str, behind: str | None = None) -> Reason:
    """`behind` is the job that the last decision let go before it."""
    state = scheduler.state
    if promise := state.promises.get(job_id):
        on_nodes = {id for _, where in promise.tasks for id in state.on_node[where.node]}
        leaving = plural(len(on_nodes & state.leaving.keys()), "job")
        return Reason("making_room", f"waiting for {leaving} to stop and leave its room")
    request = state.waiting[job_id]
    excesses = list(state.accounts.excesses(request, state.accounts.limits(request)))
    barred = state.accounts.barred(excesses)
    shape = request.shape.without(barred or frozenset())
    if barred is None or (barred and not state.arena(shape) and state.arena(request.shape)):
        return _at_limit(min(excesses, key=lambda excess: excess.resource.startswith(MODEL)), request)
    if not has_room(state.floor, shape) or (
        (len(shape.counts) > 1 or shape.together) and not place(state.floor, shape)
    ):
        return shortage(state, shape)
    if behind is None:
        return IN_LINE
    reservation, queue = scheduler.turns.reservations.get(behind), request.label or request.queue
    other = reservation.request if reservation else state.waiting.get(behind)
    whom = other.name_for(queue) if other else "another job"
    why = "for which the free room is kept" if reservation else "which is first in line for the same limit"
    return Reason("behind_job", f"waiting behind {whom}, {why}")


def standing(state: State, request: Request) -> list[str]:
    """How the job's queue stands to its guarantee, in sentences."""
    account, charge = state.accounts.of(request.queue), request.shape.charge
    if not any(queue.guarantee for queue in state.rules.queues.values()):
        return []
    shares = [
        f"{format_amount(resource, account.staying[resource])} of its guaranteed "
        f"{describe_amount(resource, most)}"
        for resource, most in account.rules.guarantee.items()
        if ("gpu" if resource.startswith(MODEL) else resource) in charge
    ]
    holds = f"holds {' and '.join(shares)}" if shares else "has no guarantee of what it asks for"
    if state.accounts.within_guarantee(request) is not None:
        return [f"The queue {account.name} {holds}, so this job may take back what was lent."]
    return [f"The queue {account.name} {holds}, so this job starts only on idle room, by fair share."]


def overpromised(state: State) -> list[str]:
    """A warning for each resource of which more is guaranteed than there is."""
    return [
        f"the queues are guaranteed {describe_amount(resource, amount)} together, but the shared nodes have "
        f"{describe_amount(resource, state.accounts.capacity[resource])}, so not every guarantee can be kept"
        for resource, amount in state.accounts.promised.items()
        if amount > state.accounts.capacity[resource]
    ]


def why_preempted(preemption: Preemption, queue: str) -> str:
    """`queue` is the victim's, whose members do not see another's jobs."""
    by = preemption.by
    whom = by.name_for(queue)
    return {
        "borrowed": f"preempted: the queue {by.queue} takes back what it lent",
        "passed": f"preempted: it ran ahead of {whom}, which can now start",
        "moved": f"preempted: it is moved to other GPUs, to make room for {whom}",
    }[preemption.why]


def name_limit(limit: Limit) -> str:
    return {
        "ceiling": "the ceiling of the queue {}",
        "user": "the limit for each user in the queue {}",
        "guarantee": "the guarantee of the queue {}",
        "unpromised": "what no queue is guaranteed",
    }[limit.name].format(*limit.scope)


def shortage(state: State, shape: Shape) -> Reason:
    """Why the job does not fit now."""
    kinds = list(state.floor.kinds.values())
    for need in shape.counts:
        if all(kind.node.mismatch(need) for kind in kinds):
            return Reason("no_node", f"waiting for a node that it may use: {_why_not(kinds, need)}")
    usable = {kind for kind in kinds if not all(map(kind.node.mismatch, shape.counts))}
    others = [kind for kind in kinds if kind not in usable]
    aside = f" ({_why_not(others, shape.needs[0])})" if others else ""

    def groups() -> Iterable[Group]:
        return (group for group in state.floor.groups() if group.kind in usable)

    for resource, wanted in shape.charge.items():
        if resource in BASIC:
            free = sum(kind.free[BASIC.index(resource)] for kind in usable)
            foreign = sum(kind.foreign[BASIC.index(resource)] for kind in usable)
        else:
            free, foreign = sum(group.room.amount(resource) * len(group.names) for group in groups()), 0
        if wanted > free:
            total = format_amount(resource, sum(kind.node.amount(resource) * kind.count for kind in usable))
            held = f", and other workloads hold {format_amount(resource, foreign)}" if foreign else ""
            supply = f"{format_amount(resource, free)} of {total} free{held}"
            return Reason("no_resources", f"waiting for {describe_amount(resource, wanted)}: {supply}{aside}")
    ports = frozenset[int]().union(*(need.ports for need in shape.counts))
    if ports and (
        clashes := [port for group in groups() for port in group.room.taken_ports if port in ports]
    ):
        return Reason("port_taken", f"waiting for port {min(clashes)}, which another job holds")
    between = f"values of {shape.together}" if shape.together else "nodes or GPUs"
    told = f"waiting for room: enough is free in total, but it is split between {between}{aside}"
    return Reason("fragmented", told)


def resources_of(needs: Iterable[Need]) -> list[str]:
    return [*BASIC, *dict.fromkeys(name for need in needs for name, _ in need.others)]


def tally(reasons: Counter[str]) -> str:
    told = (
        f"{plural(n, 'node')} {'is' if n == 1 else 'are'} {reason}" for reason, n in reasons.most_common(5)
    )
    return ", ".join(told) or "none is known"


def _why_not(kinds: Iterable[Kind], need: Need) -> str:
    reasons: Counter[str] = Counter()
    for kind in kinds:
        reasons[kind.node.mismatch(need)] += kind.count
    return tally(reasons)


def _at_limit(excess: Excess, request: Request) -> Reason:
    limit, resource, asked = excess
    used, most = (format_amount(resource, each.get(resource, 0)) for each in (limit.used, limit.amounts))
    holder = {"ceiling": "the queue holds", "user": f"{request.user} holds"}.get(limit.name)
    holds = f"{holder} {used}" if holder else f"jobs that may not be preempted hold {used}"
    wanted = describe_amount(resource, asked)
    return Reason("at_limit", f"waiting for {wanted}: {name_limit(limit)} is {most}, and {holds}")
