"""Keeps the allocations for listings. Each read updates the last, since few jobs change in between."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from rota.backends.protocol import PlacedBackend
from rota.control import cluster_state
from rota.lifecycle.model import Job
from rota.scheduler.job_adapter import JobAdapter, periods_of_use
from rota.scheduler.queueing.fair_share import Usage
from rota.scheduler.state import State
from rota.spec.queues import SchedulerSettings
from rota.store import queues
from rota.store.jobs import queries
from rota.store.jobs.recent_use import recent_use
from rota.store.jobs.unit_of_work import load_jobs


class ClusterStateCache:
    """The cache follows the store, so every replica gives the same answers."""

    def __init__(self, backend: PlacedBackend, settings: SchedulerSettings) -> None:
        self._backend, self._settings = backend, settings
        self._last: tuple[object, JobAdapter, dict[str, Job]] | None = None
        self._lock = threading.Lock()

    @contextmanager
    def read(self, connection: Connection, now: float) -> Iterator[tuple[State, dict[str, Job]]]:
        """Yields the state, without past usage, and the active jobs. The caller must not change them."""
        versions, known = queries.active_versions(connection), self._last[2] if self._last else {}
        jobs = {id: job for id, job in known.items() if versions.get(id) == job.version}
        jobs |= {job.id: job for job in load_jobs(connection, versions.keys() - jobs.keys())}
        closures = cluster_state.closures(queues.load_node_statuses(connection), now)
        basis = queues.load(connection), cluster_state.closed(self._backend.nodes(), closures)
        with self._lock:
            last, self._last = self._last, None
            if last and last[0] == basis:
                _, adapter, seen = last
            else:
                rules, seen = cluster_state.rules_of(basis[0], self._settings), {}
                adapter = JobAdapter(self._backend.needs, rules, basis[1])
            for id, job in seen.items():
                if id not in jobs or jobs[id].placed_at != job.placed_at:
                    adapter.scheduler.forget(id, now)
            for id, job in jobs.items():
                if seen.get(id) is not job:
                    adapter.update(job, now)
            self._last = basis, adapter, jobs
            yield adapter.state, jobs

    def recent_usage(self, connection: Connection, state: State, now: float) -> dict[str, float]:
        """Returns each queue's usage, as fair share counts it."""
        usages: defaultdict[str, Usage] = defaultdict(lambda: Usage(self._settings.half_life))
        past = recent_use(connection, self._settings.half_life, now)
        for queue, _, size, start, end in periods_of_use(state, past, now):
            usages[queue].recall(size, start, end, now)
        return {queue: usage.average(now) for queue, usage in usages.items()}
