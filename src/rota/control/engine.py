"""The running parts of a server, as the actions of users need them."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from rota.backends.protocol import Backend
from rota.control import picture
from rota.control.access import Caller
from rota.control.bell import Bell
from rota.control.federation.variables import IDENTITY
from rota.control.janitor import Janitor
from rota.control.notifier import notifiers
from rota.control.occupancy import Occupancy
from rota.control.outputs import OutputSaver
from rota.control.planner import Planner
from rota.control.rates import Rate
from rota.control.reconciler import Reconciler
from rota.control.sampler import Sampler
from rota.control.settings import Options
from rota.control.steward import Steward
from rota.control.sweeper import Sweeper
from rota.control.worker import Worker
from rota.errors import RateLimited, Unavailable
from rota.lifecycle.model import Job
from rota.scheduler.resources import Node
from rota.scheduler.state import State
from rota.spec.queues import QueueSpec
from rota.store import site
from rota.store.lease import Leadership
from rota.store.stores import Stores

if TYPE_CHECKING:
    from rota.control.federation.exchange import Exchange

PEERS_CHANGED = "@peers"
"""Announced among the ids of jobs: this site, a peer or a project has changed."""


class Engine:
    """Every replica serves. The one that leads also runs a reconciler, a new one for each term."""

    def __init__(self, stores: Stores, backend: Backend, leadership: Leadership, options: Options) -> None:
        self.stores = stores
        self.backend = backend
        self.leadership = leadership
        self.bell = Bell()
        self.options = options
        self.occupancy = Occupancy(stores.database, backend, options.scheduler)
        self.sign_ins = Rate(options.access.sign_ins_per_minute, "failed sign-ins")
        self.sign_ins_by_address = Rate(10 * options.access.sign_ins_per_minute, "sign-ins from one address")
        self.submissions = Rate(options.access.submissions_per_minute, "submissions")
        self._refusals = Rate(60, "recorded refusals")
        self._idle: tuple[Mapping[str, QueueSpec], Sequence[Node], State] | None = None
        self._idle_lock = threading.Lock()
        self.janitor = Janitor(stores, backend, options.retention, options.remove_after)
        self._saver = OutputSaver(stores, backend, self.changed)
        self._reconciler: Reconciler | None = None
        self._former: Reconciler | None = None
        self._workers: list[Worker] = []
        self.exchange: Exchange | None = None
        self._exchange_lock = threading.Lock()

    def start(self) -> None:
        self.stores.database.listen(self._heard)
        self._saver.start()
        self.janitor.start()
        self._reach_peers()
        self.leadership.start(self._follow_the_lease)

    def close(self) -> None:
        self._dismiss_workers()
        if self._reconciler:
            self._reconciler.close()
            self._reconciler.join()
        if self.exchange:
            self.exchange.close()
        self.leadership.close()
        self.backend.close()

    def changed(self, job_ids: Sequence[str]) -> None:
        """Call after committing a change to these jobs."""
        self.bell.ring(job_ids)
        if PEERS_CHANGED in job_ids:
            self._reach_peers()
        if self._reconciler:
            self._reconciler.inbox.touch(job_ids)

    @contextmanager
    def announcing(self, news: str) -> Iterator[Connection]:
        """A write that the leader must hear of."""
        with self.stores.database.write() as connection:
            yield connection
            self.stores.database.announce(connection, [news])
        self.changed([news])

    def record_refusal(self, caller: Caller, action: str, target: str, why: str) -> None:
        # Or anyone with a token could fill the log.
        with suppress(RateLimited):
            self._refusals.spend(caller.name)
            with self.stores.database.write() as connection:
                caller.did(connection, action, target, why, allowed=False)

    @contextmanager
    def idle_site(self, queues: Mapping[str, QueueSpec]) -> Iterator[State]:
        """The nodes at their best, with no job on them."""
        with self._idle_lock:
            nodes = self.backend.nodes()
            if self._idle is None or self._idle[0] != queues:
                self._idle = queues, (), State(picture.rules_of(queues, self.options.scheduler))
            if self._idle[1] is not nodes:
                self._idle = queues, nodes, self._idle[2]
                self._idle[2].set_nodes([node.at_its_best() for node in nodes])
            yield self._idle[2]

    def _heard(self, job_ids: list[str] | None) -> None:
        if job_ids is not None:
            self.changed(job_ids)
            return
        self.bell.ring_all()
        self._reach_peers()
        if self._reconciler:
            self._reconciler.start_over()

    def _follow_the_lease(self) -> None:
        """After an error it is called again."""
        self._former, self._reconciler = self._reconciler or self._former, None
        if self._former:
            self._former.close()
        self._dismiss_workers()
        if self.exchange:
            self._reach_peers()
        if (term := self.leadership.term).is_current():
            self._workers = [
                Sweeper(self.stores, term, self.changed),
                Steward(self.stores, self.backend, term, self.changed),
                Sampler(self.stores, self.backend, term, self.options.monitoring, self.changed),
                *notifiers(self.stores, term, self.options.destinations, self.changed),
            ]
            if self.options.oidc:
                # It needs an optional library.
                from rota.control.group_checks import GroupChecker

                lasts = self.options.access.sign_in_lasts
                self._workers.append(GroupChecker(self.stores, term, self.options.oidc, lasts))
            planner = Planner(self.backend, self.options.scheduler)
            self._reconciler = Reconciler(
                self.stores, self.backend, planner, term, self._doors, self._after_pass
            )
            self._reconciler.start(after=self._former)
            for worker in self._workers:
                worker.start()

    def _reach_peers(self) -> None:
        """A site with no name pays nothing for it. What fails here, the exchange tries again."""
        with suppress(Unavailable):
            with self._exchange_lock:
                if self.exchange is None:
                    with self.stores.database.read() as connection:
                        if site.find(connection, IDENTITY) is None:
                            return
                    from rota.control.federation.exchange import Exchange

                    self.exchange = Exchange(self)
            self.exchange.refresh()

    def _doors(self) -> "Exchange":
        if self.exchange is None:
            raise Unavailable("the links to other sites are not up yet")
        return self.exchange

    def _dismiss_workers(self) -> None:
        workers, self._workers = self._workers, []
        for worker in workers:
            worker.close()

    def _after_pass(self, jobs: list[Job]) -> None:
        self.bell.ring(job.id for job in jobs)
        if self.exchange and (federated := [job for job in jobs if job.pact]):
            self.exchange.notice(federated)
        for worker in self._workers:
            worker.notice(jobs)
        for job in jobs:
            self._saver.notice(job)
            if job.removed_at is not None:
                self.janitor.wake()
