"""Removes old jobs, purges removed ones once their retention is over, and files that nothing refers to."""

import logging
import threading
import time

from rota.backends.protocol import Backend
from rota.control import groups
from rota.errors import Unavailable
from rota.lifecycle import requests
from rota.store import purge, sweeping
from rota.store.jobs import changing, in_batches
from rota.store.stores import Stores
from rota.text import format_duration

_log = logging.getLogger(__name__)

_LONGEST_SLEEP = 3600.0


class Janitor:
    def __init__(
        self, stores: Stores, backend: Backend, retention: float, remove_after: float | None
    ) -> None:
        self._backend = backend
        self._stores = stores
        self._retention = retention
        self._remove_after = remove_after
        self._woken = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="janitor", daemon=True).start()

    def wake(self) -> None:
        self._woken.set()

    def _run(self) -> None:
        while True:
            self._woken.clear()
            due = None
            try:
                now = time.time()
                if self._remove_after:
                    self._remove_old_jobs(self._remove_after, now)
                purge.purge_jobs(
                    self._stores.database,
                    self._stores.storage,
                    now - self._retention,
                    now,
                    self._backend.forget,
                )
                sweeping.sweep(self._stores.database, self._stores.storage, now)
                with self._stores.database.read() as connection:
                    due = purge.next_due(connection, self._retention)
            except Exception as error:
                _log.error(
                    "cannot purge; trying again later: %s", error, exc_info=not isinstance(error, Unavailable)
                )
            longest = min(_LONGEST_SLEEP, max(self._remove_after or _LONGEST_SLEEP, 1))
            self._woken.wait(longest if due is None else min(due - time.time(), longest))

    def _remove_old_jobs(self, age: float, now: float) -> None:
        database, why = self._stores.database, f"Rota, {format_duration(age)} after its end"
        with database.read() as connection:
            ids = purge.untouched_since(connection, now - age)
        for batch in in_batches(ids):
            with changing(database) as changes:
                for job in changes.load(batch):
                    groups.for_all(changes, job, lambda each: requests.remove(each, why, now, force=True))
                    purge.forget_keys(changes.connection, job.seq)
