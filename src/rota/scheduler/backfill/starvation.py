"""Keeps blocked jobs from being passed for ever, by choosing each queue's head and its reservation."""

import math
from collections.abc import Collection, Iterable

from rota.scheduler.backfill.reservation import Reservation
from rota.scheduler.placement.search import has_room
from rota.scheduler.queueing.pending import PendingQueue
from rota.scheduler.requests import Request, Shape
from rota.scheduler.state import State

_OLDEST_LOOKED_AT = 100
Protected = dict[str, Request]


class StarvationGuard:
    def __init__(self, state: State) -> None:
        self._state = state
        self.reservations: dict[str, Reservation] = {}
        """No two reservations could use the same node, so none ever waits for another."""

    def may_be_head(self, request: Request, shape: Shape) -> bool:
        """Returns False for a job that could not start even if every borrower ended."""
        left = self._state.accounts.left_by_others(request.queue)
        is_obtainable = all(amount <= left.get(each, amount) for each, amount in shape.charge.items())
        return is_obtainable and bool(self._state.eligible_classes(shape))

    def review(self, freed: Collection[str], now: float, protected: Protected) -> None:
        for pending in self._state.pending.values():
            if pending.head and not self.may_be_head(pending.head, pending.head.shape):
                pending.set_head(None)
            if pending.oldest_since is None:
                pending.oldest_since = now
            elif now - pending.oldest_since >= self._state.rules.patience and not pending.is_head_overdue:
                oldest = pending.by_age[:_OLDEST_LOOKED_AT]
                if request := next((each for each in oldest if self.may_be_head(each, each.shape)), None):
                    self._make_head(pending, request, now, protected, is_overdue=True)
        for id, reservation in list(self.reservations.items()):
            own = self._state.pending.get(reservation.request.queue)
            if is_kept := own is not None and own.head is reservation.request:
                reservation.look_at(freed, now)
            if not (is_kept and reservation.tasks_on):
                del self.reservations[id]

    def pass_over(
        self, blocked: Iterable[tuple[Request, Shape]], queue: str, now: float, protected: Protected
    ) -> None:
        """Protects the `blocked` jobs, given in order, since a job of `queue` is about to pass them."""
        state = self._state
        for request, shape in blocked:
            if request.id not in state.waiting or request.id in self.reservations or not state.rules.backfill:
                continue
            pending = state.pending[request.queue]
            if pending.head not in (None, request) and not pending.goes_before_head(request):
                continue
            others = (each for each in self.reservations.values() if each.request.queue != request.queue)
            eligible = state.eligible_classes(shape)
            is_free = all(state.eligible_classes(each.shape).isdisjoint(eligible) for each in others)
            if pending.head is not request and (is_free or request.queue == queue):
                self._make_head(pending, request, now, protected)
            if is_free and eligible and not (len(shape.needs) == 1 and has_room(state.nodes, shape)):
                self._reserve(request, shape, now, protected)

    def precedence(self, queue: str) -> float:
        """Returns a rank that counts before the queues' usage. Lower goes first."""
        pending = self._state.pending[queue]
        if pending.head and pending.head.id in self.reservations:
            return 0
        return 1 if pending.is_head_overdue else math.inf

    def ahead_of(self, request: Request) -> list[Reservation]:
        pending, eligible = self._state.pending[request.queue], self._state.eligible_classes
        return [
            each
            for each in self.reservations.values()
            if each.request is not request
            and not (each.request is pending.head and pending.goes_before_head(request))
            if not eligible(each.shape).isdisjoint(eligible(request.shape))
        ]

    def is_sooner(self, ends_by: float, waiting: Request, now: float) -> bool:
        """Returns whether a job that ends by then would be gone before the waiting one can start."""
        reservation = self.reservations.get(waiting.id) if ends_by < math.inf else None
        return reservation is not None and ends_by <= reservation.start_by(now) < math.inf

    def overdue_nodes(self, request: Request) -> set[str]:
        """Returns the nodes that are reserved for other queues' jobs which have waited too long."""
        return {
            name
            for each in self.reservations.values()
            if each.request.queue != request.queue and self._state.pending[each.request.queue].is_head_overdue
            for name in each.tasks_on
        }

    def _make_head(
        self,
        pending: PendingQueue,
        request: Request,
        now: float,
        protected: Protected,
        is_overdue: bool = False,
    ) -> None:
        if pending.head and pending.head is not request:
            self.reservations.pop(pending.head.id, None)
        pending.set_head(request, is_overdue=is_overdue)
        if request.passed_at is None:
            request.passed_at, protected[request.id] = self._state.stamp(now), request

    def _reserve(self, request: Request, shape: Shape, now: float, protected: Protected) -> None:
        if is_new := request.reserved_at is None:
            request.reserved_at, protected[request.id] = self._state.stamp(now), request
        if (reservation := Reservation(self._state, request, shape, now, is_new=is_new)).tasks_on:
            self.reservations[request.id] = reservation
        else:
            self._state.give_up_on(shape)
