"""Who may stop whom.

A job within its queue's guarantee may stop jobs that borrow. If they are too scattered, it may in time
also move smaller jobs for which there is room elsewhere. A job that later ones have passed may
stop those.
"""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, cycle, islice, takewhile
from typing import NamedTuple

from rota.lifecycle.model import Placement
from rota.scheduler.gangs import Holding, Request, Shape
from rota.scheduler.resources import MODEL, WHOLE
from rota.scheduler.searches import SAMPLE
from rota.scheduler.state import State
from rota.scheduler.victims import May, Plan, Right

_INSIST_AFTER = 3600
_SAMPLES_FOR_MOVES = 4
_TASKS_FOR_A_NODE = 8


class Eviction(NamedTuple):
    """With no placements, there is no way."""

    plan: Plan
    placements: list[Placement] | None


def has_passed(holding: Holding, waiting: Request) -> May:
    """Whether it went ahead of a job that waits. Another queue's guarantee goes before a reservation."""
    if holding.promised_until is not None:
        return May.NOT
    if holding.request.queue == waiting.queue:
        is_later = waiting.passed_at is not None and holding.started_at > waiting.passed_at
        return May.IN_ANY_CASE if is_later and holding.request.priority <= waiting.priority else May.NOT
    is_later = waiting.reserved_at is not None and holding.started_at > waiting.reserved_at
    return May.IF_IT_BORROWS if is_later and not holding.request.had_turn else May.NOT


def may_insist(state: State, request: Request, now: float) -> bool:
    """Whether it may stop more than borrowers. A queue with a backlog would otherwise do so at every turn."""
    is_late = request.passed_at is not None and now - request.passed_at >= _INSIST_AFTER
    return request.is_due or is_late or state.is_due(request)


def usurpers(state: State, head: Request) -> list[Holding] | None:
    """The latest of its queue's jobs that passed it, without which it would be within the guarantee."""
    account, charge = state.accounts.of(head.queue), head.shape.charge
    short = Counter(
        {each: account.staying[each] + charge.get(each, 0) - due for each, due in account.due.items()}
    )
    # In a queue that borrows, more would have to go than it asks for.
    if any(amount > charge.get(each, 0) for each, amount in short.items() if each in charge):
        return None
    short = Counter(
        {each: amount for each, amount in short.items() if each in charge or each.startswith(MODEL)}
    )
    chosen: list[Holding] = []
    given_back: Counter[str] = Counter()
    for holding in passers(state, head):
        if not (missing := short - given_back):
            break
        if not missing.keys().isdisjoint(holding.charge):
            chosen.append(holding)
            given_back.update(holding.charge)
    for holding in chosen[::-1]:
        if all(short[each] <= given_back[each] - amount for each, amount in holding.charge.items()):
            chosen.remove(holding)
            given_back.subtract(holding.charge)
    return chosen if chosen and state.accounts.within_guarantee(head, given_back) is not None else None


def reclaim(
    state: State, request: Request, shape: Shape, plan: Plan, *, turn: int = 0, avoiding: Collection[str] = ()
) -> Eviction:
    """For a job within its guarantee. `turn` picks the sample of a large cluster's nodes."""

    def right(holding: Holding) -> May:
        return has_passed(holding, request) if holding.request.queue == request.queue else May.IF_IT_BORROWS

    def nodes() -> Iterator[str]:
        others = (each for each in state.accounts.by_name.values() if each.name != request.queue)
        newest_first = [*(reversed(each.borrowers().values()) for each in others), passers(state, request)]
        holdings = chain(
            islice(state.leaving.values(), SAMPLE),
            plan.victims.values(),
            heapq.merge(*newest_first, key=lambda holding: -holding.started_at),
        )
        theirs = (where.node for each in holdings for _, where in each.tasks)
        names = chain(_with_room(state, shape), _sampled(state, shape, theirs, turn))
        return (name for name in names if name not in avoiding)

    trial = plan.fork()
    if (placements := trial.fit(shape, right, nodes)) or avoiding or not may_insist(state, request, plan.now):
        return Eviction(trial, placements)
    return _by_moving(plan, state, shape, right)


def overtake(plan: Plan, request: Request, shape: Shape, nodes: Iterable[str]) -> Eviction:
    """For a job that holds a reservation."""
    return Eviction(plan, plan.fit(shape, lambda holding: has_passed(holding, request), list(nodes).copy))


def _by_moving(plan: Plan, state: State, shape: Shape, right: Right) -> Eviction:
    """Only a job smaller than one of its tasks is moved, so moves cannot go round in a circle."""
    below = max(need.gpu for need in shape.counts)
    arena = state.arena(shape)
    if not below or (below <= WHOLE and not state.floor.is_any_gpu_split(arena)):
        return Eviction(plan, None)

    def or_to_move(holding: Holding) -> May:
        return May.IN_ANY_CASE if 0 < holding.request.shape.gpu < below else right(holding)

    groups = sorted((each for each in state.floor.groups() if each.kind in arena), key=lambda each: -each.gpu)
    emptiest = [group.names for group in groups[: _sample_for(shape)]]
    while True:
        trial = plan.fork()
        placements = trial.fit(shape, or_to_move, lambda: islice(chain(*emptiest), _sample_for(shape)))
        if placements is None:
            return Eviction(plan, None)
        if (stranded := _stranded(plan, trial, state, shape, right)) is None:
            return Eviction(trial, placements)
        # Smaller jobs might find room where that one does not.
        if plan.nodes_seen > SAMPLE or stranded.shape.gpu >= below:
            return Eviction(plan, None)
        below = stranded.shape.gpu


def _stranded(before: Plan, plan: Plan, state: State, shape: Shape, right: Right) -> Request | None:
    """A job that the plan moves, and for which no room is found elsewhere."""
    afterwards, given_back = plan.fork(), before.fork().given_back
    new = [holding for id, holding in plan.victims.items() if id not in before.victims]
    for holding in sorted(new, key=lambda holding: -holding.size):
        moved, less = holding.request, given_back[holding.request.queue]
        is_due = right(holding) is not May.IN_ANY_CASE
        if is_due and not state.accounts.of(moved.queue).borrows(holding.charge, less):
            if plan.nodes_seen > _SAMPLES_FOR_MOVES * SAMPLE * len(shape.needs):
                return moved
            afterwards, elsewhere = reclaim(state, moved, moved.shape, afterwards)
            if elsewhere is None:
                return moved
        less.update(holding.charge)
    return None


def passers(state: State, waiting: Request) -> Iterator[Holding]:
    """Of its own queue, the latest first."""
    if (since := waiting.passed_at) is None:
        return iter(())
    latest = reversed(state.accounts.of(waiting.queue).evictable.values())
    later = takewhile(lambda holding: holding.started_at > since, latest)
    return (holding for holding in later if has_passed(holding, waiting) is May.IN_ANY_CASE)


def _sample_for(shape: Shape) -> int | None:
    """A job that must stay within a label is sought everywhere."""
    return None if shape.together else SAMPLE + 2 * len(shape.needs)


def _sampled(state: State, shape: Shape, likeliest: Iterable[str], turn: int) -> Iterator[str]:
    """Of those that it could use: all the likeliest or, if they are many, their first and some others."""
    arena, kind_of, size = state.arena(shape), state.floor.kind_of, _sample_for(shape)
    if size is None or len(state.floor.rooms) <= 2 * SAMPLE:
        yield from (name for name in likeliest if kind_of(name) in arena)
        return
    rest = iter(likeliest)
    first = (name for name in islice(rest, _TASKS_FOR_A_NODE * size) if kind_of(name) in arena)
    yield from islice(first, size - SAMPLE // 2)
    if next(rest, None) is None:
        return
    if usable := state.floor.names_of(arena):
        yield from islice(cycle(usable), start := turn * SAMPLE % len(usable), start + min(size, len(usable)))


def _with_room(state: State, shape: Shape) -> Iterator[str]:
    for need in shape.counts:
        names = (name for group in state.floor.fitting(need) for name in group.names)
        yield from names if shape.together else islice(names, len(shape.needs) + 64)
