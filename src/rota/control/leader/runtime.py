"""Starts and stops a server's threads. Only `server` imports this module."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from rota.backends.capabilities import RemoteApi
from rota.backends.registry import Backends
from rota.control.context import PEERS_CHANGED, Context
from rota.control.leader.controllers.cascades import CascadeController
from rota.control.leader.controllers.federated import FederatedController
from rota.control.leader.controllers.services import ServiceController
from rota.control.leader.controllers.sweeps import SweepController
from rota.control.leader.controllers.workflows import WorkflowController
from rota.control.leader.passes import Passes
from rota.control.leader.reconciler import Reconciler
from rota.control.leader.scheduling import Planner
from rota.control.leader.work_queue import WorkQueue
from rota.control.leader.worker import Worker
from rota.control.leader.workers.last_values import LastValueReader
from rota.control.leader.workers.notifier import notifiers
from rota.control.leader.workers.outputs import OutputSaver
from rota.control.leader.workers.retention import RetentionWorker
from rota.control.leader.workers.sampler import Sampler
from rota.control.settings import Options
from rota.errors import Unavailable
from rota.store import site
from rota.store.db.lease import Leadership, LeaseTerm
from rota.store.jobs.unit_of_work import UnitOfWork
from rota.store.site import IDENTITY
from rota.store.stores import Stores

if TYPE_CHECKING:
    from rota.control.federation.runtime.service import FederationService


class Runtime:
    """Every replica serves requests. The leader also runs a reconciler, a new one for each lease term."""

    def __init__(self, stores: Stores, backends: Backends, leadership: Leadership, options: Options) -> None:
        self._retention = RetentionWorker(stores, backends, options.retention, options.remove_after)
        self._last_values = LastValueReader(stores)
        self.context = Context(stores, backends, leadership, self._retention, self._last_values, options)
        self.context.subscribers.append(self._on_change)
        self._saver = OutputSaver(stores, backends, self.context.changed)
        self._reconciler: Reconciler | None = None
        self._former: Reconciler | None = None
        self._workers: list[Worker] = []
        self._threads: list[Worker] = []
        self._federation: FederationService | None = None
        self._federation_lock = threading.Lock()

    def start(self) -> None:
        self.context.stores.database.listen(self._on_announcement)
        self._saver.start()
        self._retention.start()
        self._last_values.start()
        self._refresh_federation()
        self.context.leadership.start(self._on_new_term)

    def close(self) -> None:
        self._stop_workers()
        if self._reconciler:
            self._reconciler.close()
            self._reconciler.join()
        if self._federation:
            self._federation.close()
        self.context.leadership.close()
        if isinstance(self.context.backend, RemoteApi):
            self.context.backend.close()

    def _on_change(self, job_ids: Sequence[str]) -> None:
        if PEERS_CHANGED in job_ids:
            self._refresh_federation()
        if self._reconciler:
            self._reconciler.work_queue.enqueue(job_ids)

    def _on_announcement(self, job_ids: list[str] | None) -> None:
        """Handles what another replica announced. None means that announcements may have been missed."""
        if job_ids is not None:
            self.context.changed(job_ids)
            return
        self.context.changes.publish_all()
        self._refresh_federation()
        if self._reconciler:
            self._reconciler.start_over()

    def _on_new_term(self) -> None:
        """Replaces the leader's threads. The lease calls this again after an error."""
        self._former, self._reconciler = self._reconciler or self._former, None
        if self._former:
            self._former.close()
        self._stop_workers()
        if self._federation:
            self._refresh_federation()
        if (term := self.context.leadership.term).is_current():
            self._lead(term)

    def _lead(self, term: LeaseTerm) -> None:
        stores, backend, changed = self.context.stores, self.context.backend, self.context.changed
        options, work_queue = self.context.options, WorkQueue()
        controllers = [
            CascadeController(stores.database, changed),
            FederatedController(lambda: self._federation),
            WorkflowController(work_queue.enqueue),
            SweepController(stores, term, changed),
            ServiceController(stores, self.context.backends, term, changed),
        ]
        self._workers = [
            Sampler(stores, backend, term, options.monitoring, changed),
            *notifiers(stores, term, options.destinations, changed),
        ]
        if options.oidc:
            # This module needs an optional library.
            from rota.control.leader.workers.group_sync import GroupChecker

            self._workers.append(GroupChecker(stores, term, options.oidc, options.access.sign_in_lasts))
        self._threads = [*(each for each in controllers if isinstance(each, Worker)), *self._workers]
        planner = Planner(backend, options.scheduler)
        lead = partial(
            Passes, stores, backend, planner, term, work_queue, controllers, self._after_commit, time.time
        )
        self._reconciler = Reconciler(work_queue, lead)
        self._reconciler.start(after=self._former)
        for worker in self._threads:
            worker.start()

    def _refresh_federation(self) -> None:
        """Loads federation only for a site that has a name. The service retries what fails here."""
        with suppress(Unavailable):
            with self._federation_lock:
                if self._federation is None:
                    with self.context.stores.database.read() as connection:
                        if site.find(connection, IDENTITY) is None:
                            return
                    from rota.control.federation.runtime.service import FederationService

                    self._federation = self.context.federation = FederationService(self.context)
            self._federation.refresh()

    def _stop_workers(self) -> None:
        workers, self._workers, self._threads = self._threads, [], []
        for worker in workers:
            worker.close()

    def _after_commit(self, changes: UnitOfWork) -> None:
        self.context.changes.publish(changes.changed)
        jobs = list(changes.jobs.values())
        for worker in self._workers:
            worker.notice(jobs)
        for job in jobs:
            self._saver.notice(job)
            if job.removed_at is not None:
                self._retention.wake()
