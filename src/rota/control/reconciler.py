"""The loop that moves jobs on. Each pass commits what it decided, and only then acts on it.

A pass takes many jobs at once. After an unexpected error they are taken one at a time, and the job that
meets it again is set apart and tried alone, so that it holds up no other.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial

from rota import threads
from rota.backends.protocol import Backend, Runner
from rota.control import groups
from rota.control.federation import stepping
from rota.control.inbox import Inbox, News
from rota.control.launching import Doors, Launches, Retry
from rota.control.planner import Planner
from rota.errors import Unavailable
from rota.lifecycle import attempts, setbacks
from rota.lifecycle.facts import Fact, Noticed
from rota.lifecycle.federated import part
from rota.lifecycle.model import Job
from rota.store.groups import all_uncounted
from rota.store.jobs import Changes, changing
from rota.store.lease import Term
from rota.store.stores import Stores

_log = logging.getLogger(__name__)
_DECIDE_AGAIN = "@again"
_TRIES = 5
_MEMORY = 60.0


class Reconciler:
    _launches: Launches

    def __init__(
        self,
        stores: Stores,
        backend: Backend,
        planner: Planner,
        term: Term,
        doors: Callable[[], Doors],
        on_pass: Callable[[list[Job]], None],
        clock: Callable[[], float] = time.time,
    ) -> None:
        """`on_pass` is given the jobs that each pass looked at, as they were committed."""
        self.inbox = Inbox(clock)
        self._stores, self._backend, self._planner, self._term = stores, backend, planner, term
        self._doors, self._on_pass, self._clock = doors, on_pass, clock
        self._led: Runner | None = None
        self._thread: threading.Thread | None = None
        self._in_step = False
        self._closing = threading.Event()
        self._apart: News = {}
        """The jobs whose pass fails, with the facts that they have yet to take."""
        self._retries: dict[str, Retry] = {}
        self._starting: str | None = None
        self._unsynced: dict[str, Retry] = {}
        self._unrecovered: set[str] | None = None
        """The jobs that the backend has yet to take on since the last recovery; None once it has them all."""

    def start(self, after: "Reconciler | None") -> None:
        self._former = after
        self._thread = threads.keep_running("reconciler", self._run)

    def start_over(self) -> None:
        """For when changes may have been missed."""
        self._in_step = False
        self.inbox.touch()

    def close(self) -> None:
        self._closing.set()
        self.inbox.touch()

    def join(self) -> None:
        if self._thread:
            self._thread.join()

    def turn(self, *, wait: bool = True) -> None:
        """Deals with what is in the inbox. If it raises, that is in the inbox again."""
        news: News = {}
        try:
            with threads.busy():
                self._catch_up()
            news = self.inbox.take(wait=wait)
            if not self._closing.is_set():
                with threads.busy():
                    self._deal_with(news)
        except BaseException:
            self._in_step = False
            self.inbox.report([fact for facts in news.values() for fact in facts])
            self.inbox.touch(news)
            raise

    @property
    def _runner(self) -> Runner:
        assert self._led is not None
        return self._led

    def _run(self) -> None:
        if self._former:
            self._former.join()
            self._former = None
        while not self._closing.is_set():
            self.turn()
        runner, self._led = self._led, None
        if runner:
            runner.close()

    def _catch_up(self) -> None:
        """Rebuilds what is in memory from the store, and hears from the tasks before anything is decided."""
        if self._led is None:
            self._led = self._backend.lead(self.inbox.report, self._term)
            self._launches = Launches(self._stores, self._backend, self._led, self._doors)
        if self._in_step:
            return
        self._in_step = True
        self._launches.roll_back()
        with self._stores.database.read() as connection:
            jobs = self._planner.start(connection, self._clock())
            self.inbox.touch(all_uncounted(connection))
        self._unrecovered = {job.id for job in jobs}
        self._act(jobs)
        self.inbox.touch(job.id for job in jobs)

    def _deal_with(self, news: News) -> None:
        for id in news.keys() & self._apart.keys():
            self._apart[id] += news.pop(id)
            if (due := self._retries[id].due) <= self._clock():
                self._pass_alone(id, self._apart[id])
            else:
                self.inbox.set_alarm(id, due)
        if error := self._error_of(news):
            _log.error("a pass was rolled back, and its jobs are taken one at a time", exc_info=error)
            self._single_out(news)

    def _single_out(self, news: News) -> None:
        # An error that a pass meets with no job in it is no job's.
        self._catch_up()
        self._pass({}, most_starts=0)
        for id, facts in news.items():
            self._pass_alone(id, facts)
        while not self._closing.is_set():
            self._starting = None
            error = self._error_of({}, most_starts=1)
            if error and self._starting:
                self._set_apart(self._starting, [], error)
            elif error:
                raise error
            elif not self._starting:
                return

    def _pass_alone(self, id: str, facts: list[Fact]) -> None:
        if error := self._error_of({id: facts}, most_starts=0):
            self._set_apart(id, facts, error)
        else:
            self._apart.pop(id, None)

    def _error_of(self, news: News, most_starts: int | None = None) -> Exception | None:
        """Makes a pass, and returns the unexpected error that it met."""
        self._catch_up()
        try:
            self._pass(news, most_starts)
        except Unavailable:
            raise
        except Exception as error:
            self._in_step = False
            return error
        return None

    def _set_apart(self, id: str, facts: list[Fact], error: Exception) -> None:
        _log.error("cannot move job %s on; trying it alone", id, exc_info=error, extra={"job": id})
        now = self._clock()
        # A job may pass alone and then fail as it starts, so its tries are remembered for a while.
        self._retries = {
            key: each for key, each in self._retries.items() if key in self._apart or each.due + _MEMORY > now
        }
        self._apart.setdefault(id, facts)
        (retry := self._retries.setdefault(id, Retry())).failed(now)
        self.inbox.set_alarm(id, retry.due)
        with changing(self._stores.database) as changes:
            self._term.fence(changes.connection)
            cause = setbacks.internal_error(error)
            for job in changes.load([id]):
                if retry.tries >= _TRIES and setbacks.give_up(job, facts, cause, now):
                    self._close_attempts(changes, [job], now)
                    retry.due = now
                    self.inbox.touch([id])
                else:
                    setbacks.put_off(job, cause, retry.due, now, is_first=retry.tries == 1)

    def _pass(self, news: News, most_starts: int | None = None) -> None:
        with changing(self._stores.database) as changes:
            self._term.fence(changes.connection)
            now = self._clock()
            self._planner.hear(changes.connection, news, now)
            jobs = changes.load(news)
            live = [job for job in jobs if job.has_live_attempt]
            for job in jobs:
                attempts.observe(job, news[job.id], now)
                attempts.advance(job, now, self._runner)
                self._planner.update(job, now)
            stepping.advance(changes, jobs, now)
            for job in groups.advance(changes, jobs, now):
                self._planner.update(job, now)
            self._close_attempts(changes, [job for job in live if not job.has_live_attempt], now)
            self._follow_the_sites(changes, now)
            if most_starts != 0:
                self._start_what_fits(changes, most_starts, now)
                self._follow_the_sites(changes, now)
        jobs = list(changes.jobs.values())
        self._act(jobs)
        # One that could not be started has ended too late for its workflow to hear of it in this pass.
        if late := [job.id for job in jobs if job.is_for_a_workflow_to_count]:
            self.inbox.touch(late)
        self.inbox.set_alarm(_DECIDE_AGAIN, self._planner.again_at(now))
        self._on_pass(jobs)

    def _close_attempts(self, changes: Changes, closed: list[Job], now: float) -> None:
        self._launches.release_secrets(changes.connection, closed)
        self._planner.close_attempts(changes, closed, now)

    def _start_what_fits(self, changes: Changes, most: int | None, now: float) -> None:
        for count, (job, placements) in enumerate(self._planner.plan(changes, now)):
            if most is None or count < most:
                self._starting = job.id
                if job.accord:
                    part.reserve(job, placements, now)
                else:
                    self._launches.begin(changes, job, placements, now)
            self._planner.update(job, now)

    def _follow_the_sites(self, changes: Changes, now: float) -> None:
        for job in stepping.advance(changes, list(changes.jobs.values()), now):
            if part.may_begin(job):
                if {each.node for each in job.reservation} <= {node.name for node in self._backend.nodes()}:
                    self._launches.begin(changes, job, job.reservation, now)
                else:
                    part.give_up_the_room(job, now)
                    self.inbox.touch([job.id])
            self._planner.update(job, now)

    def _act(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            alarms = [self._sync(job), self._launches.done_with(job)]
            self.inbox.set_alarm(job.id, min((at for at in alarms if at is not None), default=None))
        self._runner.flush()
        if self._unrecovered is not None and not self._unrecovered:
            self._unrecovered = None
            self._runner.recovered()

    def _sync(self, job: Job) -> float | None:
        """Tells the backend of the job. Returns when to look at it again."""
        try:
            if job.pact and (job.request == "cancel" or job.state == "cancelled"):
                self._doors().shut_doors(job)
            self._runner.sync(job, partial(self._launches.of, job))
            alarm = attempts.next_deadline(job, self._clock(), self._runner)
        except Exception as error:
            is_expected = isinstance(error, Unavailable)
            _log.error(
                "cannot act on job %s yet: %s", job.id, error, exc_info=not is_expected, extra={"job": job.id}
            )
            if job.id not in self._unsynced:
                cause = str(error) if is_expected else setbacks.internal_error(error).text
                self._report_obstacle(job, f"{cause}; trying again")
            (retry := self._unsynced.setdefault(job.id, Retry())).failed(self._clock())
            return retry.due
        if self._unsynced.pop(job.id, None):
            self._report_obstacle(job, "")
        if self._unrecovered:
            self._unrecovered.discard(job.id)
        return alarm

    def _report_obstacle(self, job: Job, obstacle: str) -> None:
        live = [task for task in job.tasks if task.is_live]
        self.inbox.report([Noticed(job.key_of(task), self._clock(), obstacle) for task in live])
