"""Who may stop whom.

A job within its queue's guarantee may stop jobs that borrow. If they are too scattered, it may also move
smaller jobs for which there is room elsewhere. A job that later ones have passed may stop those.
"""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice, takewhile
from typing import NamedTuple

from rota.lifecycle.model import Placement
from rota.scheduler.gangs import Holding, Request, Shape
from rota.scheduler.state import State
from rota.scheduler.victims import May, Plan, Right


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
    return May.IF_IT_BORROWS if is_later else May.NOT


def usurpers(state: State, head: Request) -> list[Holding] | None:
    """The latest of its queue's jobs that passed it, without which it would be within the guarantee."""
    account, charge = state.accounts.of(head.queue), head.shape.charge
    short = Counter(
        {each: account.staying[each] + charge.get(each, 0) - due for each, due in account.due.items()}
    )
    chosen: list[Holding] = []
    given_back: Counter[str] = Counter()
    for holding in _passers(state, head):
        if any(short[each] > given_back[each] for each in holding.charge):
            chosen.append(holding)
            given_back.update(holding.charge)
    for holding in chosen[::-1]:
        if all(short[each] <= given_back[each] - amount for each, amount in holding.charge.items()):
            chosen.remove(holding)
            given_back.subtract(holding.charge)
    return chosen if chosen and state.accounts.within_guarantee(head, given_back) is not None else None


def reclaim(
    plan: Plan, state: State, request: Request, shape: Shape, avoiding: Collection[str] = ()
) -> Eviction:
    """For a job within its guarantee."""

    def right(holding: Holding) -> May:
        return has_passed(holding, request) if holding.request.queue == request.queue else May.IF_IT_BORROWS

    def nodes() -> Iterator[str]:
        others = (each for each in state.accounts.by_name.values() if each.name != request.queue)
        newest_first = [*(reversed(each.borrowers().values()) for each in others), _passers(state, request)]
        holdings = chain(
            state.leaving.values(),
            plan.victims.values(),
            heapq.merge(*newest_first, key=lambda holding: -holding.started_at),
        )
        names = chain(_with_room(state, shape), (where.node for each in holdings for _, where in each.tasks))
        return (name for name in names if name not in avoiding)

    trial = plan.fork()
    if (placements := trial.fit(shape, right, nodes)) or avoiding:
        return Eviction(trial, placements)
    plan.nodes_seen = trial.nodes_seen
    return _by_moving(plan, state, shape, right)


def overtake(plan: Plan, request: Request, shape: Shape, nodes: Iterable[str]) -> Eviction:
    """For a job that holds a reservation."""
    return Eviction(plan, plan.fit(shape, lambda holding: has_passed(holding, request), list(nodes).copy))


def _by_moving(plan: Plan, state: State, shape: Shape, right: Right) -> Eviction:
    """Only a job smaller than one of its tasks is moved, so moves cannot go round in a circle."""
    largest = max(need.gpu for need in shape.counts)
    if max(need.devices for need in shape.counts) < 2:
        return Eviction(plan, None)

    def or_to_move(holding: Holding) -> May:
        return May.IN_ANY_CASE if 0 < holding.request.shape.gpu < largest else right(holding)

    emptiest = sorted(state.floor.groups(), key=lambda group: -group.gpu)
    before = plan.fork()
    placements = plan.fit(shape, or_to_move, lambda: (name for group in emptiest for name in group.names))
    if placements is None:
        return Eviction(plan, None)
    afterwards = plan.fork()
    new = [holding for id, holding in plan.victims.items() if id not in before.victims]
    for holding in sorted(new, key=lambda holding: -holding.size):
        moved, less = holding.request, before.given_back[holding.request.queue]
        is_due = right(holding) is not May.IN_ANY_CASE
        if is_due and not state.accounts.of(moved.queue).borrows(holding.charge, less):
            afterwards, elsewhere = reclaim(afterwards, state, moved, moved.shape)
            if elsewhere is None:
                return Eviction(afterwards, None)
        less.update(holding.charge)
    return Eviction(plan, placements)


def _passers(state: State, waiting: Request) -> Iterator[Holding]:
    """Of its own queue, the latest first."""
    if (since := waiting.passed_at) is None:
        return iter(())
    latest = reversed(state.accounts.of(waiting.queue).evictable.values())
    later = takewhile(lambda holding: holding.started_at > since, latest)
    return (holding for holding in later if has_passed(holding, waiting) is May.IN_ANY_CASE)


def _with_room(state: State, shape: Shape) -> Iterator[str]:
    for need in shape.counts:
        names = [name for group in state.floor.fitting(need) for name in group.names]
        yield from names if shape.together else islice(names, len(shape.needs) + 64)
