"""Makes one pass of the reconciler: decides, renders, stores the new attempts, and tells the backend.

`decide` and `begin` are one write transaction each. The rendering between them holds no lock, so `begin`
drops the attempt of a job that has changed meanwhile. Until then the attempt exists only in memory, and a
crash costs nothing.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from rota.backends.protocol import Launch, PlacedBackend
from rota.control.leader.backoff import Backoff
from rota.control.leader.controllers.base import Controller, Pass
from rota.control.leader.launching import Launches, Start
from rota.control.leader.scheduling import Planner
from rota.control.leader.work_queue import Batch, WorkQueue
from rota.errors import Unavailable
from rota.lifecycle import attempts, endings, setbacks
from rota.lifecycle.facts import Fact, Noticed
from rota.lifecycle.model import Job
from rota.store.db.lease import LeaseTerm
from rota.store.jobs.children import all_uncounted
from rota.store.jobs.unit_of_work import UnitOfWork, job_transaction
from rota.store.stores import Stores

_log = logging.getLogger(__name__)
_DECIDE_AGAIN = "@again"


class Passes:
    """After any error, the scheduler may be ahead of the store, and `recover` must be called."""

    def __init__(
        self,
        stores: Stores,
        backend: PlacedBackend,
        planner: Planner,
        term: LeaseTerm,
        work_queue: WorkQueue,
        controllers: Sequence[Controller],
        on_commit: Callable[[UnitOfWork], None],
        clock: Callable[[], float],
    ) -> None:
        self._database, self._backend, self._planner, self._term = stores.database, backend, planner, term
        self._work_queue, self._controllers = work_queue, controllers
        self._on_commit, self._clock = on_commit, clock
        self.runner = backend.lead(work_queue.report, term)
        self._launches = Launches(stores, backend, self.runner, controllers)
        self._unsynced: dict[str, Backoff] = {}
        self._unrecovered: set[str] | None = None
        """The backend has yet to adopt these jobs since the last recovery. None means that it has all."""

    def recover(self) -> None:
        """Rebuilds the scheduler from the store, and makes the backend adopt the running tasks."""
        with self._database.read() as connection:
            jobs = self._planner.start(connection, self._clock())
            self._work_queue.enqueue(all_uncounted(connection))
        self._unrecovered = {job.id for job in jobs}
        self._sync_all(jobs, {})
        self._work_queue.enqueue(job.id for job in jobs)

    def decide(self, batch: Batch, *, schedules: bool = True) -> list[Start]:
        """Applies the facts, and runs the controllers and the scheduler. Returns the attempts to `begin`."""
        if failed := self._planner.reload(self._database, batch, self._clock()):
            self._work_queue.enqueue(failed)
        with self._transaction({}) as current:
            changes, now = current.changes, current.now
            jobs = changes.load(batch)
            live = [job for job in jobs if job.has_live_attempt]
            for job in jobs:
                attempts.observe(job, batch[job.id], now)
                attempts.advance(job, now, self.runner, self._close_attempt)
                self._planner.update(job, now)
            for controller in self._controllers:
                controller.reconcile(current, jobs)
            self._release_attempts(changes, [job for job in live if not job.has_live_attempt], now)
            self._start_reserved(current)
            if schedules:
                self._schedule(current)
        return self._launches.render([*current.placed.values()], now) if current.placed else []

    def begin(self, starts: Sequence[Start]) -> None:
        """Stores the attempts with their renderings, and only then has the backend start them."""
        launches: dict[str, Launch] = {}
        with self._transaction(launches) as current:
            current.changes.load(start.job.id for start in starts)
            for start in starts:
                if (job := current.changes.jobs.get(start.job.id)) is None:
                    # The job has been purged, and the scheduler must still free its allocation.
                    endings.abandon(job := start.job, start.job.why, current.now)
                elif job.version != start.job.version or not all(
                    each.may_begin(current, job) for each in self._controllers
                ):
                    self._work_queue.enqueue([job.id])
                else:
                    self._launches.store(current.changes, job, start, current.now)
                    launches |= {job.id: start.launch} if start.launch else {}
                current.changed(job)
            # Other sites hear of the start in this commit. What is placed here waits for its own pass.
            self._start_reserved(current)

    def put_off(
        self, id: str, facts: list[Fact], error: Exception, backoff: Backoff, *, is_last: bool
    ) -> bool:
        """Records on the job that its pass fails. Returns whether it was given up, which needs `is_last`."""
        now, cause, is_given_up = self._clock(), setbacks.internal_error(error), False
        with job_transaction(self._database) as changes:
            self._term.fence(changes.connection)
            for job in changes.load([id]):
                if is_given_up := is_last and setbacks.give_up(job, facts, cause, now):
                    self._release_attempts(changes, [job], now)
                else:
                    setbacks.put_off(job, cause, backoff.due, now, is_first=backoff.tries == 1)
        self._on_commit(changes)
        return is_given_up

    @contextmanager
    def _transaction(self, launches: Mapping[str, Launch]) -> Iterator[Pass]:
        """Commits the block, and then tells the backend and the controllers of its jobs."""
        with job_transaction(self._database) as changes:
            self._term.fence(changes.connection)
            current = Pass(changes, self._clock(), self._planner, self._backend, self._work_queue.enqueue)
            yield current
        jobs = list(changes.jobs.values())
        self._sync_all(jobs, launches)
        self._work_queue.requeue_at(_DECIDE_AGAIN, self._planner.again_at(current.now))
        self._on_commit(changes)
        for controller in self._controllers:
            controller.notice(jobs)

    def _schedule(self, current: Pass) -> None:
        for job, placements, placed_at in self._planner.plan(current.changes, current.now):
            if any(each.reserve(job, placements, current.now) for each in self._controllers):
                job.placed_at = placed_at
                current.changed(job)
            else:
                current.placed[job.id] = job, placements, placed_at
        self._start_reserved(current)

    def _start_reserved(self, current: Pass) -> None:
        for controller in self._controllers:
            controller.start_reserved(current)

    def _close_attempt(self, job: Job, now: float) -> None:
        if not any(each.close_attempt(job, now) for each in self._controllers):
            endings.close_attempt(job, now)

    def _release_attempts(self, changes: UnitOfWork, closed: list[Job], now: float) -> None:
        self._launches.release_secrets(changes.connection, closed)
        self._planner.close_attempts(changes, closed, now)

    def _sync_all(self, jobs: Iterable[Job], launches: Mapping[str, Launch]) -> None:
        for job in jobs:
            timers = [self._sync(job, launches.get(job.id)), self._launches.retry_at(job)]
            self._work_queue.requeue_at(job.id, min((at for at in timers if at is not None), default=None))
        self.runner.flush()
        if self._unrecovered is not None and not self._unrecovered:
            self._unrecovered = None
            self.runner.recovered()

    def _sync(self, job: Job, launch: Launch | None) -> float | None:
        """Tells the backend of the job. Returns when to look at the job again."""
        try:
            for controller in self._controllers:
                controller.before_sync(job)
            self.runner.sync(job, lambda: launch or self._launches.load(job))
            deadline = attempts.next_deadline(job, self._clock(), self.runner)
        except Exception as error:
            is_expected, extra = isinstance(error, Unavailable), {"job": job.id}
            _log.error("cannot act on job %s yet: %s", job.id, error, exc_info=not is_expected, extra=extra)
            if job.id not in self._unsynced:
                cause = str(error) if is_expected else setbacks.internal_error(error).text
                self._report_blocked(job, f"{cause}; trying again")
            (backoff := self._unsynced.setdefault(job.id, Backoff())).failed(self._clock())
            return backoff.due
        if self._unsynced.pop(job.id, None):
            self._report_blocked(job, "")
        if self._unrecovered:
            self._unrecovered.discard(job.id)
        return deadline

    def _report_blocked(self, job: Job, blocked_by: str) -> None:
        live = [task for task in job.tasks if task.is_live]
        self._work_queue.report([Noticed(job.key_of(task), self._clock(), blocked_by) for task in live])
