"""Writes a task's log, and the times at which its output reached the leader."""

import time

from rota.store.files.layout import times_key
from rota.store.files.log_times import RECORD_BYTES, Stamper
from rota.store.files.storage import Storage


class LogWriter:
    def __init__(self, storage: Storage, log: str, *, is_timed: bool) -> None:
        """Only a job with several tasks needs times."""
        self._storage, self._log, self._is_timed = storage, log, is_timed
        self._stamper = Stamper(2 * storage.linger)
        self._stored_before: int | None = None

    def write(self, offset: int, data: bytes) -> None:
        if self._is_timed:
            self._stamp(offset)
        self._storage.write_log(self._log, offset, data)

    def _stamp(self, offset: int) -> None:
        storage, times = self._storage, times_key(self._log)
        if self._stored_before is None:
            self._stored_before = storage.log_size(self._log)
        # A new leader writes some bytes a second time, and those keep their first time.
        if offset >= self._stored_before and (record := self._stamper.record(offset, time.time())):
            size = storage.log_size(times)
            storage.write_log(times, size - size % RECORD_BYTES, record)
