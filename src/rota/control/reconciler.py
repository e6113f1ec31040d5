"""The loop that moves jobs on. Each pass commits what it decided, and only then acts on it."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Protocol

from sqlalchemy import Connection

from rota.backends.protocol import Backend, Launch, Runner
from rota.control import groups
from rota.control.federation import stepping
from rota.control.inbox import Inbox, News
from rota.control.planner import Planner
from rota.errors import Conflict, RotaError, Unavailable
from rota.lifecycle import attempts, endings, reviews
from rota.lifecycle.federated import part
from rota.lifecycle.model import Job, Placement
from rota.spec.models import PORT_TOKEN
from rota.store import people, vault
from rota.store.groups import all_uncounted
from rota.store.jobs import Changes, changing, load_renderings
from rota.store.lease import Term
from rota.store.stores import Stores

_log = logging.getLogger(__name__)
_RETRY_SECONDS = 1.0
_DECIDE_AGAIN = "@again"


class Doors(Protocol):
    """Of the tunnel to other sites."""

    def open_doors(self, job: Job) -> None: ...

    def shut_doors(self, job: Job) -> None: ...


class Reconciler:
    _runner: Runner

    def __init__(
        self,
        stores: Stores,
        backend: Backend,
        planner: Planner,
        term: Term,
        doors: Callable[[], Doors],
        on_pass: Callable[[list[Job]], None],
    ) -> None:
        """`on_pass` is given the jobs that each pass looked at, as they were committed."""
        self.inbox = Inbox()
        self._stores = stores
        self._backend = backend
        self._term = term
        self._doors, self._on_pass = doors, on_pass
        self._planner = planner
        self._launches: dict[str, Launch] = {}
        self._in_step = False
        self._closing = threading.Event()

    def start(self, after: "Reconciler | None") -> None:
        self._thread = threading.Thread(target=self._run, args=[after], name="reconciler", daemon=True)
        self._thread.start()

    def start_over(self) -> None:
        """For when changes may have been missed."""
        self._in_step = False
        self.inbox.touch()

    def close(self) -> None:
        self._closing.set()
        self.inbox.touch()

    def join(self) -> None:
        self._thread.join()

    def _run(self, former: "Reconciler | None") -> None:
        if former:
            former.join()
        news: News = {}
        leads = False
        while not self._closing.is_set():
            try:
                if not leads:
                    self._runner, leads = self._backend.lead(self.inbox.report, self._term), True
                if not self._in_step:
                    self._in_step = True
                    self._recover()
                news = self.inbox.take()
                if not self._closing.is_set():
                    self._pass(news)
            except Exception as error:
                expected = isinstance(error, Unavailable)
                _log.error(
                    "a pass was rolled back, and will be tried again: %s", error, exc_info=not expected
                )
                self._in_step = False
                self.inbox.report([fact for facts in news.values() for fact in facts])
                self.inbox.touch(news)
                self._closing.wait(_RETRY_SECONDS)
            news = {}
        if leads:
            self._runner.close()

    def _recover(self) -> None:
        """Rebuilds what is in memory from the store, and hears from the tasks before anything is decided."""
        self._launches = {}
        with self._stores.database.read() as connection:
            jobs = self._planner.start(connection, time.time())
            self.inbox.touch(all_uncounted(connection))
        if self._act(jobs):
            self._runner.recovered()
        self.inbox.touch(job.id for job in jobs)

    def _pass(self, news: News) -> None:
        with changing(self._stores.database) as changes:
            self._term.fence(changes.connection)
            now = time.time()
            self._planner.hear(changes.connection, news, now)
            jobs = changes.load(news)
            live = [job for job in jobs if job.has_live_attempt]
            for job in jobs:
                attempts.observe(job, news[job.id], now)
                attempts.advance(job, now, self._last_output(job))
                self._planner.update(job, now)
            stepping.advance(changes, jobs, now)
            for job in groups.advance(changes, jobs, now):
                self._planner.update(job, now)
            closed = [job for job in live if not job.has_live_attempt]
            vault.unpin(changes.connection, [job.seq for job in closed if _has_secrets(job)])
            self._planner.close_attempts(changes, closed, now)
            self._follow_the_sites(changes, now)
            for job, placements in self._planner.plan(changes, now):
                if job.accord:
                    part.reserve(job, placements, now)
                else:
                    self._admit(changes, job, placements, now)
                self._planner.update(job, now)
            self._follow_the_sites(changes, now)
        jobs = list(changes.jobs.values())
        self._act(jobs)
        # One that could not be started has ended too late for its workflow to hear of it in this pass.
        if late := [job.id for job in jobs if job.is_for_a_workflow_to_count]:
            self.inbox.touch(late)
        self.inbox.set_alarm(_DECIDE_AGAIN, self._planner.again_at(now))
        self._on_pass(jobs)

    def _follow_the_sites(self, changes: Changes, now: float) -> None:
        for job in stepping.advance(changes, list(changes.jobs.values()), now):
            if part.may_begin(job):
                if {each.node for each in job.reservation} <= {node.name for node in self._backend.nodes()}:
                    self._admit(changes, job, job.reservation, now)
                else:
                    part.give_up_the_room(job, now)
                    self.inbox.touch([job.id])
            self._planner.update(job, now)

    def _admit(self, changes: Changes, job: Job, placements: list[Placement], now: float) -> None:
        attempts.begin(job, placements, now)
        connection = changes.connection
        try:
            reviews.check(job)
            self._require_account(connection, job)
            if job.accord:
                self._doors().open_doors(job)
            secrets = self._stores.vault.secrets(connection, job.keeper, job.spec.secret_names)
            if "variables" in job.inputs:
                secrets |= self._stores.vault.variables(connection, job.seq, job.owner)
            rendering, made = self._runner.render(job)
            made |= {PORT_TOKEN: self._stores.vault.port_token(job.id)} if job.spec.has_port_token else {}
            launch = Launch(rendering, self._inherited(connection, job), secrets | made)
        except RotaError as error:
            endings.abandon(job, str(error), now)
            return
        if launch.secrets:
            self._stores.vault.pin(connection, job.seq, launch.secrets)
        changes.add_rendering(job, rendering)
        self._launches[job.id] = launch

    def _require_account(self, connection: Connection, job: Job) -> None:
        # Only the server's owner, who has no account, hands down an environment.
        user = None if job.environment else people.user(connection, job.owner)
        if user and self._backend.unix_user(user.name, user.unix_user) not in (None, job.unix_user):
            raise Conflict(f"the tasks of {user.name} now run as another Unix user; submit it again")

    def _act(self, jobs: Iterable[Job]) -> bool:
        """Whether it went well for all of them."""
        all_well = True
        for job in jobs:
            try:
                if job.pact and (job.request == "cancel" or job.state == "cancelled"):
                    self._doors().shut_doors(job)
                self._runner.sync(job, partial(self._launch_of, job))
                alarm = attempts.next_deadline(job, self._last_output(job))
            except Exception:
                # One job's trouble must not hold up the others.
                _log.exception("cannot act on job %s; trying again", job.id, extra={"job": job.id})
                alarm, all_well = time.time() + _RETRY_SECONDS, False
            self._launches.pop(job.id, None)
            self.inbox.set_alarm(job.id, alarm)
        self._runner.flush()
        return all_well

    def _launch_of(self, job: Job) -> Launch:
        if job.id in self._launches:
            return self._launches[job.id]
        with self._stores.database.read() as connection:
            rendering = load_renderings(connection, job.seq, job.attempt)[job.attempt]
            return Launch(
                rendering, self._inherited(connection, job), self._stores.vault.pinned(connection, job.seq)
            )

    def _inherited(self, connection: Connection, job: Job) -> dict[str, str] | None:
        return self._stores.vault.environment(connection, job.environment) if job.environment else None

    def _last_output(self, job: Job) -> float:
        if not (job.spec.stall_timeout and job.has_live_attempt):
            return 0
        # A task that waits out a back-off and then starts afresh has not stalled.
        return max(
            self._runner.last_output(job), *(task.not_before or task.started_at or 0 for task in job.tasks)
        )


def _has_secrets(job: Job) -> bool:
    return bool(job.spec.secret_names or job.spec.ssh or job.secret_variables)
