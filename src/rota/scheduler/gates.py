"""The limits, during one decision. Once one holds a job back, it holds back the later jobs under it too."""

from collections import Counter, defaultdict

from rota.scheduler.accounts import Excess, Limit
from rota.scheduler.gangs import Request
from rota.scheduler.resources import MODEL
from rota.scheduler.state import State

_NONE: frozenset[str] = frozenset()


class Gates:
    def __init__(self, state: State, behind: dict[str, str]) -> None:
        self._state = state
        self._behind = behind
        self._shut: defaultdict[object, list[tuple[Excess, Request]]] = defaultdict(list)
        self._shut_to: defaultdict[tuple[str, str, bool], set[str]] = defaultdict(set)
        """Resources, by queue, user and whether the job is preemptible. It spares a look at each such job."""

    def is_shut(self, request: Request) -> bool:
        shut = self._shut_to and self._shut_to.get((request.queue, request.user, request.preemptible))
        return bool(shut and not shut.isdisjoint(request.shape.charge))

    def admit(self, request: Request) -> frozenset[str] | None:
        """The GPU models that the job must keep off, or None if it may not start."""
        if not (limits := self._state.accounts.limits(request)):
            return _NONE
        own = list(self._state.accounts.excesses(request, limits))
        earlier = [
            (excess, other)
            for limit in limits
            for excess, other in self._shut.get(limit[:2], ())
            if _counted_as(excess.resource) in request.shape.charge and other is not request
        ]
        barred = self._state.accounts.barred([*own, *(excess for excess, _ in earlier)])
        if barred is not None and (not barred or self._state.arena(request.shape.without(barred))):
            return barred
        # One that is over a limit all by itself would shut it for good.
        shutting = [each for each in own if each.asked <= each.limit.amounts[each.resource]]
        shutting = shutting if len(shutting) == len(own) and self._state.arena(request.shape) else []
        # A user who is at their own limit does not keep the queue's share from the others.
        shutting = [each for each in shutting if each.limit.name == "user"] or shutting
        for excess in shutting:
            if all(excess.resource != each.resource for each, _ in self._shut[excess.limit[:2]]):
                self._shut[excess.limit[:2]].append((excess, request))
        shut = self._shut_to[request.queue, request.user, request.preemptible]
        shut.update(each.resource for each in (*shutting, *(excess for excess, _ in earlier)))
        if earlier and not own:
            self._behind[request.id] = earlier[0][1].id
        return None

    def leaves_enough(self, request: Request, head: Request) -> bool:
        """Whether the job that it would pass could still start within their common limits."""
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


def _counted_as(resource: str) -> str:
    return "gpu" if resource.startswith(MODEL) else resource
