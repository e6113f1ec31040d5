"""The loop that moves jobs on. Each pass commits what it decided, and only then acts on it."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial

from sqlalchemy import Connection

from rota.backends.protocol import Backend, Launch, Rendering
from rota.control.inbox import Inbox, News
from rota.errors import RotaError
from rota.lifecycle import attempts, endings
from rota.lifecycle.model import Job, Placement
from rota.scheduler.ledger import Ledger
from rota.scheduler.resources import Room
from rota.store import logs, queries
from rota.store.jobs import Changes, changing, load_jobs, load_renderings
from rota.store.stores import Stores

_log = logging.getLogger(__name__)

_RETRY_SECONDS = 1.0


class Reconciler:
    def __init__(
        self, stores: Stores, backend: Backend, inbox: Inbox, on_pass: Callable[[list[Job]], None]
    ) -> None:
        """`on_pass` is given the jobs that each pass looked at, as they were committed."""
        self._stores = stores
        self._backend = backend
        self._inbox = inbox
        self._on_pass = on_pass
        self._ledger = Ledger()
        self._explained: dict[str, str] = {}
        self._launches: dict[str, Launch] = {}
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="reconciler", daemon=True)
        self.rooms: list[Room] = []
        """What was free after the last pass."""

    def start(self) -> None:
        self._backend.open(self._inbox.report)
        self._recover()
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._inbox.touch()
        self._thread.join()
        self._backend.close()

    def _run(self) -> None:
        in_step = True
        while not self._closing.is_set():
            news = self._inbox.take()
            try:
                if not in_step:
                    self._recover()
                self._pass(news)
                in_step = True
            except Exception:
                _log.exception("a pass failed and was rolled back; trying again")
                in_step = False
                self._inbox.report([fact for facts in news.values() for fact in facts])
                self._closing.wait(_RETRY_SECONDS)

    def _recover(self) -> None:
        """Rebuilds what is in memory from the store, and hears from the tasks before anything is decided."""
        self._ledger, self._explained, self._launches = Ledger(), {}, {}
        self._ledger.set_nodes(self._backend.nodes())
        with self._stores.database.read() as connection:
            jobs = load_jobs(connection, queries.open_ids(connection))
        for job in jobs:
            self._ledger.update(job)
        self.rooms = self._ledger.rooms()
        self._act(jobs)
        self._inbox.touch(job.id for job in jobs)

    def _pass(self, news: News) -> None:
        with changing(self._stores.database) as changes:
            now = time.time()
            for job in changes.load(news):
                attempts.observe(job, news[job.id], now)
                attempts.advance(job, now, self._last_output(job))
                self._ledger.update(job)
            self._schedule(changes, now)
        jobs = list(changes.jobs.values())
        self.rooms = self._ledger.rooms()
        self._act(jobs)
        self._on_pass(jobs)

    def _schedule(self, changes: Changes, now: float) -> None:
        self._ledger.set_nodes(self._backend.nodes())
        if (decision := self._ledger.decide()) is None:
            return
        stale = dict.fromkeys(self._explained.keys() - decision.reasons.keys(), attempts.IN_LINE)
        fresh = {id: reason for id, reason in decision.reasons.items() if self._explained.get(id) != reason}
        self._explained, reasons = decision.reasons, stale | fresh
        for job in changes.load(dict.fromkeys([*decision.starts, *reasons])):
            # A user may have cancelled or paused it since the ledger last heard.
            if job.state == "queued" and job.not_before is None:
                if job.id in decision.starts:
                    self._admit(changes, job, decision.starts[job.id], now)
                else:
                    job.reason = reasons[job.id]
            self._ledger.update(job)
            if job.id in decision.starts and not job.has_live_attempt:
                self._inbox.touch()

    def _admit(self, changes: Changes, job: Job, placements: list[Placement], now: float) -> None:
        attempts.begin(job, placements, now)
        try:
            launch = self._launch(changes.connection, job, self._backend.render(job))
        except RotaError as error:
            endings.abandon(job, str(error), now)
        else:
            changes.add_rendering(job, launch.rendering)
            self._launches[job.id] = launch

    def _act(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            alarm = attempts.next_deadline(job, self._last_output(job))
            try:
                self._backend.sync(job, partial(self._launch_of, job))
            except Exception:
                # One job's trouble must not hold up the others.
                _log.exception("cannot act on job %s; trying again", job.id)
                alarm = time.time() + _RETRY_SECONDS
            self._launches.pop(job.id, None)
            self._inbox.set_alarm(job.id, alarm)

    def _launch_of(self, job: Job) -> Launch:
        if job.id in self._launches:
            return self._launches[job.id]
        with self._stores.database.read() as connection:
            rendering = load_renderings(connection, job.seq, job.attempt)[job.attempt]
            try:
                return self._launch(connection, job, rendering)
            except RotaError:
                # Its secret was deleted while it ran. Its tasks must still be followed and stopped.
                return Launch(rendering, None, {})

    def _launch(self, connection: Connection, job: Job, rendering: Rendering) -> Launch:
        vault = self._stores.vault
        inherited = vault.environment(connection, job.environment) if job.environment else None
        return Launch(rendering, inherited, vault.secrets(connection, job.owner, job.spec.secrets))

    def _last_output(self, job: Job) -> float:
        if not (job.spec.stall_timeout and job.has_live_attempt):
            return 0
        # A task that waits out a back-off and then starts afresh has not stalled.
        restarts = [task.not_before or task.started_at or 0 for task in job.tasks]
        written = (
            logs.last_written(self._stores.layout.log(job.id, job.attempt, task.name)) for task in job.tasks
        )
        return max(*restarts, *written)
