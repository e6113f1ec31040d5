"""Opens the logs of one attempt's tasks, with the times that put their lines in one order."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Row

from rota.control.jobs.log_view.blocks import PLACES_PER_BYTE
from rota.control.jobs.log_view.lines import Log
from rota.store.files.layout import log_key, times_key
from rota.store.files.log_times import LogTimes
from rota.store.files.storage import Storage

LATEST = 2**53 - 1
"""No line has a later time, or a later place."""
_READERS = 16


class TaskLog(NamedTuple):
    name: str
    log: Log
    times: LogTimes
    is_live: bool

    def time_of(self, place: int) -> int:
        """A running task's unfinished lines come last, so that progress bars do not trade places."""
        offset = place // PLACES_PER_BYTE
        return LATEST if self.is_live and offset >= self.log.size else self.times.time_at(offset)

    def first_place(self, time: int) -> int:
        """Returns the place before which all lines are earlier than `time`."""
        offset = self.times.first_offset(time)
        if offset is not None and offset < self.log.size:
            return offset * PLACES_PER_BYTE
        return self.log.size * PLACES_PER_BYTE if self.time_of(LATEST) >= time else LATEST

    def bytes_before(self, place: int) -> int:
        return min(place // PLACES_PER_BYTE, self.log.size)


def open_logs(
    storage: Storage, job_id: str, attempt: int, names: list[str], rows: Sequence[Row[Any]]
) -> list[TaskLog]:
    """`rows` are the job's stored tasks."""
    tasks = {f"{row.role}-{row.replica}": row for row in rows if row.attempt == attempt}

    def open_log(name: str) -> TaskLog:
        key, task = log_key(job_id, attempt, name), tasks.get(name)
        size = storage.log_size(key)
        log = Log(key, size, partial(storage.read_log, key))
        # An earlier release kept no times, so its logs go whole, in the order in which their tasks ended.
        ended = round(task.ended_at * 1000) if task and task.ended_at else LATEST - 1
        kept = storage.log_size(times_key(key)) if size and len(names) > 1 else 0
        times = LogTimes(partial(storage.read_log, times_key(key)), kept, otherwise=ended)
        return TaskLog(name, log, times, bool(task and task.state in ("starting", "running")))

    if storage.is_local:
        return list(map(open_log, names))
    with ThreadPoolExecutor(_READERS) as pool:
        return list(pool.map(open_log, names))


def of_bytes(name: str, data: bytes) -> TaskLog:
    def read(offset: int, limit: int) -> bytes:
        return data[offset : offset + limit]

    return TaskLog(name, Log(None, len(data), read), LogTimes(read, 0, otherwise=0), False)
