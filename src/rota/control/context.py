"""Holds the parts of a server that requests need. `leader.runtime` owns the threads behind them."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from sqlalchemy import Connection

from rota.backends.registry import Backends
from rota.control.cluster_state import rules_of
from rota.control.cluster_state_cache import ClusterStateCache
from rota.control.events import ChangeBus
from rota.control.rate_limits import Rate
from rota.control.settings import Options
from rota.scheduler.resources import Node
from rota.scheduler.state import State
from rota.spec.queues import QueueSpec
from rota.store.db.lease import Leadership
from rota.store.stores import Stores

PEERS_CHANGED = "@peers"
"""This topic is announced among job ids when this site, a peer or a project has changed."""


class Retention(Protocol):
    """Deletes removed jobs and unused files in the background."""

    def wake(self) -> None: ...

    def finish_now(self, ids: Sequence[str], digests: Sequence[str]) -> Future[None]: ...


class LastValues(Protocol):
    """Reads the last values of jobs' metrics in the background."""

    def catch_up(self) -> None: ...


class Federation(Protocol):
    """Keeps the connections to other sites."""

    listen_error: str | None

    def flush_traffic(self) -> None: ...

    def request(
        self, peer: str, body: object
    ) -> AbstractContextManager[tuple[dict[str, Any], Iterator[bytes]]]: ...


@dataclass(eq=False, repr=False)
class Context:
    stores: Stores
    backends: Backends
    leadership: Leadership
    retention: Retention
    last_values: LastValues
    options: Options
    federation: Federation | None = None
    """The runtime sets this once the site has a name."""

    def __post_init__(self) -> None:
        self.backend = self.backends.default
        """New jobs are checked against this backend. Use `backends` for a job's tasks and files."""
        self.changes = ChangeBus()
        self.cluster = ClusterStateCache(self.backend, self.options.scheduler)
        access = self.options.access
        self.sign_ins = Rate(access.sign_ins_per_minute, "failed sign-ins")
        self.sign_ins_by_address = Rate(10 * access.sign_ins_per_minute, "sign-ins from one address")
        self.submissions = Rate(access.submissions_per_minute, "submissions")
        self.refusals = Rate(60, "recorded refusals")
        self.subscribers: list[Callable[[Sequence[str]], None]] = []
        self._idle: tuple[Mapping[str, QueueSpec], Sequence[Node], State] | None = None
        self._idle_lock = threading.Lock()

    def changed(self, job_ids: Sequence[str]) -> None:
        """Wakes whatever waits for these jobs. Call it after the commit."""
        self.changes.publish(job_ids)
        for subscriber in self.subscribers:
            subscriber(job_ids)

    @contextmanager
    def announcing(self, topic: str) -> Iterator[Connection]:
        """Opens a write transaction, and tells the leader of `topic` when it commits."""
        with self.stores.database.write() as connection:
            yield connection
            self.stores.database.announce(connection, [topic])
        self.changed([topic])

    @contextmanager
    def idle_site(self, queues: Mapping[str, QueueSpec]) -> Iterator[State]:
        """Yields the scheduler's state for healthy nodes with no job on them."""
        with self._idle_lock:
            nodes = self.backend.nodes()
            if self._idle is None or self._idle[0] != queues:
                self._idle = queues, (), State(rules_of(queues, self.options.scheduler))
            if self._idle[1] is not nodes:
                self._idle = queues, nodes, self._idle[2]
                self._idle[2].set_nodes([node.healthy() for node in nodes])
            yield self._idle[2]
