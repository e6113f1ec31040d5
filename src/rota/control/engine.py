"""The running parts of a server, as the actions of users need them."""

from collections.abc import Sequence

from rota.backends.protocol import Backend
from rota.control.bell import Bell
from rota.control.janitor import Janitor
from rota.control.outputs import OutputSaver
from rota.control.reconciler import Reconciler
from rota.lifecycle.model import Job
from rota.scheduler.ledger import Ledger
from rota.scheduler.resources import Room
from rota.store import queries
from rota.store.jobs import load_jobs
from rota.store.lease import Leadership
from rota.store.stores import Stores


class Engine:
    """Every replica serves. The one that leads also runs a reconciler, a new one for each term."""

    def __init__(self, stores: Stores, backend: Backend, leadership: Leadership, retention: float) -> None:
        self.stores = stores
        self.backend = backend
        self.leadership = leadership
        self.bell = Bell()
        self._janitor = Janitor(stores, backend, retention)
        self._saver = OutputSaver(stores, backend, self.changed)
        self._reconciler: Reconciler | None = None

    def start(self) -> None:
        self.stores.database.listen(self._heard)
        self._saver.start()
        self._janitor.start()
        self.leadership.start(self._follow_the_lease)

    def close(self) -> None:
        if self._reconciler:
            self._reconciler.close()
            self._reconciler.join()
        self.leadership.close()
        self.backend.close()

    def changed(self, job_ids: Sequence[str]) -> None:
        """Call after committing a change to these jobs."""
        self.bell.ring(job_ids)
        if self._reconciler:
            self._reconciler.inbox.touch(job_ids)

    def rooms(self) -> list[Room]:
        """What is free. It is read from the store, so every replica says the same."""
        ledger = Ledger(self.backend.needs)
        ledger.set_nodes(self.backend.nodes())
        with self.stores.database.read() as connection:
            for job in load_jobs(connection, queries.open_ids(connection, queries.ACTIVE_STATES)):
                ledger.update(job)
        return ledger.rooms()

    def _heard(self, job_ids: list[str] | None) -> None:
        if job_ids is not None:
            self.changed(job_ids)
            return
        self.bell.ring_all()
        if self._reconciler:
            self._reconciler.start_over()

    def _follow_the_lease(self) -> None:
        former, self._reconciler = self._reconciler, None
        if former:
            former.close()
        if (term := self.leadership.term).is_current():
            self._reconciler = Reconciler(self.stores, self.backend, term, self._after_pass)
            self._reconciler.start(after=former)

    def _after_pass(self, jobs: list[Job]) -> None:
        self.bell.ring(job.id for job in jobs)
        for job in jobs:
            self._saver.notice(job)
            if job.removed_at is not None:
                self._janitor.wake()
