"""Which blocked jobs are protected from being passed for ever: each queue's head, and the reservations."""

import math
from collections.abc import Collection, Iterable

from rota.scheduler.gangs import Request, Shape
from rota.scheduler.line import Line
from rota.scheduler.placement import has_room
from rota.scheduler.reservation import Reservation
from rota.scheduler.state import State

_OLDEST_LOOKED_AT = 100
Marked = dict[str, Request]


class Turns:
    def __init__(self, state: State) -> None:
        self._state = state
        self.reservations: dict[str, Reservation] = {}
        """No two could use the same node, so none ever waits for another."""

    def may_lead(self, request: Request, shape: Shape) -> bool:
        """Nothing is kept for a job that no end of a borrower would let start."""
        left = self._state.accounts.left_by_others(request.queue)
        is_obtainable = all(amount <= left.get(each, amount) for each, amount in shape.charge.items())
        return is_obtainable and bool(self._state.arena(shape))

    def review(self, freed: Collection[str], now: float, marked: Marked) -> None:
        for line in self._state.lines.values():
            if line.head and not self.may_lead(line.head, line.head.shape):
                line.set_head(None)
            if line.oldest_since is None:
                line.oldest_since = now
            elif now - line.oldest_since >= self._state.rules.patience and not line.is_head_overdue:
                oldest = line.by_age[:_OLDEST_LOOKED_AT]
                if request := next((each for each in oldest if self.may_lead(each, each.shape)), None):
                    self._lead(line, request, now, marked, is_overdue=True)
        for id, reservation in list(self.reservations.items()):
            own = self._state.lines.get(reservation.request.queue)
            if is_kept := own is not None and own.head is reservation.request:
                reservation.look_at(freed, now)
            if not (is_kept and reservation.spots):
                del self.reservations[id]

    def pass_over(
        self, blocked: Iterable[tuple[Request, Shape]], queue: str, now: float, marked: Marked
    ) -> None:
        """A job of `queue` is about to go ahead of these, which are in the order of their turns."""
        state = self._state
        for request, shape in blocked:
            if request.id not in state.waiting or request.id in self.reservations or not state.rules.backfill:
                continue
            line = state.lines[request.queue]
            if line.head not in (None, request) and not line.goes_before_head(request):
                continue
            others = (each for each in self.reservations.values() if each.request.queue != request.queue)
            is_free = all(state.arena(each.shape).isdisjoint(state.arena(shape)) for each in others)
            if line.head is not request and (is_free or request.queue == queue):
                self._lead(line, request, now, marked)
            if (
                is_free
                and state.arena(shape)
                and not (len(shape.needs) == 1 and has_room(state.floor, shape))
            ):
                self._reserve(request, shape, now, marked)

    def precedence(self, queue: str) -> float:
        """Lower goes first, whatever the queues have used."""
        line = self._state.lines[queue]
        if line.head and line.head.id in self.reservations:
            return 0
        return 1 if line.is_head_overdue else math.inf

    def ahead_of(self, request: Request) -> list[Reservation]:
        line, arena = self._state.lines[request.queue], self._state.arena
        return [
            each
            for each in self.reservations.values()
            if each.request is not request
            and not (each.request is line.head and line.goes_before_head(request))
            if not arena(each.shape).isdisjoint(arena(request.shape))
        ]

    def is_sooner(self, ends_by: float, waiting: Request, now: float) -> bool:
        """Whether a job that ends by then would be gone before the waiting one can start."""
        reservation = self.reservations.get(waiting.id) if ends_by < math.inf else None
        return reservation is not None and ends_by <= reservation.start_by(now) < math.inf

    def overdue_nodes(self, request: Request) -> set[str]:
        """Those reserved for other queues' jobs that have waited too long."""
        return {
            name
            for each in self.reservations.values()
            if each.request.queue != request.queue and self._state.lines[each.request.queue].is_head_overdue
            for name in each.spots
        }

    def _lead(
        self, line: Line, request: Request, now: float, marked: Marked, *, is_overdue: bool = False
    ) -> None:
        if line.head and line.head is not request:
            self.reservations.pop(line.head.id, None)
        line.set_head(request, is_overdue=is_overdue)
        if request.passed_at is None:
            request.passed_at, marked[request.id] = self._state.stamp(now), request

    def _reserve(self, request: Request, shape: Shape, now: float, marked: Marked) -> None:
        if is_new := request.reserved_at is None:
            request.reserved_at, marked[request.id] = self._state.stamp(now), request
        if (reservation := Reservation(self._state, request, shape, now, is_new=is_new)).spots:
            self.reservations[request.id] = reservation
        else:
            self._state.give_up_on(shape)
