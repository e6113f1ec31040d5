"""Who holds what, for listings. Each look starts from the last, since few jobs change in between."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from rota.backends.protocol import Backend
from rota.control import picture
from rota.lifecycle.model import Job
from rota.scheduler.ledger import Ledger, stretches_of_use
from rota.scheduler.shares import Usage
from rota.scheduler.state import State
from rota.spec.queues import SchedulerSettings
from rota.store import queries, queues
from rota.store.database import Database
from rota.store.jobs import peek_at_jobs
from rota.store.recent_use import recent_use


class Occupancy:
    """It follows the store, so every replica says the same."""

    def __init__(self, database: Database, backend: Backend, settings: SchedulerSettings) -> None:
        self._database, self._backend, self._settings = database, backend, settings
        self._last: tuple[object, Ledger, dict[str, Job]] | None = None
        self._lock = threading.Lock()

    @contextmanager
    def look(self, connection: Connection, now: float) -> Iterator[tuple[State, dict[str, Job]]]:
        """With the active jobs. They and the state are only to be read, and it knows nothing of past use."""
        ids = queries.open_ids(connection, queries.ACTIVE_STATES)
        found = peek_at_jobs(self._database, connection, ids)
        jobs = {job.id: job for job in found if job.state in queries.ACTIVE_STATES}
        closures = picture.closures(queues.load_marks(connection), now)
        basis = queues.load(connection), picture.closed(self._backend.nodes(), closures)
        with self._lock:
            last, self._last = self._last, None
            if last and last[0] == basis:
                _, ledger, seen = last
            else:
                rules, seen = picture.rules_of(basis[0], self._settings), {}
                ledger = Ledger(self._backend.needs, rules, basis[1])
            for id, job in seen.items():
                if id not in jobs or jobs[id].placed_at != job.placed_at:
                    ledger.scheduler.forget(id, now)
            for id, job in jobs.items():
                if seen.get(id) is not job:
                    ledger.update(job, now)
            self._last = basis, ledger, jobs
            yield ledger.state, jobs

    def recent_usage(self, connection: Connection, state: State, now: float) -> dict[str, float]:
        """By queue, as fair share counts it."""
        usages: defaultdict[str, Usage] = defaultdict(lambda: Usage(self._settings.half_life))
        past = recent_use(connection, self._settings.half_life, now)
        for queue, _, size, start, end in stretches_of_use(state, past, now):
            usages[queue].recall(size, start, end, now)
        return {queue: usage.average(now) for queue, usage in usages.items()}
