"""Deletes removed jobs for good.

A job is first listed in `purged_jobs`, after which nobody can restore it. Then go what its backend keeps, its
rows and its folder, and last its place on that list. So any server can finish what a crash cut short.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from sqlalchemy import Connection, delete, exists, select

from rota.lifecycle.model import Job
from rota.store.database import Database, upsert
from rota.store.jobs import in_batches, load_jobs
from rota.store.layout import job_key
from rota.store.storage import Storage
from rota.store.tables import environments, events, idempotency_keys, jobs, purged_jobs
from rota.store.trees import held_by, let_go, unsettle

Forget = Callable[[list[Job]], None]
"""Deletes what a backend keeps of these jobs outside the storage."""
Step = Callable[[list[str]], None]

_BATCH = 200
_ROWS_AT_ONCE = 25
PURGEABLE = (jobs.c.removed_at.is_not(None), jobs.c.ended_at.is_not(None), jobs.c.reports_to.is_(None))
_UNLISTED = ~exists().where(purged_jobs.c.id == jobs.c.id)


def purge_jobs(
    database: Database,
    storage: Storage,
    removed_before: float,
    now: float,
    forget: Forget,
    run: Callable[[Step, list[str]], None] = lambda step, ids: step(ids),
) -> None:
    """`run` may take a step in another thread. A later call then takes the next step for those jobs."""
    due = select(jobs.c.id).where(*PURGEABLE, _UNLISTED, jobs.c.removed_at <= removed_before).limit(_BATCH)
    while True:
        with database.read() as connection:
            if connection.scalar(due) is None:
                break
        with database.write() as connection:
            begin(connection, connection.scalars(due).all())
    for page in _listed(database):
        # A cluster starts one pod for all the checkpoints of a user in a queue.
        alike: dict[tuple[str, str], list[str]] = {}
        with database.read() as connection:
            found = select(jobs.c.id, jobs.c.owner, jobs.c.queue).where(*PURGEABLE, jobs.c.id.in_(page))
            for id, owner, queue in connection.execute(found):
                alike.setdefault((owner, queue), []).append(id)
        for ids in alike.values():
            run(partial(delete_jobs, database, forget, now), ids)
    for page in _listed(database):
        with database.read() as connection:
            with_rows = set(connection.scalars(select(jobs.c.id).where(jobs.c.id.in_(page))))
        for id in page:
            if id not in with_rows:
                run(partial(delete_folders, database, storage), [id])


def begin(connection: Connection, ids: Sequence[str]) -> None:
    if ids:
        connection.execute(upsert(connection, purged_jobs), [{"id": id} for id in ids])


def has_begun(connection: Connection, ids: Sequence[str]) -> bool:
    return any(
        connection.scalar(select(exists().where(purged_jobs.c.id.in_(batch)))) for batch in in_batches(ids)
    )


def delete_jobs(database: Database, forget: Forget, now: float, ids: Sequence[str]) -> None:
    for batch in in_batches(ids, _BATCH):
        with database.read() as connection:
            loaded = load_jobs(connection, batch)
        forget(loaded)
        for few in in_batches(batch, _ROWS_AT_ONCE):
            _delete_rows(database, few, now)


def delete_folders(database: Database, storage: Storage, ids: Sequence[str]) -> None:
    for batch in in_batches(ids, _BATCH):
        for id in batch:
            storage.delete_folder(job_key(id))
        with database.write() as connection:
            connection.execute(delete(purged_jobs).where(purged_jobs.c.id.in_(batch)))


def next_due(connection: Connection, retention: float) -> float | None:
    """Returns when the next job's retention is over."""
    first = select(jobs.c.removed_at).where(*PURGEABLE, _UNLISTED).order_by(jobs.c.removed_at).limit(1)
    removed: float | None = connection.scalar(first)
    return None if removed is None else removed + retention


def untouched_since(connection: Connection, moment: float) -> Sequence[str]:
    """Whole jobs that had ended by then. One that was restored since counts from that."""
    later = exists().where(events.c.job == jobs.c.seq, events.c.at > moment)
    old = jobs.c.ended_at <= moment, jobs.c.removed_at.is_(None), jobs.c.parent.is_(None)
    return connection.scalars(select(jobs.c.id).where(*old, ~later)).all()


def forget_keys(connection: Connection, seq: int) -> None:
    """Frees a removed job's idempotency key for a new job."""
    connection.execute(delete(idempotency_keys).where(idempotency_keys.c.job == seq))


def _listed(database: Database) -> Iterator[Sequence[str]]:
    last = ""
    while True:
        later = select(purged_jobs.c.id).where(purged_jobs.c.id > last).order_by(purged_jobs.c.id)
        with database.read() as connection:
            page = connection.scalars(later.limit(_BATCH)).all()
        if not page:
            return
        yield page
        last = page[-1]


def _delete_rows(database: Database, ids: Sequence[str], now: float) -> None:
    with database.write() as connection:
        rows = connection.execute(select(jobs).where(*PURGEABLE, jobs.c.id.in_(ids))).all()
        if rows:
            connection.execute(delete(jobs).where(jobs.c.seq.in_([row.seq for row in rows])))
            unsettle(
                connection, [tree for row in rows for tree in (row.code, row.outputs, row.model) if tree], now
            )
            for row in rows:
                let_go(connection, row.id, held_by(connection, row.id), now)
            unused = ~exists().where(jobs.c.environment == environments.c.id)
            theirs = environments.c.id.in_({row.environment for row in rows})
            connection.execute(delete(environments).where(theirs, unused))
