"""Purges removed jobs once their retention is over, and the files that nothing refers to any more."""

import logging
import threading
import time

from rota.backends.protocol import Backend
from rota.errors import Unavailable
from rota.store import purge
from rota.store.stores import Stores

_log = logging.getLogger(__name__)

_LONGEST_SLEEP = 3600.0


class Janitor:
    def __init__(self, stores: Stores, backend: Backend, retention: float) -> None:
        self._backend = backend
        self._stores = stores
        self._retention = retention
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
                purge.purge_jobs(
                    self._stores.database,
                    self._stores.storage,
                    now - self._retention,
                    now,
                    self._backend.forget,
                )
                self._stores.trees.sweep(now)
                with self._stores.database.read() as connection:
                    due = purge.next_due(connection, self._retention)
            except Exception as error:
                _log.error(
                    "cannot purge; trying again later: %s", error, exc_info=not isinstance(error, Unavailable)
                )
            self._woken.wait(_LONGEST_SLEEP if due is None else min(due - time.time(), _LONGEST_SLEEP))
