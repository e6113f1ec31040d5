"""Deletes removed jobs for good."""

from collections.abc import Callable, Sequence

from sqlalchemy import Connection, delete, exists, func, insert, select

from rota.lifecycle.model import Job
from rota.store.database import Database
from rota.store.jobs import load_jobs
from rota.store.layout import job_key
from rota.store.storage import Storage
from rota.store.tables import environments, events, idempotency_keys, jobs, purged_jobs, unsettled_trees
from rota.store.trees import held_by, let_go, unsettle

_BATCH = 200
_PURGEABLE = (jobs.c.removed_at.is_not(None), jobs.c.ended_at.is_not(None), jobs.c.reports_to.is_(None))


def purge_jobs(
    database: Database,
    storage: Storage,
    removed_before: float,
    now: float,
    forget: Callable[[list[Job]], None],
) -> None:
    """`forget` deletes what a backend keeps of these jobs elsewhere."""
    due = select(jobs.c.id).where(*_PURGEABLE, jobs.c.removed_at <= removed_before).limit(_BATCH)
    while True:
        with database.read() as connection:
            batch = load_jobs(connection, connection.scalars(due))
        if not batch:
            break
        forget(batch)
        _delete_rows(database, [job.id for job in batch], now)
    with database.read() as connection:
        ids = connection.scalars(select(purged_jobs.c.id)).all()
    for id in ids:
        storage.delete_folder(job_key(id))
        with database.write() as connection:
            connection.execute(delete(purged_jobs).where(purged_jobs.c.id == id))


def next_due(connection: Connection, retention: float) -> float | None:
    """When a purge or a sweep of trees next has work."""
    removed = connection.scalar(select(func.min(jobs.c.removed_at)).where(*_PURGEABLE))
    unsettled = connection.scalar(select(func.min(unsettled_trees.c.check_after)))
    return min(filter(None, (removed and removed + retention, unsettled)), default=None)


def untouched_since(connection: Connection, moment: float) -> Sequence[str]:
    """Whole jobs that had ended by then. One that was restored since counts from that."""
    later = exists().where(events.c.job == jobs.c.seq, events.c.at > moment)
    old = jobs.c.ended_at <= moment, jobs.c.removed_at.is_(None), jobs.c.parent.is_(None)
    return connection.scalars(select(jobs.c.id).where(*old, ~later)).all()


def forget_keys(connection: Connection, seq: int) -> None:
    """Frees a removed job's idempotency key for a new job."""
    connection.execute(delete(idempotency_keys).where(idempotency_keys.c.job == seq))


def _delete_rows(database: Database, ids: list[str], now: float) -> None:
    with database.write() as connection:
        rows = connection.execute(select(jobs).where(*_PURGEABLE, jobs.c.id.in_(ids))).all()
        if rows:
            connection.execute(delete(jobs).where(jobs.c.seq.in_([row.seq for row in rows])))
            # Noted in the same commit, so that a crash cannot leave their files behind.
            connection.execute(insert(purged_jobs), [{"id": row.id} for row in rows])
            unsettle(
                connection, [tree for row in rows for tree in (row.code, row.outputs, row.model) if tree], now
            )
            for row in rows:
                let_go(connection, row.id, held_by(connection, row.id), now)
            unused = ~exists().where(jobs.c.environment == environments.c.id)
            theirs = environments.c.id.in_({row.environment for row in rows})
            connection.execute(delete(environments).where(theirs, unused))
