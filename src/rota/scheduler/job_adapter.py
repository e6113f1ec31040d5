"""Keeps a scheduler in step with the stored jobs."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from rota.lifecycle.model import Job, Placement
from rota.lifecycle.reasons import Reason
from rota.lifecycle.run_time import end_of
from rota.scheduler.backlog import Backlog, Fetch, QueuedJob
from rota.scheduler.placement.fragmentation import Demand
from rota.scheduler.policy import STOP_MARGIN, Decision
from rota.scheduler.reasons import why_waiting
from rota.scheduler.requests import Allocation, Request, Roles
from rota.scheduler.resources import Node, ResourceRequest
from rota.scheduler.rules import Amounts, Rules
from rota.scheduler.scheduler import Scheduler
from rota.scheduler.state import State
from rota.spec.models import NativeSpec

NeedsByRole = Callable[[NativeSpec], Mapping[str, ResourceRequest]]
_EXPLAINED = 20


class PastUse(NamedTuple):
    queue: str
    user: str
    amounts: Amounts
    start: float
    end: float
    weight: float = 1


def roles_of(spec: NativeSpec, needs_by_role: NeedsByRole) -> Roles:
    needs = needs_by_role(spec)
    return tuple((needs[name], role.replicas) for name, role in spec.roles.items())


def request_of(state: State, job: Job, roles: Roles) -> Request:
    queue = state.rules.account_for(job.queue)
    shape = state.shape_of(queue, roles)
    request = Request(job.id, queue, job.owner, job.priority, job.seq, shape, job.preemptible, job.timeout)
    request.grace, request.evictions = job.spec.grace, job.preemptions
    request.passed_at, request.reserved_at = job.passed_at, job.reserved_at
    request.label = None if queue == job.queue else job.queue
    return request


def periods_of_use(
    state: State, past: Iterable[PastUse], now: float
) -> Iterator[tuple[str, str, float, float, float]]:
    """Yields the queue, user, size, start and end of each past and each present allocation."""
    for queue, user, amounts, start, end, weight in past:
        yield state.rules.account_for(queue), user, state.accounts.size_of(amounts) * weight, start, end
    for each in state.allocations.values():
        yield each.request.queue, each.request.user, each.size, each.started_at, now


class JobAdapter:
    def __init__(self, needs_by_role: NeedsByRole, rules: Rules, nodes: Sequence[Node]) -> None:
        self.scheduler = Scheduler(rules, nodes)
        self.state = self.scheduler.state
        self._backlog = Backlog()
        self._needs_by_role = needs_by_role
        self._nodes = nodes
        self._changed = True
        self._due_at: float | None = None
        self._charged: dict[str, tuple[int, list[int]]] = {}
        """Maps each job that is being charged to its attempt and the positions of its live tasks."""

    @property
    def again_at(self) -> float | None:
        """Returns when the next decision is due if nothing else happens."""
        return 0 if self._changed else self._due_at

    def restore(
        self, jobs: Iterable[Job], past: Iterable[PastUse], mix: Iterable[Demand], now: float
    ) -> None:
        self.state.nodes.mix.see(mix)
        for job in sorted(jobs, key=lambda job: (job.placed_at or 0, job.seq)):
            try:
                self.update(job, now)
            except Exception:
                # A waiting job meets the error again in its own pass. Room that is held must not look free.
                if job.nodes_held:
                    raise
        for queue, user, size, start, end in periods_of_use(self.state, past, now):
            account = self.state.accounts.of(queue)
            for usage in (account.usage, account.usage_of[user]):
                usage.recall(size, start, end, now)

    def restore_backlog(
        self,
        firsts: Iterable[QueuedJob],
        seconds: Iterable[QueuedJob],
        latest: Iterable[QueuedJob],
        fetch: Fetch,
    ) -> None:
        """Call this after `restore`, which was given each key's first job. The mix learns from `latest`."""
        state = self.state
        known = {job.key: state.waiting[job.id] for job in firsts if job.id in state.waiting}
        for job in latest:
            if job.key in known and job.id not in state.waiting:
                self.scheduler.learn(known[job.key])
        for job in seconds:
            if job.key in known:
                self._backlog.add_key(state, known[job.key], job)
        self._backlog.read_ahead(state, fetch)
        self._backlog.mark_guaranteed(state)

    def set_nodes(self, nodes: Sequence[Node]) -> None:
        if nodes is not self._nodes:
            self._nodes = nodes
            self._changed |= self.state.set_nodes(nodes)

    def update(self, job: Job, now: float) -> None:
        request = self.state.waiting.get(job.id)
        if job.id in self._charged:
            self._take_back_what_did_not_run(job, now)
        if live := [task for task in job.tasks if task.is_live]:
            self._hold(job, [(task.position, Placement(task.node, tuple(task.gpus))) for task in live], now)
            self._charged[job.id] = job.attempt, [task.position for task in live]
        elif job.reservation:
            self._hold(job, list(enumerate(job.reservation)), now)
        elif job.state == "queued" and job.not_before is None:
            self._wait(job, now)
        else:
            self._changed |= self.scheduler.forget(job.id, now)
        if request and request is not self.state.waiting.get(job.id):
            self._backlog.leave(job.id)

    def decide(self, now: float, fetch: Fetch) -> Decision | None:
        """Returns None if nothing has changed since the last decision."""
        if not self._changed and (self._due_at is None or self._due_at > now):
            return None

        def before_start(job_id: str) -> None:
            self._backlog.leave(job_id)
            self._backlog.read_ahead(self.state, fetch)

        self._backlog.read_ahead(self.state, fetch)
        decision = self.scheduler.decide(now, before_start)
        self._changed, self._due_at = False, decision.again_at
        return decision

    def reasons(self, decision: Decision) -> dict[str, Reason]:
        """Returns why the jobs at the front wait. Explaining every job would make a long queue slow."""
        waiting = self.state.waiting
        front = waiting if len(waiting) <= _EXPLAINED else decision.first | decision.behind
        ids = list(islice((id for id in front if id in waiting), _EXPLAINED))
        ids += islice(self.state.nominations, _EXPLAINED)
        return {id: why_waiting(self.scheduler, id, decision.behind.get(id)) for id in ids}

    def _take_back_what_did_not_run(self, job: Job, now: float) -> None:
        """Corrects the usage, which is charged as time passes while a suspend or an end is seen late."""
        attempt, positions = self._charged.pop(job.id)
        if attempt != job.attempt or (allocation := self.state.allocations.get(job.id)) is None:
            return
        since = job.placed_at or allocation.started_at
        spans = [(allocation.size, allocation.started_at, since)] if since != allocation.started_at else []
        spans += [
            (allocation.size / len(positions), max(end_of(job, task, now), since), now)
            for task in (job.tasks[position] for position in positions)
            if not task.is_live
        ]
        allocation.started_at, account = since, self.state.accounts.of(allocation.request.queue)
        for size, start, end in spans:
            for usage in (account.usage, account.usage_of[allocation.request.user]):
                usage.recall(-size, start, end, now)

    def _request(self, job: Job) -> Request:
        return request_of(self.state, job, roles_of(job.spec, self._needs_by_role))

    def _wait(self, job: Job, now: float) -> None:
        nomination = self.state.nominations.get(job.id)
        known = nomination.request if nomination else self.state.waiting.get(job.id)
        if known and (known.priority, known.timeout) == (job.priority, job.timeout):
            return
        self.scheduler.forget(job.id, now)
        (self.scheduler.queue if known or job.attempt else self.scheduler.submit)(self._request(job))
        self._changed = True

    def _hold(self, job: Job, places: list[tuple[int, Placement]], now: float) -> None:
        before = self.state.allocations.get(job.id)
        request = before.request if before else self._request(job)
        tasks = [(request.shape.needs[position], placement) for position, placement in places]
        since = job.placed_at or now
        ends_by = job.timeout and (job.attempt_started_at or since) + job.timeout + request.grace
        leaves_by = None
        if job.state == "stopping" or job.not_before:
            leaves_by = (before and before.leaves_by) or now + request.grace + STOP_MARGIN
        if before and (before.tasks, before.leaves_by, before.nominated_until) == (tasks, leaves_by, None):
            before.ends_by = ends_by
        else:
            self.scheduler.hold(Allocation(request, tasks, since, ends_by, leaves_by), now)
            self._changed = True
