"""The running parts of a server, as the actions of users need them."""

from collections.abc import Sequence

from rota.backends.protocol import Backend
from rota.control.bell import Bell
from rota.control.inbox import Inbox
from rota.control.janitor import Janitor
from rota.control.outputs import OutputSaver
from rota.control.reconciler import Reconciler
from rota.lifecycle.model import Job
from rota.store.stores import Stores


class Engine:
    def __init__(self, stores: Stores, backend: Backend, retention: float) -> None:
        self.stores = stores
        self.backend = backend
        self.bell = Bell()
        self._inbox = Inbox()
        self._janitor = Janitor(stores, retention)
        self._saver = OutputSaver(stores, self.changed)
        self.reconciler = Reconciler(stores, backend, self._inbox, self._after_pass)

    def start(self) -> None:
        self.reconciler.start()
        self._saver.start()
        self._janitor.start()

    def close(self) -> None:
        self.reconciler.close()

    def changed(self, job_ids: Sequence[str]) -> None:
        """Call after committing a change to these jobs."""
        self._inbox.touch(job_ids)

    def _after_pass(self, jobs: list[Job]) -> None:
        self.bell.ring(job.id for job in jobs)
        for job in jobs:
            self._saver.notice(job)
            if job.removed_at is not None:
                self._janitor.wake()
