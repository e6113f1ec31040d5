"""Removes old jobs, purges removed ones once their retention is over, and deletes unused files."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future

from rota import threads
from rota.backends.protocol import Backend
from rota.client.partial import clear_leftovers
from rota.control import groups
from rota.control.measuring import measure_history
from rota.errors import Unavailable
from rota.lifecycle import requests
from rota.store import purge, sweeping
from rota.store.jobs import changing, in_batches
from rota.store.stores import Stores
from rota.text import format_duration

_log = logging.getLogger(__name__)

_HOUR = 3600.0
_MINUTE = 60.0
_DELETERS = 4


class Janitor:
    """Each chore has its own thread, so that a slow one delays no other. Every replica does them all."""

    def __init__(
        self, stores: Stores, backend: Backend, retention: float, remove_after: float | None
    ) -> None:
        self._backend = backend
        self._stores = stores
        self._retention = retention
        self._remove_after = remove_after
        self._woken = threading.Event()
        self._deleters = threading.Semaphore(_DELETERS)
        self._taken: set[str] = set()
        """These jobs are being deleted by some thread of this server."""
        self._retry_at: dict[str, float] = {}
        # Another replica may have left work behind, and nothing announces that.
        self._longest_sleep = _MINUTE if stores.database.is_shared else _HOUR
        self._hourly_at = time.time() + _HOUR
        self._remove_at = 0.0

    def start(self) -> None:
        self._clear_the_home()
        threads.keep_running("janitor", lambda: self._repeat(self._tend_jobs, self._woken))
        threads.keep_running("janitor", lambda: self._repeat(self._tend_storage, self._stores.sweep_is_due))

    def wake(self) -> None:
        self._woken.set()

    def finish_now(self, ids: Sequence[str], digests: Sequence[str]) -> Future[None]:
        """Finishes the purge of these jobs and their trees, ahead of whatever else waits."""
        database, storage, done = self._stores.database, self._stores.storage, Future[None]()

        def finish() -> None:
            try:
                purge.delete_jobs(database, self._backend.forget, time.time(), ids)
                purge.delete_folders(database, storage, ids)
                sweeping.settle(database, storage, digests, time.time())
                done.set_result(None)
            except Exception as error:
                done.set_exception(error)
            finally:
                self._taken.difference_update(ids)
                self.wake()
                self._stores.wake()

        # The deletion goes on if its caller stops waiting.
        done.set_running_or_notify_cancel()
        self._taken.update(ids)
        _in_a_thread(finish)
        return done

    def _repeat(self, chore: Callable[[], float | None], woken: threading.Event) -> None:
        """`chore` returns when it next has work."""
        while True:
            woken.clear()
            try:
                due = chore()
            except Exception as error:
                _complain("old jobs or files", error)
                due = time.time() + _MINUTE
            woken.wait(self._longest_sleep if due is None else min(due - time.time(), self._longest_sleep))

    def _tend_jobs(self) -> float | None:
        database, storage, now = self._stores.database, self._stores.storage, time.time()
        if self._remove_after and now >= self._remove_at:
            self._remove_old_jobs(self._remove_after, now)
            self._remove_at = now + min(max(self._remove_after, 1), _HOUR)
        purge.purge_jobs(database, storage, now - self._retention, now, self._backend.forget, self._hand_out)
        with database.read() as connection:
            times = [purge.next_due(connection, self._retention), self._remove_at or None]
        times += [at for at in list(self._retry_at.values()) if at > now]
        return min((at for at in times if at is not None), default=None)

    def _tend_storage(self) -> float | None:
        sweeping.sweep(self._stores.database, self._stores.storage, time.time)
        if time.time() >= self._hourly_at:
            self._hourly_at = time.time() + _HOUR
            _in_a_thread(self._tend_hourly)
        with self._stores.database.read() as connection:
            return min(sweeping.next_due(connection) or self._hourly_at, self._hourly_at)

    def _tend_hourly(self) -> None:
        try:
            self._clear_the_home()
            measure_history(self._stores, self._backend)
            if isinstance(self._stores.storage, sweeping.UploadsInParts):
                self._stores.storage.abort_uploads(idle_since=time.time() - _HOUR)
        except Exception as error:
            _log.warning("cannot tidy up; trying again in an hour: %s", error)

    def _clear_the_home(self) -> None:
        """A backup or restore that was killed may have left a copy of the database there."""
        clear_leftovers(self._stores.scratch.parent)

    def _hand_out(self, step: purge.Step, ids: list[str]) -> None:
        """A job whose deletion has failed is tried again alone, so that it fails no others."""
        now, free = time.time(), [id for id in ids if id not in self._taken]
        retried = [[id] for id in free if self._retry_at.get(id, now + 1) <= now]
        for batch in filter(None, [[id for id in free if id not in self._retry_at], *retried]):
            self._deleters.acquire()
            self._taken.update(batch)
            _in_a_thread(self._take_step, step, batch)

    def _take_step(self, step: purge.Step, ids: list[str]) -> None:
        try:
            step(ids)
        except Exception as error:
            _complain(f"job {ids[0]}", error)
            self._retry_at.update(dict.fromkeys(ids, time.time() + (_MINUTE if len(ids) == 1 else 0)))
        else:
            for id in ids:
                self._retry_at.pop(id, None)
        self._taken.difference_update(ids)
        self._deleters.release()
        self.wake()
        self._stores.wake()

    def _remove_old_jobs(self, age: float, now: float) -> None:
        database, why = self._stores.database, f"Rota, {format_duration(age)} after its end"
        with database.read() as connection:
            ids = purge.untouched_since(connection, now - age)
        for batch in in_batches(ids):
            with changing(database) as changes:
                for job in changes.load(batch):
                    groups.for_all(changes, job, lambda each: requests.remove(each, why, now, force=True))
                    purge.forget_keys(changes.connection, job.seq)


def _in_a_thread(work: Callable[..., None], *arguments: object) -> None:
    """What the server's exit cuts short, the next server does again."""
    threading.Thread(target=work, args=arguments, name="janitor", daemon=True).start()


def _complain(what: str, error: Exception) -> None:
    is_expected = isinstance(error, Unavailable | OSError)
    _log.error("cannot purge %s; trying again later: %s", what, error, exc_info=not is_expected)
