from collections import Counter
from collections.abc import Iterable

from rota.lifecycle.reasons import IN_LINE, Reason
from rota.scheduler.placement.node_index import NodeBucket, NodeClass
from rota.scheduler.placement.search import has_room, place
from rota.scheduler.policy import Preemption
from rota.scheduler.queueing.quotas import Excess, Limit
from rota.scheduler.requests import Request, Shape
from rota.scheduler.resources import BASIC, MODEL, ResourceRequest, counted_as, describe_amount, format_amount
from rota.scheduler.scheduler import Scheduler
from rota.scheduler.state import State
from rota.text import plural


def why_waiting(scheduler: Scheduler, job_id: str, behind: str | None = None) -> Reason:
    """Returns why a job waits. `behind` is the job that the last decision put before it."""
    state = scheduler.state
    if nomination := state.nominations.get(job_id):
        on_nodes = {id for _, where in nomination.tasks for id in state.on_node[where.node]}
        leaving = plural(len(on_nodes & state.leaving.keys()), "job")
        return Reason("making_room", f"waiting for {leaving} to stop and leave its room")
    request = state.waiting[job_id]
    excesses = list(state.accounts.excesses(request, state.accounts.limits(request)))
    barred = state.accounts.barred(excesses)
    shape = request.shape.without(barred or frozenset())
    if barred is None or (
        barred and not state.eligible_classes(shape) and state.eligible_classes(request.shape)
    ):
        return _at_limit(min(excesses, key=lambda excess: excess.resource.startswith(MODEL)), request)
    if not has_room(state.nodes, shape) or (
        (len(shape.counts) > 1 or shape.together) and not place(state.nodes, shape)
    ):
        return shortage(state, shape)
    if behind is None:
        return IN_LINE
    reservation, queue = scheduler.starvation.reservations.get(behind), request.label or request.queue
    other = reservation.request if reservation else state.waiting.get(behind)
    whom = other.name_for(queue) if other else "another job"
    why = "for which the free room is kept" if reservation else "which is first in line for the same limit"
    return Reason("behind_job", f"waiting behind {whom}, {why}")


def guarantee_notes(state: State, request: Request) -> list[str]:
    """Returns sentences that compare what the job's queue holds with its guarantee."""
    account, charge = state.accounts.of(request.queue), request.shape.charge
    if not any(queue.guarantee for queue in state.rules.queues.values()):
        return []
    shares = [
        f"{format_amount(resource, account.staying[resource])} of its guaranteed "
        f"{describe_amount(resource, most)}"
        for resource, most in account.rules.guarantee.items()
        if counted_as(resource) in charge
    ]
    holds = f"holds {' and '.join(shares)}" if shares else "has no guarantee of what it asks for"
    if state.accounts.within_guarantee(request) is not None:
        return [f"The queue {account.name} {holds}, so this job may take back what was lent."]
    return [f"The queue {account.name} {holds}, so this job starts only on idle room, by fair share."]


def overcommitted(state: State) -> list[str]:
    """Returns a warning for each resource of which more is guaranteed than exists."""
    return [
        f"the queues are guaranteed {describe_amount(resource, amount)} together, but the shared nodes have "
        f"{describe_amount(resource, state.accounts.capacity[resource])}, so not every guarantee can be kept"
        for resource, amount in state.accounts.guaranteed.items()
        if amount > state.accounts.capacity[resource]
    ]


def why_preempted(preemption: Preemption, queue: str) -> str:
    """Returns the message for a victim in `queue`, whose members do not see other queues' jobs."""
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
        "unguaranteed": "what no queue is guaranteed",
    }[limit.name].format(*limit.scope)


def shortage(state: State, shape: Shape) -> Reason:
    classes = list(state.nodes.classes.values())
    for need in shape.counts:
        if all(node_class.node.mismatch(need) for node_class in classes):
            return Reason("no_node", f"waiting for a node that it may use: {_why_not(classes, need)}")
    usable = {node_class for node_class in classes if not all(map(node_class.node.mismatch, shape.counts))}
    others = [node_class for node_class in classes if node_class not in usable]
    unusable = f" ({_why_not(others, shape.needs[0])})" if others else ""

    def buckets() -> Iterable[NodeBucket]:
        return (bucket for bucket in state.nodes.buckets() if bucket.node_class in usable)

    for resource, wanted in shape.charge.items():
        if resource in BASIC:
            free = sum(node_class.free[BASIC.index(resource)] for node_class in usable)
            foreign = sum(node_class.foreign[BASIC.index(resource)] for node_class in usable)
        else:
            free = sum(bucket.node_state.amount(resource) * len(bucket.names) for bucket in buckets())
            foreign = 0
        if wanted > free:
            total = sum(each.node.amount(resource) * each.count for each in usable)
            held = f", and other workloads hold {format_amount(resource, foreign)}" if foreign else ""
            supply = f"{format_amount(resource, free)} of {format_amount(resource, total)} free{held}"
            message = f"waiting for {describe_amount(resource, wanted)}: {supply}{unusable}"
            return Reason("no_resources", message)
    ports = frozenset[int]().union(*(need.ports for need in shape.counts))
    taken = (port for bucket in buckets() for port in bucket.node_state.taken_ports)
    if ports and (clashes := ports.intersection(taken)):
        return Reason("port_taken", f"waiting for port {min(clashes)}, which another job holds")
    between = f"values of {shape.together}" if shape.together else "nodes or GPUs"
    told = f"waiting for room: enough is free in total, but it is split between {between}{unusable}"
    return Reason("fragmented", told)


def resources_of(needs: Iterable[ResourceRequest]) -> list[str]:
    return [*BASIC, *dict.fromkeys(name for need in needs for name, _ in need.others)]


def count_nodes(reasons: Counter[str]) -> str:
    counts = (f"{plural(n, 'node')} {'is' if n == 1 else 'are'} {why}" for why, n in reasons.most_common(5))
    return ", ".join(counts) or "none is known"


def _why_not(classes: Iterable[NodeClass], need: ResourceRequest) -> str:
    reasons: Counter[str] = Counter()
    for node_class in classes:
        reasons[node_class.node.mismatch(need)] += node_class.count
    return count_nodes(reasons)


def _at_limit(excess: Excess, request: Request) -> Reason:
    limit, resource, asked = excess
    used, most = (format_amount(resource, each.get(resource, 0)) for each in (limit.used, limit.amounts))
    holder = {"ceiling": "the queue holds", "user": f"{request.user} holds"}.get(limit.name)
    holds = f"{holder} {used}" if holder else f"jobs that may not be preempted hold {used}"
    wanted = describe_amount(resource, asked)
    return Reason("at_limit", f"waiting for {wanted}: {name_limit(limit)} is {most}, and {holds}")
