"""Writes a large submission in many short transactions, and makes all its rows jobs with one small one.

Until then the rows are listed in `staged_jobs`, and every query that finds or counts jobs leaves them out
with `queries.IS_PUBLISHED`. Rows that a crash leaves behind are deleted once they are `ABANDONED_AFTER` old.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from sqlalchemy import Connection, delete, func, select, update

from rota.errors import Unavailable
from rota.store.db.database import Database
from rota.store.db.tables import jobs, staged_jobs
from rota.store.files.trees import UNCLAIMED_SECONDS
from rota.store.jobs import purge
from rota.store.jobs.cache import JobCache
from rota.store.jobs.unit_of_work import UnitOfWork

ABANDONED_AFTER = 10.0
"""A live submission that stalls for this many seconds is deleted too. It then fails, and stores nothing."""
_MAX_DELETED_PER_TRANSACTION = 50


class Staging:
    """Stages one submission's rows. If the `with` block raises, they are deleted."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._ids: list[str] = []
        self._first: int | None = None
        self._last = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type and self._first is not None:
            with suppress(Unavailable):
                _delete(self._database, self._first)

    @contextmanager
    def transaction(self) -> Iterator[UnitOfWork]:
        """Stages the jobs that the block adds. No other server hears of them."""
        with self._database.write() as connection:
            self._renew(connection)
            yield (changes := UnitOfWork(connection, JobCache()))
            changes.flush()
            # Jobs from earlier transactions may have been loaded, and those are staged already.
            added = [job for job in changes.jobs.values() if job.seq > self._last]
            first = self._first or min((job.seq for job in added), default=None)
            rows = [{"job": job.seq, "first_job": first, "written_at": time.time()} for job in added]
            changes.insert("staged_jobs", rows)
        if added:
            self._first, self._last = first, max(job.seq for job in added)
            self._ids += [job.id for job in added]

    def publish(self, changes: UnitOfWork) -> None:
        """Makes the staged rows jobs when this transaction commits."""
        self._renew(changes.connection)
        changes.connection.execute(delete(staged_jobs).where(staged_jobs.c.first_job == self._first))
        changes.changed += self._ids

    def _renew(self, connection: Connection) -> None:
        """Marks the submission as alive. Deleting starts with the first row, so that row stands for all."""
        renewal = update(staged_jobs).where(staged_jobs.c.job == self._first).values(written_at=time.time())
        if self._first is not None and not connection.execute(renewal).rowcount:
            raise Unavailable("storing the jobs stalled for too long, so none is stored; submit them again")


def clear_abandoned(database: Database) -> float | None:
    """Deletes the abandoned submissions. Returns when the next one would count as abandoned."""
    first_job = staged_jobs.c.first_job
    latest = select(first_job, func.max(staged_jobs.c.written_at)).group_by(first_job)
    with database.read() as connection:
        due = {first: written_at + ABANDONED_AFTER for first, written_at in connection.execute(latest)}
    for first in [first for first in due if due[first] <= time.time()]:
        _delete(database, first)
        del due[first]
    return min(due.values(), default=None)


def _delete(database: Database, first: int) -> None:
    own = select(staged_jobs.c.job).where(staged_jobs.c.first_job == first).order_by(staged_jobs.c.job)
    is_next = jobs.c.seq.in_(own.limit(_MAX_DELETED_PER_TRANSACTION))
    # The submitter may try again, so the uploads are kept for as long as new ones are.
    while purge.delete_rows(database, is_next, time.time() + UNCLAIMED_SECONDS):
        pass
