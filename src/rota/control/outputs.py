"""Saves the outputs of jobs that have ended, away from the reconciler."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator

from rota.backends.protocol import Backend
from rota.errors import RotaError
from rota.lifecycle.endings import outputs_saved
from rota.lifecycle.model import Job
from rota.snapshot.tree import Entry
from rota.store import receipts
from rota.store.jobs import changing
from rota.store.stores import Stores
from rota.store.trees import Staging, claim
from rota.store.written import Merged

_log = logging.getLogger(__name__)

_WORKERS = 4
_RETRY_SECONDS = 2.0


class OutputSaver:
    def __init__(self, stores: Stores, backend: Backend, on_change: Callable[[list[str]], None]) -> None:
        self._stores = stores
        self._backend = backend
        self._on_change = on_change
        self._due: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self._taken: set[str] = set()

    def start(self) -> None:
        # Work that the server's exit cuts short is done again by the next server.
        for _ in range(_WORKERS):
            threading.Thread(target=self._work, name="outputs", daemon=True).start()

    def notice(self, job: Job) -> None:
        if job.outcome is None:
            self._taken.discard(job.id)
        elif job.id not in self._taken:
            self._taken.add(job.id)
            self._due.put(job)

    def _work(self) -> None:
        while True:
            job = self._due.get()
            try:
                self._save(job)
            except Exception as error:
                _log.exception("cannot save the outputs of job %s; trying again", job.id)
                self._explain(job, error)
                retry = threading.Timer(_RETRY_SECONDS, self._due.put, [job])
                retry.daemon = True
                retry.start()
            self._on_change([job.id])

    def _save(self, job: Job) -> None:
        merged = self._written(job)
        with self._stores.trees.staging() as staging:
            digest = self._stores.trees.add(staging, list(_staged(merged, staging)), job.owner, time.time())
        if merged.is_whole:
            receipts.write(self._stores.storage, job.id, digest, job.attempt, merged.warnings)
        with changing(self._stores.database) as changes:
            for stored in changes.load([job.id]):
                outputs_saved(stored, digest, merged.warnings, time.time())
                if stored.outputs == digest:
                    claim(changes.connection, {digest})
        self._on_change([job.id])
        if merged.is_whole:
            try:
                self._backend.drop_outputs(job)
            except OSError:
                _log.exception("cannot tidy up after job %s", job.id)

    def _written(self, job: Job) -> Merged:
        receipt = receipts.find(self._stores.storage, job.id)
        if receipt and receipt.attempt == job.attempt and self._stores.trees.hold(receipt.tree, time.time()):
            return Merged([receipt])
        merged = self._backend.written(job, "outputs")
        if receipt:
            merged.include(receipt)
        return merged

    def _explain(self, job: Job, error: Exception) -> None:
        try:
            with changing(self._stores.database) as changes:
                for stored in changes.load([job.id]):
                    if stored.outcome:
                        stored.obstacle = (
                            f"cannot save its outputs yet: {getattr(error, 'strerror', None) or error}"
                        )
        except RotaError:
            _log.warning("cannot record why job %s is held up", job.id)


def _staged(merged: Merged, staging: Staging) -> Iterator[Entry]:
    for entry in merged.entries:
        if not entry.is_file:
            yield entry
            continue
        try:
            file = merged.open(entry)
        except (PermissionError, FileNotFoundError) as error:
            merged.skip_unreadable(entry.path, error)
            continue
        with file:
            digest, size = staging.keep(file)
        yield entry._replace(content=digest, size=size)
