"""Applies the queues' limits during one cycle. A limit that holds a job back also holds back later jobs."""

from collections import Counter, defaultdict

from rota.scheduler.queueing.quotas import Excess, Limit
from rota.scheduler.requests import Request
from rota.scheduler.resources import counted_as
from rota.scheduler.state import State

_NONE: frozenset[str] = frozenset()


class LimitChecker:
    def __init__(self, state: State, behind: dict[str, str]) -> None:
        self._state = state
        self._behind = behind
        self._reached: defaultdict[object, list[tuple[Excess, Request]]] = defaultdict(list)
        self._blocked: defaultdict[tuple[str, str, bool], set[str]] = defaultdict(set)
        """Exhausted resources are noted by queue, user and preemptibility, to skip such jobs quickly."""

    def is_blocked(self, request: Request) -> bool:
        blocked = self._blocked and self._blocked.get((request.queue, request.user, request.preemptible))
        return bool(blocked and not blocked.isdisjoint(request.shape.charge))

    def admit(self, request: Request) -> frozenset[str] | None:
        """Returns the GPU models that the job must avoid, or None if it may not start."""
        if not (limits := self._state.accounts.limits(request)):
            return _NONE
        own = list(self._state.accounts.excesses(request, limits))
        earlier = [
            (excess, other)
            for limit in limits
            for excess, other in self._reached.get(limit[:2], ())
            if counted_as(excess.resource) in request.shape.charge and other is not request
        ]
        barred = self._state.accounts.barred([*own, *(excess for excess, _ in earlier)])
        if barred is not None and (not barred or self._state.eligible_classes(request.shape.without(barred))):
            return barred
        # A job that exceeds a limit all by itself must not block the later jobs for ever.
        reached = [each for each in own if each.asked <= each.limit.amounts[each.resource]]
        reached = reached if len(reached) == len(own) and self._state.eligible_classes(request.shape) else []
        # A user who is at their own limit does not keep the queue's share from the others.
        reached = [each for each in reached if each.limit.name == "user"] or reached
        for excess in reached:
            if all(excess.resource != each.resource for each, _ in self._reached[excess.limit[:2]]):
                self._reached[excess.limit[:2]].append((excess, request))
        blocked = self._blocked[request.queue, request.user, request.preemptible]
        blocked.update(each.resource for each in (*reached, *(excess for excess, _ in earlier)))
        if earlier and not own:
            self._behind[request.id] = earlier[0][1].id
        return None

    def leaves_enough(self, request: Request, head: Request) -> bool:
        """Returns whether `head` could still start within their common limits if `request` passed it."""
        accounts, charge = self._state.accounts, head.shape.charge
        shared = {limit[:2] for limit in accounts.limits(head)}
        if all(charge.get(each, 0) <= most for each, most in accounts.of(head.queue).rules.guarantee.items()):
            shared.add(("guarantee", (head.queue,)))
        limits = [
            Limit(name, scope, amounts, Counter(used) + Counter(charge))
            for name, scope, amounts, used in accounts.limits(request)
            if (name, scope) in shared
        ]
        return not any(excess.resource in charge for excess in accounts.excesses(request, limits))
