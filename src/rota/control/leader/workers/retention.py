"""Removes old jobs, purges removed ones once their retention is over, and deletes unused files."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future

from rota import threads
from rota.backends.registry import Backends
from rota.client.partial import clear_leftovers
from rota.control.cluster.job_sizes import measure_history
from rota.control.jobs import cascade
from rota.errors import Unavailable
from rota.lifecycle.groups import Request
from rota.store.db.batches import in_batches
from rota.store.files import garbage
from rota.store.jobs import purge, staging
from rota.store.jobs.unit_of_work import job_transaction
from rota.store.stores import Stores
from rota.text import format_duration

_log = logging.getLogger(__name__)

_HOUR = 3600.0
_MINUTE = 60.0
_DELETERS = 4


class RetentionWorker:
    """Jobs and files each have a thread, so that neither delays the other. Every replica runs both."""

    def __init__(
        self, stores: Stores, backends: Backends, retention: float, remove_after: float | None
    ) -> None:
        self._stores, self._backends = stores, backends
        self._retention, self._remove_after = retention, remove_after
        self._woken = threading.Event()
        self._deleters = threading.Semaphore(_DELETERS)
        self._in_progress: set[str] = set()
        """These jobs are being deleted by some thread of this server."""
        self._retry_at: dict[str, float] = {}
        # Another replica may have left work behind, and nothing announces that.
        self._max_sleep = _MINUTE if stores.database.is_shared else _HOUR
        self._hourly_at = time.time() + _HOUR
        self._remove_at = 0.0

    def start(self) -> None:
        self._clear_home()
        threads.keep_running("retention", lambda: self._repeat(self._purge_jobs, self._woken))
        threads.keep_running("retention", lambda: self._repeat(self._collect_garbage, self._stores.gc_is_due))

    def wake(self) -> None:
        self._woken.set()

    def finish_now(self, ids: Sequence[str], digests: Sequence[str]) -> Future[None]:
        """Finishes the purge of these jobs and their trees, ahead of whatever else waits."""
        database, storage, done = self._stores.database, self._stores.storage, Future[None]()

        def finish() -> None:
            try:
                purge.delete_jobs(database, self._backends.purge, time.time(), ids)
                purge.delete_folders(database, storage, ids)
                garbage.collect_trees(database, storage, digests, time.time())
                done.set_result(None)
            except Exception as error:
                done.set_exception(error)
            finally:
                self._in_progress.difference_update(ids)
                self.wake()
                self._stores.wake()

        # The deletion goes on if its caller stops waiting.
        done.set_running_or_notify_cancel()
        self._in_progress.update(ids)
        _in_a_thread(finish)
        return done

    def _repeat(self, work: Callable[[], float | None], woken: threading.Event) -> None:
        """`work` returns when it next has work."""
        while True:
            woken.clear()
            try:
                due = work()
            except Exception as error:
                _log_failure("old jobs or files", error)
                due = time.time() + _MINUTE
            woken.wait(self._max_sleep if due is None else min(due - time.time(), self._max_sleep))

    def _purge_jobs(self) -> float | None:
        database, storage, now = self._stores.database, self._stores.storage, time.time()
        if self._remove_after and now >= self._remove_at:
            self._remove_old_jobs(self._remove_after, now)
            self._remove_at = now + min(max(self._remove_after, 1), _HOUR)
        purge.purge_jobs(database, storage, now - self._retention, now, self._backends.purge, self._dispatch)
        with database.read() as connection:
            times = [purge.next_due(connection, self._retention), self._remove_at or None]
        times.append(staging.clear_abandoned(database))
        times += [at for at in list(self._retry_at.values()) if at > now]
        return min((at for at in times if at is not None), default=None)

    def _collect_garbage(self) -> float | None:
        garbage.collect(self._stores.database, self._stores.storage, time.time)
        if time.time() >= self._hourly_at:
            self._hourly_at = time.time() + _HOUR
            _in_a_thread(self._clean_up_hourly)
        with self._stores.database.read() as connection:
            return min(garbage.next_due(connection) or self._hourly_at, self._hourly_at)

    def _clean_up_hourly(self) -> None:
        try:
            self._clear_home()
            measure_history(self._stores, self._backends)
            if isinstance(self._stores.storage, garbage.UploadsInParts):
                self._stores.storage.abort_uploads(idle_since=time.time() - _HOUR)
        except Exception as error:
            _log.warning("cannot tidy up; trying again in an hour: %s", error)

    def _clear_home(self) -> None:
        """A backup or restore that was killed may have left a copy of the database there."""
        clear_leftovers(self._stores.scratch.parent)

    def _dispatch(self, step: purge.Step, ids: list[str]) -> None:
        """A job whose deletion has failed is tried again alone, so that it fails no others."""
        now, free = time.time(), [id for id in ids if id not in self._in_progress]
        retried = [[id] for id in free if self._retry_at.get(id, now + 1) <= now]
        for batch in filter(None, [[id for id in free if id not in self._retry_at], *retried]):
            self._deleters.acquire()
            self._in_progress.update(batch)
            _in_a_thread(self._run_step, step, batch)

    def _run_step(self, step: purge.Step, ids: list[str]) -> None:
        try:
            step(ids)
        except Exception as error:
            _log_failure(f"job {ids[0]}", error)
            self._retry_at.update(dict.fromkeys(ids, time.time() + (_MINUTE if len(ids) == 1 else 0)))
        else:
            for id in ids:
                self._retry_at.pop(id, None)
        self._in_progress.difference_update(ids)
        self._deleters.release()
        self.wake()
        self._stores.wake()

    def _remove_old_jobs(self, age: float, now: float) -> None:
        database, why = self._stores.database, f"Rota, {format_duration(age)} after its end"
        with database.read() as connection:
            ids = purge.untouched_since(connection, now - age)
        for batch in in_batches(ids, cascade.MAX_JOBS_PER_TRANSACTION):
            with job_transaction(database) as changes:
                cascades = cascade.Cascades(changes, now)
                jobs = [job for job in changes.load(batch) if not cascades.busy_root(job)]
                for job in jobs:
                    cascades.start(job, Request("remove", why))
                purge.forget_keys(changes.connection, [job.seq for job in jobs])
            cascade.finish(database, {each.root for each in cascades.pending.values()}, lambda _: None)


def _in_a_thread(work: Callable[..., None], *arguments: object) -> None:
    """Runs `work` in a daemon thread. The next server redoes whatever this one's exit cuts short."""
    threading.Thread(target=work, args=arguments, name="retention", daemon=True).start()


def _log_failure(what: str, error: Exception) -> None:
    is_expected = isinstance(error, Unavailable | OSError)
    _log.error("cannot purge %s; trying again later: %s", what, error, exc_info=not is_expected)
