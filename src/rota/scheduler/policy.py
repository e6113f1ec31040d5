"""One decision: first the jobs within their queues' guarantees, then the rest by fair share."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, NamedTuple

from rota.lifecycle.model import Placement
from rota.scheduler import preemption
from rota.scheduler.gangs import Holding, Request, Shape
from rota.scheduler.gates import Gates
from rota.scheduler.line import Line
from rota.scheduler.placement import has_room, place
from rota.scheduler.preemption import Eviction
from rota.scheduler.resources import Need, Room
from rota.scheduler.searches import Searches
from rota.scheduler.state import State
from rota.scheduler.turns import Turns
from rota.scheduler.victims import May, Plan

TIME_TO_LEAVE = 60.0
"""Past its grace. A job that takes longer is not counted on to go."""
_EFFORT = 48
"""In tasks placed. A decision that would take more leaves the rest to the next, so that news is heard."""
_NODES_PER_EFFORT = 4
_GROUPS_PER_EFFORT = 1000
_NODES_SEARCHED_IN_VAIN = 192
"""In one decision, past which a search that fails is not repeated at the next."""


class Preemption(NamedTuple):
    by: Request
    why: Literal["borrowed", "passed", "moved"]


@dataclass
class Decision:
    starts: dict[str, list[Placement]] = field(default_factory=dict)
    preemptions: dict[str, Preemption] = field(default_factory=dict)
    marked: dict[str, Request] = field(default_factory=dict)
    """Waiting jobs whose `passed_at` or `reserved_at` has been set."""
    first: dict[str, None] = field(default_factory=dict)
    """Jobs at the front of their queues that could not start."""
    behind: dict[str, str] = field(default_factory=dict)
    """Jobs that would have started but for another, which comes first."""
    again_at: float | None = None
    """When to decide again, even if nothing has changed."""


class Round:
    def __init__(self, state: State, turns: Turns, searches: Searches, now: float) -> None:
        self._state, self._turns, self._searches, self._now = state, turns, searches, now
        self._decision = Decision()
        self._gates = Gates(state, self._decision.behind)
        self._effort = self._in_vain = 0.0
        self._groups_seen = state.floor.groups_seen
        self._kept_from: dict[Shape, str] = {}
        """Shapes that fit only on reserved room, and whose that is."""

    def decide(self) -> Decision:
        state, now = self._state, self._now
        self._keep_promises()
        freed, state.freed = state.freed, {}
        state.unblock(freed)
        self._turns.review(freed, now, self._decision.marked)
        self._searches.wake(now)
        reserved = set(self._turns.reservations)
        for queue in sorted(
            (name for name in state.lines if state.rules.of(name).guarantee), key=self._score
        ):
            self._serve_guarantee(queue)
        self._serve_by_share()
        # Left to the next decision, these would stop jobs that this one has only just started.
        for reservation in [each for id, each in self._turns.reservations.items() if id not in reserved]:
            if reservation.may_be_due and (barred := self._gates.admit(reservation.request)) is not None:
                self._overtake(reservation.request, reservation.request.shape.without(barred))
        promised = (holding.promised_until or now for holding in state.promises.values())
        times = [*promised, *self._searches.resting.values(), *[now] * (self._is_spent or bool(state.freed))]
        self._decision.again_at = min(times, default=None)
        return self._decision

    @property
    def _is_spent(self) -> bool:
        return self._effort >= _EFFORT

    def _count_effort(self, effort: float) -> None:
        """Call only after a step that the next decision need not repeat, or none might ever get further."""
        before, self._groups_seen = self._groups_seen, self._state.floor.groups_seen
        self._effort += effort + (self._groups_seen - before) / _GROUPS_PER_EFFORT

    def _score(self, queue: str) -> float:
        account = self._state.accounts.of(queue)
        return account.usage.score(self._now) / account.rules.share

    def _keep_promises(self) -> None:
        state, rooms = self._state, self._state.floor.rooms
        near = {id for name in state.freed for id in state.on_node[name]} if state.promises else ()
        due = [
            each
            for id, each in state.promises.items()
            if id in near or (each.promised_until or 0) <= self._now
        ]
        for holding in due:
            tasks = [(need, rooms.get(where.node)) for need, where in holding.tasks]
            is_void = any(room is None or room.node.mismatch(need) for need, room in tasks)
            if not is_void and all(self._is_vacated(holding, need, where) for need, where in holding.tasks):
                self._hold(holding.request, [where for _, where in holding.tasks], None)
            elif is_void or (holding.promised_until or 0) <= self._now:
                self._state.release(holding, self._now)
                self._state.enter(holding.request)

    def _is_vacated(self, promise: Holding, need: Need, where: Placement) -> bool:
        """Later promises do not count, or it would wait for their victims too."""
        room = self._state.floor.rooms[where.node]
        if not room.is_overdrawn(need, where.gpus):
            return True
        room = room.copy()
        for other in self._state.on_node[where.node].values():
            if other.promised_until is not None and other.started_at > promise.started_at:
                for theirs, place_of in other.tasks:
                    if place_of.node == where.node:
                        room.give_back(theirs, place_of.gpus)
        return not room.is_overdrawn(need, where.gpus)

    def _in_order(
        self, queue: str, skipped: Callable[[], Collection[Shape]]
    ) -> Iterator[tuple[Request, Shape]]:
        """The jobs that no limit holds back, each with the shape that keeps it within the limits."""
        usage_of, gates = self._state.accounts.of(queue).usage_of, self._gates
        for request in self._state.lines[queue].in_order(
            lambda user: usage_of[user].score(self._now), skipped, gates.is_shut
        ):
            if self._is_spent:
                return
            if (barred := gates.admit(request)) is None:
                self._decision.first[request.id] = None
                if not self._state.rules.backfill:
                    return
            else:
                yield request, request.shape.without(barred)

    def _serve_guarantee(self, queue: str) -> None:
        state, line = self._state, self._state.lines[queue]
        first: list[tuple[Request, Shape]] = []
        if self._is_spent:
            return
        tried = state.accounts.of(queue).beyond(line)
        if len(tried) == len(line.shapes) and not line.head:
            return
        for request, shape in self._in_order(queue, lambda: tried if first else ()):
            if self._claim(line, request, shape, first):
                continue
            if not first and self._turns.may_lead(request, shape):
                first.append((request, shape))
            if (is_beyond := state.accounts.within_guarantee(request) is None) and request.shape not in tried:
                tried.update(state.accounts.of(queue).beyond(line))
            if request.preemptible or is_beyond:
                tried.add(request.shape)
            if len(tried) >= len(line.shapes) and tried.issuperset(line.shapes):
                return

    def _claim(self, line: Line, request: Request, shape: Shape, passed: list[tuple[Request, Shape]]) -> bool:
        """Starts the job, or makes room for it, if it is within the guarantee."""
        state, plan = self._state, Plan(self._state, self._now)
        barred = state.accounts.within_guarantee(request)
        if barred is None and request is line.head and preemption.may_insist(state, request, self._now):
            for usurper in preemption.usurpers(state, request) or ():
                plan.evict(usurper)
            barred = state.accounts.within_guarantee(request, plan.given_back[request.queue])
        if barred is None:
            return False
        shape = request.shape.without(barred | shape.needs[0].constraints.barred)
        left, staying = state.accounts.left_by_others(request.queue), state.accounts.of(request.queue).staying
        own = staying - plan.given_back[request.queue] + Counter(shape.charge)
        is_obtainable = all(own[each] <= most for each, most in left.items() if each in shape.charge)
        if not state.arena(shape) or not (is_obtainable or has_room(state.floor, shape)):
            return False
        self._turns.pass_over(passed, request.queue, self._now, self._decision.marked)
        if self._start(line, request, shape, is_due=True):
            return True
        # A search that failed for a job with fewer rights does not hold up one that is due at once.
        is_urgent = request.is_due and not (request.has_searched or self._searches.goes_on(shape, self._now))
        is_resting = shape in self._searches.resting and not is_urgent
        if is_resting or request.id in self._decision.behind or not self._may_stop(line, request):
            return False
        request.has_searched = True
        reclaim = partial(preemption.reclaim, state, request, shape, turn=self._searches.turn_of(shape))
        # An overdue reservation is worth a preemption elsewhere.
        if kept := self._turns.overdue_nodes(request):
            if self._evict(request, shape, reclaim(plan.fork(), avoiding=kept)):
                return True
            if self._start(line, request, shape, is_due=True, even_on=kept):
                return True
        return self._evict(request, shape, reclaim(plan))

    def _may_stop(self, line: Line, request: Request) -> bool:
        """One that cannot be preempted does not, where it might take what its queue's head waits for."""
        return request.preemptible or line.head in (None, request) or line.goes_before_head(request)

    def _serve_by_share(self) -> None:
        state = self._state
        blocked: dict[str, tuple[Request, Shape]] = {}
        unpassed: dict[str, tuple[Request, Shape]] = {}

        def pass_over(queue: str) -> None:
            passed = unpassed | ({queue: blocked[queue]} if queue in blocked else {})
            self._turns.pass_over(passed.values(), queue, self._now, self._decision.marked)
            unpassed.clear()

        def jobs_of(queue: str) -> Iterator[tuple[Request, Shape]]:
            return self._in_order(queue, lambda: state.blocked if queue in blocked else ())

        jobs = {queue: jobs_of(queue) for queue in state.lines}
        heap = [(self._turns.precedence(queue), self._score(queue), queue) for queue in jobs]
        heapq.heapify(heap)
        while heap and not self._is_spent:
            precedence, _, queue = heapq.heappop(heap)
            if (line := state.lines.get(queue)) is None or (job := next(jobs[queue], None)) is None:
                continue
            request, shape = job
            is_head = request is line.head
            if not self._borrow(line, request, shape, pass_over):
                if queue not in blocked and self._turns.may_lead(request, shape):
                    blocked[queue] = unpassed[queue] = job
                    self._decision.first[request.id] = None
                # One that was passed before needs its reservation back, even if nobody passes it now.
                if is_head or (request.passed_at is not None and unpassed.get(queue) is job):
                    pass_over(queue)
                if queue in blocked and not state.rules.backfill:
                    continue
            heapq.heappush(heap, (math.inf if is_head else precedence, self._score(queue), queue))

    def _borrow(self, line: Line, request: Request, shape: Shape, pass_over: Callable[[str], None]) -> bool:
        state = self._state
        is_blocked = request.shape in state.blocked
        fits = not is_blocked and has_room(state.floor, shape)
        if not (fits or is_blocked) and shape is request.shape:
            state.block(shape)
            self._count_effort(0)
        if fits or request is line.head:
            pass_over(request.queue)
        if fits and self._start(line, request, shape, is_due=False):
            return True
        return self._overtake(request, shape)

    def _overtake(self, request: Request, shape: Shape) -> bool:
        reservation = self._turns.reservations.get(request.id)
        if not (reservation and reservation.may_be_due) or reservation.shape in self._searches.resting:
            return False
        eviction = preemption.overtake(Plan(self._state, self._now), request, shape, reservation.ready)
        if eviction.placements is None:
            reservation.look_at(list(reservation.ready), self._now)
        return self._evict(request, shape, eviction)

    def _start(
        self, line: Line, request: Request, shape: Shape, *, is_due: bool, even_on: Collection[str] = ()
    ) -> bool:
        """On free room. It keeps clear of reserved room if it can, and uses it only if it may."""
        ends_by = self._now + request.timeout + request.grace if request.timeout else math.inf
        head = None if line.head is request or line.goes_before_head(request) else line.head
        is_ordinary = not (is_due or request.preemptible or request.timeout) and head is line.head
        if is_ordinary and shape in self._kept_from:
            self._decision.behind[request.id] = self._kept_from[shape]
            return False
        if head and not (
            self._gates.leaves_enough(request, head) or self._turns.is_sooner(ends_by, head, self._now)
        ):
            self._decision.behind[request.id] = head.id
            return False
        if not has_room(self._state.floor, shape):
            return False
        ahead = self._turns.ahead_of(request)
        binding = [
            each
            for each in ahead
            if not (request.preemptible or self._turns.is_sooner(ends_by, each.request, self._now))
            and not (is_due and each.request.queue != request.queue)
        ]
        kept = self._turns.overdue_nodes(request) if is_due and not even_on else ()
        for avoided in [ahead, *[binding] * (binding != ahead and not kept)]:
            spare: dict[str, Room] = {}
            for reservation in avoided:
                reservation.spare(spare)
            if placements := place(self._state.floor, shape, spare):
                self._hold(request, placements, None)
                return True
        if binding and not kept:
            self._decision.behind[request.id] = binding[0].request.id
            if is_ordinary:
                self._kept_from[shape] = binding[0].request.id
        return False

    def _evict(self, request: Request, shape: Shape, eviction: Eviction) -> bool:
        state, (plan, placements) = self._state, eviction
        self._in_vain += 0 if placements else plan.nodes_seen
        if placements or self._in_vain > _NODES_SEARCHED_IN_VAIN:
            self._count_effort(plan.nodes_seen / _NODES_PER_EFFORT)
        if placements is None:
            if self._in_vain > _NODES_SEARCHED_IN_VAIN:
                self._searches.fail(shape, sum(kind.count for kind in state.arena(shape)), self._now)
            return False
        self._searches.succeed(shape)
        for victim in sorted(plan.victims.values(), key=lambda victim: -victim.size):
            # One that has yet to start just goes back in line.
            if self._decision.starts.pop(victim.request.id, None) or victim.promised_until is not None:
                state.release(victim, self._now)
                state.enter(victim.request)
                continue
            why = self._ground(victim, request)
            self._decision.preemptions[victim.request.id] = Preemption(request, why)
            state.hold(replace(victim, leaves_by=self._now + victim.request.grace + TIME_TO_LEAVE), self._now)
        leaving = (each.leaves_by or 0 for where in placements for each in state.on_node[where.node].values())
        self._hold(request, placements, max(self._now + 1, *leaving, 0))
        state.freed[placements[0].node] = None
        return True

    def _ground(self, victim: Holding, request: Request) -> Literal["borrowed", "passed", "moved"]:
        if preemption.has_passed(victim, request) is not May.NOT:
            return "passed"
        is_other = victim.request.queue != request.queue
        return (
            "borrowed"
            if is_other and self._state.accounts.of(victim.request.queue).borrows(victim.charge, {})
            else "moved"
        )

    def _hold(self, request: Request, placements: list[Placement], promised_until: float | None) -> None:
        state = self._state
        if request.id in state.waiting:
            state.withdraw(request)
            request.had_turn = request.id in self._turns.reservations
        if self._turns.reservations.pop(request.id, None):
            state.freed[placements[0].node] = None
        ends_by = self._now + request.timeout + request.grace if request.timeout else None
        tasks = list(zip(request.shape.needs, placements, strict=True))
        # A job has passed only those that were blocked when it was promised its room.
        since = (
            state.promises[request.id].started_at if request.id in state.promises else state.stamp(self._now)
        )
        state.hold(Holding(request, tasks, since, ends_by, None, promised_until), self._now)
        if promised_until is None:
            request.passed_at = request.reserved_at = None
            self._decision.starts[request.id] = placements
            self._count_effort(len(placements))
