"""Says which jobs a waiting job may preempt. `victims` then picks among them.

A job within its queue's guarantee may stop jobs that borrow. If those are too scattered, it may after a while
also move smaller jobs that fit elsewhere. A job that later ones have passed may stop those.
"""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, cycle, islice, takewhile
from typing import NamedTuple

from rota.lifecycle.model import Placement
from rota.scheduler.preemption.backoff import SAMPLE
from rota.scheduler.preemption.victims import Evictable, EvictionRule, PreemptionPlan
from rota.scheduler.requests import Allocation, Request, Shape
from rota.scheduler.resources import MODEL, WHOLE
from rota.scheduler.state import State

_MOVE_AFTER = 3600
_SAMPLES_FOR_MOVES = 4
_TASKS_FOR_A_NODE = 8


class Eviction(NamedTuple):
    """The placements are None if no preemption lets the job start."""

    plan: PreemptionPlan
    placements: list[Placement] | None


def has_passed(allocation: Allocation, waiting: Request) -> Evictable:
    """Returns whether `waiting` may evict the job for passing it. A guarantee outranks a reservation."""
    if allocation.nominated_until is not None:
        return Evictable.NEVER
    if allocation.request.queue == waiting.queue:
        is_later = waiting.passed_at is not None and allocation.started_at > waiting.passed_at
        has_no_precedence = allocation.request.priority <= waiting.priority
        return Evictable.ALWAYS if is_later and has_no_precedence else Evictable.NEVER
    is_later = waiting.reserved_at is not None and allocation.started_at > waiting.reserved_at
    return Evictable.IF_BORROWING if is_later and not allocation.request.had_reservation else Evictable.NEVER


def may_preempt_within_guarantees(state: State, request: Request, now: float) -> bool:
    """Returns whether the job may stop more than borrowers. With a backlog it waits, to avoid thrashing."""
    is_late = request.passed_at is not None and now - request.passed_at >= _MOVE_AFTER
    return request.is_guaranteed or is_late or state.is_guaranteed(request)


def passers_using_guarantee(state: State, head: Request) -> list[Allocation] | None:
    """Returns the latest jobs of its queue that passed `head` and keep it out of the guarantee."""
    account, charge = state.accounts.of(head.queue), head.shape.charge
    entitled = account.entitlement.items()
    over = {each: account.staying[each] + charge.get(each, 0) - most for each, most in entitled}
    # In a queue that borrows, more would have to go than the job asks for.
    if any(amount > charge.get(each, 0) for each, amount in over.items() if each in charge):
        return None
    short = Counter({each: over[each] for each in over if each in charge or each.startswith(MODEL)})
    chosen: list[Allocation] = []
    released: Counter[str] = Counter()
    for allocation in passers(state, head):
        if not (missing := short - released):
            break
        if not missing.keys().isdisjoint(allocation.charge):
            chosen.append(allocation)
            released.update(allocation.charge)
    for allocation in chosen[::-1]:
        if all(short[each] <= released[each] - amount for each, amount in allocation.charge.items()):
            chosen.remove(allocation)
            released.subtract(allocation.charge)
    return chosen if chosen and state.accounts.within_guarantee(head, released) is not None else None


def reclaim(
    state: State,
    request: Request,
    shape: Shape,
    plan: PreemptionPlan,
    *,
    sample: int = 0,
    avoiding: Collection[str] = (),
) -> Eviction:
    """Plans preemptions for a job within its guarantee. `sample` picks a large cluster's nodes."""

    def rule(allocation: Allocation) -> Evictable:
        is_own = allocation.request.queue == request.queue
        return has_passed(allocation, request) if is_own else Evictable.IF_BORROWING

    def nodes() -> Iterator[str]:
        others = (each for each in state.accounts.by_name.values() if each.name != request.queue)
        newest_first = [*(reversed(each.borrowers().values()) for each in others), passers(state, request)]
        allocations = chain(
            islice(state.leaving.values(), SAMPLE),
            plan.victims.values(),
            heapq.merge(*newest_first, key=lambda allocation: -allocation.started_at),
        )
        theirs = (where.node for each in allocations for _, where in each.tasks)
        names = chain(_with_room(state, shape), _sampled(state, shape, theirs, sample))
        return (name for name in names if name not in avoiding)

    trial = plan.fork()
    placements = trial.pick_victims(shape, rule, nodes)
    if placements or avoiding or not may_preempt_within_guarantees(state, request, plan.now):
        return Eviction(trial, placements)
    return _by_moving(plan, state, shape, rule)


def overtake(plan: PreemptionPlan, request: Request, shape: Shape, nodes: Iterable[str]) -> Eviction:
    """Plans to preempt the jobs that passed one which holds a reservation."""
    placements = plan.pick_victims(
        shape, lambda allocation: has_passed(allocation, request), list(nodes).copy
    )
    return Eviction(plan, placements)


def _by_moving(plan: PreemptionPlan, state: State, shape: Shape, rule: EvictionRule) -> Eviction:
    """Plans to move jobs. Only those smaller than one of its tasks move, so moves cannot cycle."""
    below = max(need.gpu for need in shape.counts)
    eligible = state.eligible_classes(shape)
    if not below or (below <= WHOLE and not state.nodes.is_any_gpu_split(eligible)):
        return Eviction(plan, None)

    def or_to_move(allocation: Allocation) -> Evictable:
        return Evictable.ALWAYS if 0 < allocation.request.shape.gpu < below else rule(allocation)

    buckets = [each for each in state.nodes.buckets() if each.node_class in eligible]
    buckets.sort(key=lambda each: -each.gpu)
    emptiest = [bucket.names for bucket in buckets[: _sample_for(shape)]]
    while True:
        trial = plan.fork()
        placements = trial.pick_victims(
            shape, or_to_move, lambda: islice(chain(*emptiest), _sample_for(shape))
        )
        if placements is None:
            return Eviction(plan, None)
        if (stranded := _stranded(plan, trial, state, shape, rule)) is None:
            return Eviction(trial, placements)
        # Smaller jobs might fit elsewhere although that one does not.
        if plan.nodes_seen > SAMPLE or stranded.shape.gpu >= below:
            return Eviction(plan, None)
        below = stranded.shape.gpu


def _stranded(
    before: PreemptionPlan, plan: PreemptionPlan, state: State, shape: Shape, rule: EvictionRule
) -> Request | None:
    """Returns a job that the plan moves and that fits nowhere else, if there is one."""
    afterwards, released = plan.fork(), before.fork().released
    new = [allocation for id, allocation in plan.victims.items() if id not in before.victims]
    for allocation in sorted(new, key=lambda allocation: -allocation.size):
        moved, less = allocation.request, released[allocation.request.queue]
        is_guaranteed = rule(allocation) is not Evictable.ALWAYS
        if is_guaranteed and not state.accounts.of(moved.queue).borrows(allocation.charge, less):
            if plan.nodes_seen > _SAMPLES_FOR_MOVES * SAMPLE * len(shape.needs):
                return moved
            afterwards, elsewhere = reclaim(state, moved, moved.shape, afterwards)
            if elsewhere is None:
                return moved
        less.update(allocation.charge)
    return None


def passers(state: State, waiting: Request) -> Iterator[Allocation]:
    """Yields the jobs of its own queue that passed it, the latest first."""
    if (since := waiting.passed_at) is None:
        return iter(())
    latest = reversed(state.accounts.of(waiting.queue).evictable.values())
    later = takewhile(lambda allocation: allocation.started_at > since, latest)
    return (allocation for allocation in later if has_passed(allocation, waiting) is Evictable.ALWAYS)


def _sample_for(shape: Shape) -> int | None:
    """Returns the sample's size. A job that must stay within one label's value searches all nodes."""
    return None if shape.together else SAMPLE + 2 * len(shape.needs)


def _sampled(state: State, shape: Shape, likeliest: Iterable[str], sample: int) -> Iterator[str]:
    """Yields the likeliest eligible nodes or, if they are many, the first of them and a sample."""
    eligible, class_of, size = state.eligible_classes(shape), state.nodes.class_of, _sample_for(shape)
    if size is None or len(state.nodes.by_name) <= 2 * SAMPLE:
        yield from (name for name in likeliest if class_of(name) in eligible)
        return
    rest = iter(likeliest)
    first = (name for name in islice(rest, _TASKS_FOR_A_NODE * size) if class_of(name) in eligible)
    yield from islice(first, size - SAMPLE // 2)
    if next(rest, None) is None:
        return
    if usable := state.nodes.names_of(eligible):
        start = sample * SAMPLE % len(usable)
        yield from islice(cycle(usable), start, start + min(size, len(usable)))


def _with_room(state: State, shape: Shape) -> Iterator[str]:
    for need in shape.counts:
        names = (name for bucket in state.nodes.fitting(need) for name in bucket.names)
        yield from names if shape.together else islice(names, len(shape.needs) + 64)
