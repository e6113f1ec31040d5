"""Runs one scheduling cycle: first the jobs within their queues' guarantees, then the rest by fair share."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, NamedTuple

from rota.lifecycle.model import Placement
from rota.scheduler.backfill.starvation import StarvationGuard
from rota.scheduler.limits import LimitChecker
from rota.scheduler.placement.search import has_room, place
from rota.scheduler.preemption import rules
from rota.scheduler.preemption.backoff import SearchBackoff
from rota.scheduler.preemption.rules import Eviction
from rota.scheduler.preemption.victims import Evictable, PreemptionPlan
from rota.scheduler.queueing.pending import PendingQueue
from rota.scheduler.requests import Allocation, Request, Shape
from rota.scheduler.resources import NodeState, ResourceRequest
from rota.scheduler.state import State

STOP_MARGIN = 60.0
"""A stopping job is expected to be gone this many seconds after its grace. Later, nothing counts on it."""
_MAX_EFFORT = 48
"""A cycle places about this many tasks and leaves the rest to the next, so that changes are seen soon."""
_NODES_PER_EFFORT = 4
_BUCKETS_PER_EFFORT = 1000
_MAX_NODES_SEARCHED = 192
"""Once a cycle has searched this many nodes for victims without success, failed searches back off."""


class Preemption(NamedTuple):
    by: Request
    why: Literal["borrowed", "passed", "moved"]


@dataclass
class Decision:
    starts: dict[str, list[Placement]] = field(default_factory=dict)
    preemptions: dict[str, Preemption] = field(default_factory=dict)
    protected: dict[str, Request] = field(default_factory=dict)
    """These waiting jobs have had their `passed_at` or `reserved_at` set."""
    first: dict[str, None] = field(default_factory=dict)
    """These jobs are at the front of their queues and could not start."""
    behind: dict[str, str] = field(default_factory=dict)
    """Maps a job that would have started to the job that must go before it."""
    again_at: float | None = None
    """The next cycle is due at this time, even if nothing has changed."""


class SchedulingCycle:
    def __init__(
        self,
        state: State,
        starvation: StarvationGuard,
        backoff: SearchBackoff,
        now: float,
        before_start: Callable[[str], None],
    ) -> None:
        self._state, self._starvation, self._backoff, self._now = state, starvation, backoff, now
        self._before_start = before_start
        self._decision = Decision()
        self._limits = LimitChecker(state, self._decision.behind)
        self._effort = self._nodes_searched = 0.0
        self._buckets_seen = state.nodes.buckets_seen
        self._blocked_by_reservation: dict[Shape, str] = {}
        """Maps a shape that fits only on reserved capacity to the job that holds the reservation."""

    def decide(self) -> Decision:
        state, now = self._state, self._now
        self._start_nominated()
        freed, state.freed = state.freed, {}
        state.unblock(freed)
        self._starvation.review(freed, now, self._decision.protected)
        self._backoff.wake(now)
        reserved = set(self._starvation.reservations)
        guaranteed = (name for name in state.pending if state.rules.of(name).guarantee)
        for queue in sorted(guaranteed, key=self._score):
            self._serve_guarantee(queue)
        self._serve_by_share()
        # New reservations preempt now. In the next cycle they would stop jobs that this one has just started.
        for reservation in [each for id, each in self._starvation.reservations.items() if id not in reserved]:
            if reservation.may_start and (barred := self._limits.admit(reservation.request)) is not None:
                self._overtake(reservation.request, reservation.request.shape.without(barred))
        times = [allocation.nominated_until or now for allocation in state.nominations.values()]
        times += self._backoff.paused_until.values()
        if self._is_out_of_effort or state.freed:
            times.append(now)
        self._decision.again_at = min(times, default=None)
        return self._decision

    @property
    def _is_out_of_effort(self) -> bool:
        return self._effort >= _MAX_EFFORT

    def _count_effort(self, effort: float) -> None:
        """Call this only after a step that the next cycle need not repeat, or no cycle might get further."""
        before, self._buckets_seen = self._buckets_seen, self._state.nodes.buckets_seen
        self._effort += effort + (self._buckets_seen - before) / _BUCKETS_PER_EFFORT

    def _score(self, queue: str) -> float:
        account = self._state.accounts.of(queue)
        return account.usage.score(self._now) / account.rules.share

    def _start_nominated(self) -> None:
        state, node_states = self._state, self._state.nodes.by_name
        near = {id for name in state.freed for id in state.on_node[name]} if state.nominations else ()
        due = [
            each
            for id, each in state.nominations.items()
            if id in near or (each.nominated_until or 0) <= self._now
        ]
        for allocation in due:
            tasks = [(need, node_states.get(where.node)) for need, where in allocation.tasks]
            is_void = any(node_state is None or node_state.node.mismatch(need) for need, node_state in tasks)
            if not is_void and all(self._is_vacated(allocation, *task) for task in allocation.tasks):
                self._hold(allocation.request, [where for _, where in allocation.tasks], None)
            elif is_void or (allocation.nominated_until or 0) <= self._now:
                self._state.release(allocation, self._now)
                self._state.enter(allocation.request)

    def _is_vacated(self, nomination: Allocation, need: ResourceRequest, where: Placement) -> bool:
        """Later nominations do not count, or the job would wait for their victims too."""
        node_state = self._state.nodes.by_name[where.node]
        if not node_state.is_overcommitted(need, where.gpus):
            return True
        node_state = node_state.copy()
        for other in self._state.on_node[where.node].values():
            if other.nominated_until is not None and other.started_at > nomination.started_at:
                other.vacate(node_state)
        return not node_state.is_overcommitted(need, where.gpus)

    def _in_order(
        self, queue: str, skipped: Callable[[], Collection[Shape]]
    ) -> Iterator[tuple[Request, Shape]]:
        """Yields the jobs that no limit holds back, each with the shape that keeps it within the limits."""
        usage_of, limits = self._state.accounts.of(queue).usage_of, self._limits
        for request in self._state.pending[queue].in_order(
            lambda user: usage_of[user].score(self._now), skipped, limits.is_blocked
        ):
            if self._is_out_of_effort:
                return
            if (barred := limits.admit(request)) is None:
                self._decision.first[request.id] = None
                if not self._state.rules.backfill:
                    return
            else:
                yield request, request.shape.without(barred)

    def _serve_guarantee(self, queue: str) -> None:
        state, pending = self._state, self._state.pending[queue]
        first: list[tuple[Request, Shape]] = []
        if self._is_out_of_effort:
            return
        tried = state.accounts.of(queue).beyond(pending)
        if len(tried) == len(pending.shapes) and not pending.head:
            return
        for request, shape in self._in_order(queue, lambda: tried if first else ()):
            if self._claim(pending, request, shape, first):
                continue
            if not first and self._starvation.may_be_head(request, shape):
                first.append((request, shape))
            if (is_beyond := state.accounts.within_guarantee(request) is None) and request.shape not in tried:
                tried.update(state.accounts.of(queue).beyond(pending))
            if request.preemptible or is_beyond:
                tried.add(request.shape)
            if len(tried) >= len(pending.shapes) and tried.issuperset(pending.shapes):
                return

    def _claim(
        self, pending: PendingQueue, request: Request, shape: Shape, passed: list[tuple[Request, Shape]]
    ) -> bool:
        """Starts the job, or preempts others for it, if it is within its queue's guarantee."""
        state, plan = self._state, PreemptionPlan(self._state, self._now)
        barred = state.accounts.within_guarantee(request)
        is_head_beyond = barred is None and request is pending.head
        if is_head_beyond and rules.may_preempt_within_guarantees(state, request, self._now):
            for passer in rules.passers_using_guarantee(state, request) or ():
                plan.evict(passer)
            barred = state.accounts.within_guarantee(request, plan.released[request.queue])
        if barred is None:
            return False
        shape = request.shape.without(barred | shape.needs[0].constraints.barred)
        left, staying = state.accounts.left_by_others(request.queue), state.accounts.of(request.queue).staying
        own = staying - plan.released[request.queue] + Counter(shape.charge)
        is_obtainable = all(own[each] <= most for each, most in left.items() if each in shape.charge)
        if not state.eligible_classes(shape) or not (is_obtainable or has_room(state.nodes, shape)):
            return False
        self._starvation.pass_over(passed, request.queue, self._now, self._decision.protected)
        if self._start(pending, request, shape, is_guaranteed=True):
            return True
        # A search that failed for a job that may preempt less does not delay a guaranteed job.
        is_urgent = request.is_guaranteed and not (
            request.has_searched or self._backoff.is_between_samples(shape, self._now)
        )
        is_paused = shape in self._backoff.paused_until and not is_urgent
        if is_paused or request.id in self._decision.behind or not self._may_stop(pending, request):
            return False
        request.has_searched = True
        reclaim = partial(rules.reclaim, state, request, shape, sample=self._backoff.next_sample(shape))
        # An overdue reservation is worth a preemption elsewhere.
        if kept := self._starvation.overdue_nodes(request):
            if self._evict(request, shape, reclaim(plan.fork(), avoiding=kept)):
                return True
            if self._start(pending, request, shape, is_guaranteed=True, even_on=kept):
                return True
        return self._evict(request, shape, reclaim(plan))

    def _may_stop(self, pending: PendingQueue, request: Request) -> bool:
        """A non-preemptible job preempts nothing if it might take what the head of its queue waits for."""
        return request.preemptible or pending.head in (None, request) or pending.goes_before_head(request)

    def _serve_by_share(self) -> None:
        state = self._state
        blocked: dict[str, tuple[Request, Shape]] = {}
        unpassed: dict[str, tuple[Request, Shape]] = {}

        def pass_over(queue: str) -> None:
            passed = unpassed | ({queue: blocked[queue]} if queue in blocked else {})
            self._starvation.pass_over(passed.values(), queue, self._now, self._decision.protected)
            unpassed.clear()

        def jobs_of(queue: str) -> Iterator[tuple[Request, Shape]]:
            return self._in_order(queue, lambda: state.blocked if queue in blocked else ())

        jobs = {queue: jobs_of(queue) for queue in state.pending}
        heap = [(self._starvation.precedence(queue), self._score(queue), queue) for queue in jobs]
        heapq.heapify(heap)
        while heap and not self._is_out_of_effort:
            precedence, _, queue = heapq.heappop(heap)
            if (pending := state.pending.get(queue)) is None or (job := next(jobs[queue], None)) is None:
                continue
            request, shape = job
            is_head = request is pending.head
            if not self._borrow(pending, request, shape, pass_over):
                if queue not in blocked and self._starvation.may_be_head(request, shape):
                    blocked[queue] = unpassed[queue] = job
                    self._decision.first[request.id] = None
                # A job that was passed before needs its reservation back, even if no job passes it now.
                if is_head or (request.passed_at is not None and unpassed.get(queue) is job):
                    pass_over(queue)
                if queue in blocked and not state.rules.backfill:
                    continue
            heapq.heappush(heap, (math.inf if is_head else precedence, self._score(queue), queue))

    def _borrow(
        self, pending: PendingQueue, request: Request, shape: Shape, pass_over: Callable[[str], None]
    ) -> bool:
        state = self._state
        is_blocked = request.shape in state.blocked
        fits = not is_blocked and has_room(state.nodes, shape)
        if not (fits or is_blocked) and shape is request.shape:
            state.block(shape)
            self._count_effort(0)
        if fits or request is pending.head:
            pass_over(request.queue)
        if fits and self._start(pending, request, shape, is_guaranteed=False):
            return True
        return self._overtake(request, shape)

    def _overtake(self, request: Request, shape: Shape) -> bool:
        reservation = self._starvation.reservations.get(request.id)
        if not (reservation and reservation.may_start) or reservation.shape in self._backoff.paused_until:
            return False
        eviction = rules.overtake(PreemptionPlan(self._state, self._now), request, shape, reservation.ready)
        if eviction.placements is None:
            reservation.look_at(list(reservation.ready), self._now)
        return self._evict(request, shape, eviction)

    def _start(
        self,
        pending: PendingQueue,
        request: Request,
        shape: Shape,
        is_guaranteed: bool,
        even_on: Collection[str] = (),
    ) -> bool:
        """Starts the job on free capacity. It avoids reserved capacity, and uses that only as backfill."""
        ends_by = self._now + request.timeout + request.grace if request.timeout else math.inf
        head = None if pending.head is request or pending.goes_before_head(request) else pending.head
        is_ordinary = not (is_guaranteed or request.preemptible or request.timeout) and head is pending.head
        if is_ordinary and shape in self._blocked_by_reservation:
            self._decision.behind[request.id] = self._blocked_by_reservation[shape]
            return False
        if head and not (
            self._limits.leaves_enough(request, head) or self._starvation.is_sooner(ends_by, head, self._now)
        ):
            self._decision.behind[request.id] = head.id
            return False
        if not has_room(self._state.nodes, shape):
            return False
        ahead = self._starvation.ahead_of(request)
        binding = [
            each
            for each in ahead
            if not (request.preemptible or self._starvation.is_sooner(ends_by, each.request, self._now))
            and not (is_guaranteed and each.request.queue != request.queue)
        ]
        kept = self._starvation.overdue_nodes(request) if is_guaranteed and not even_on else ()
        for avoided in [ahead] if binding == ahead or kept else [ahead, binding]:
            spare: dict[str, NodeState] = {}
            for reservation in avoided:
                reservation.spare(spare)
            if placements := place(self._state.nodes, shape, spare):
                self._hold(request, placements, None)
                return True
        if binding and not kept:
            self._decision.behind[request.id] = binding[0].request.id
            if is_ordinary:
                self._blocked_by_reservation[shape] = binding[0].request.id
        return False

    def _evict(self, request: Request, shape: Shape, eviction: Eviction) -> bool:
        state, (plan, placements) = self._state, eviction
        self._nodes_searched += 0 if placements else plan.nodes_seen
        if placements or self._nodes_searched > _MAX_NODES_SEARCHED:
            self._count_effort(plan.nodes_seen / _NODES_PER_EFFORT)
        if placements is None:
            if self._nodes_searched > _MAX_NODES_SEARCHED:
                self._backoff.fail(
                    shape, sum(each.count for each in state.eligible_classes(shape)), self._now
                )
            return False
        self._backoff.succeed(shape)
        for victim in sorted(plan.victims.values(), key=lambda victim: -victim.size):
            # A victim that has not started yet simply waits again.
            if self._decision.starts.pop(victim.request.id, None) or victim.nominated_until is not None:
                state.release(victim, self._now)
                state.enter(victim.request)
                continue
            why = self._cause(victim, request)
            self._decision.preemptions[victim.request.id] = Preemption(request, why)
            state.hold(replace(victim, leaves_by=self._now + victim.request.grace + STOP_MARGIN), self._now)
        leaving = (each.leaves_by or 0 for where in placements for each in state.on_node[where.node].values())
        self._hold(request, placements, max(self._now + 1, *leaving, 0))
        state.freed[placements[0].node] = None
        return True

    def _cause(self, victim: Allocation, request: Request) -> Literal["borrowed", "passed", "moved"]:
        if rules.has_passed(victim, request) is not Evictable.NEVER:
            return "passed"
        account = self._state.accounts.of(victim.request.queue)
        return "borrowed" if account.name != request.queue and account.borrows(victim.charge, {}) else "moved"

    def _hold(self, request: Request, placements: list[Placement], nominated_until: float | None) -> None:
        state = self._state
        if request.id in state.waiting:
            self._before_start(request.id)
            state.withdraw(request)
            request.had_reservation = request.id in self._starvation.reservations
        if self._starvation.reservations.pop(request.id, None):
            state.freed[placements[0].node] = None
        ends_by = self._now + request.timeout + request.grace if request.timeout else None
        tasks = list(zip(request.shape.needs, placements, strict=True))
        # A job has passed only the jobs that were already blocked when it was nominated.
        nomination = state.nominations.get(request.id)
        since = nomination.started_at if nomination else state.stamp(self._now)
        state.hold(Allocation(request, tasks, since, ends_by, None, nominated_until), self._now)
        if nominated_until is None:
            request.passed_at = request.reserved_at = None
            self._decision.starts[request.id] = placements
            self._count_effort(len(placements))
