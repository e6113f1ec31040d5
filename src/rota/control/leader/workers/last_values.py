"""Reads the last value of each job's metrics into the database. Every replica runs one such thread.

Jobs that have stopped are read in the background. Running ones are read only when a list asks for a metric.
"""

import logging
import threading
import time
from collections.abc import Iterable, Iterator

from rota import threads
from rota.control.jobs import metrics
from rota.errors import Unavailable
from rota.lifecycle.model import Job
from rota.store.db.batches import in_batches
from rota.store.jobs import last_values, queries
from rota.store.jobs.unit_of_work import load_jobs
from rota.store.stores import Stores

_log = logging.getLogger(__name__)

_IDLE_SECONDS = 30.0
_STEP_SECONDS = 0.04
"""A round spends about this long on stopped jobs, and as long on running ones."""
_REST_FACTOR = 20
"""Unless a list has lately asked for a metric, the thread rests this many times as long as it worked."""
_EAGER_SECONDS = 30.0
_MAX_WAIT = 1.0
_MAX_JOBS_PER_ROUND = 200
_MAX_VALUES_PER_ROUND = 5000

_Found = list[tuple[Job, dict[str, float]]]


class LastValueReader:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._woken = threading.Event()
        self._next_round = threading.Event()
        self._asked_at = -_EAGER_SECONDS
        self._read_at: dict[str, float] = {}
        """Each running job maps to when its turn comes again, which is later for one that is slow to read."""
        self._stored: dict[str, str] = {}

    def start(self) -> None:
        threads.keep_running("reader of metrics", self._run)

    def catch_up(self) -> None:
        """Waits for one round that begins after this call, but not for a backlog."""
        done, self._asked_at = self._next_round, time.monotonic()
        self._woken.set()
        done.wait(_MAX_WAIT)

    def _run(self) -> None:
        rest = _IDLE_SECONDS
        while True:
            self._woken.wait(rest)
            self._woken.clear()
            done, self._next_round = self._next_round, threading.Event()
            began = time.monotonic()
            is_eager = began - self._asked_at < _EAGER_SECONDS
            try:
                with threads.busy():
                    has_more = self._read_stopped()
                    if is_eager:
                        self._read_running()
            except Unavailable:
                has_more = False
            finally:
                done.set()
            rest = (
                (time.monotonic() - began) * (0 if is_eager else _REST_FACTOR) if has_more else _IDLE_SECONDS
            )

    def _read_stopped(self) -> bool:
        """Returns whether more are left."""
        database = self._stores.database
        with database.read() as connection:
            entries = last_values.unread(connection, _MAX_JOBS_PER_ROUND)
        if not entries:
            return False
        found, finished = _Found(), set[str]()
        for id, job, values in self._read(entries):
            if job and values is not None:
                found.append((job, values))
            if job is None or values is not None:
                finished.add(id)
        with database.write() as connection:
            finished -= last_values.replace(connection, found)
            last_values.mark_read(connection, [seq for id in finished for seq in entries[id]])
        return len(finished) < len(entries) or sum(map(len, entries.values())) == _MAX_JOBS_PER_ROUND

    def _read_running(self) -> None:
        with self._stores.database.read() as connection:
            running = queries.active_versions(connection)
        self._read_at = {id: self._read_at.get(id, 0.0) for id in running}
        self._stored = {id: stored for id, stored in self._stored.items() if id in running}
        found, began = _Found(), time.monotonic()
        due = sorted((id for id, at in self._read_at.items() if at <= began), key=self._read_at.__getitem__)
        for id, job, values in self._read(due):
            now = time.monotonic()
            self._read_at[id], began = now + (now - began) * _REST_FACTOR, now
            if job and values and repr(values) != self._stored.get(id):
                found.append((job, values))
        if found:
            with self._stores.database.write() as connection:
                changed = last_values.replace(connection, found)
            self._stored |= {job.id: repr(values) for job, values in found if job.id not in changed}

    def _read(self, ids: Iterable[str]) -> Iterator[tuple[str, Job | None, dict[str, float] | None]]:
        """Yields the first few. The job is None if it is gone, and its values if its logs are partly read."""
        deadline, count = time.monotonic() + _STEP_SECONDS, 0
        for batch in in_batches(ids, 20):
            with self._stores.database.read() as connection:
                jobs = {job.id: job for job in load_jobs(connection, batch)}
            for id in batch:
                values = self._values_of(job) if (job := jobs.get(id)) else None
                yield id, job, values
                count += len(values or ())
                if time.monotonic() > deadline or count > _MAX_VALUES_PER_ROUND:
                    return

    def _values_of(self, job: Job) -> dict[str, float] | None:
        try:
            return metrics.last_values(self._stores, job, _STEP_SECONDS)
        except Unavailable:
            raise
        except Exception:
            _log.exception("cannot read the metrics of job %s", job.id)
            return {}
