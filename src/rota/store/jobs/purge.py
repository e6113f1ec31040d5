"""Deletes removed jobs for good.

A job is first listed in `purged_jobs`, after which nobody can restore it. Then its backend's data, its rows
and its folder are deleted, and last its entry in that list. So any server can finish after a crash.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from sqlalchemy import ColumnElement, Connection, and_, delete, exists, func, select

from rota.lifecycle.model import Job
from rota.store.db.batches import in_batches
from rota.store.db.database import Database, upsert
from rota.store.db.tables import cascades, environments, events, idempotency_keys, jobs, purged_jobs
from rota.store.files.layout import job_key
from rota.store.files.storage import Storage
from rota.store.files.trees import held_by, queue_for_gc, release
from rota.store.jobs.unit_of_work import load_jobs

Forget = Callable[[list[Job]], None]
"""Deletes what a backend keeps of these jobs outside the storage."""
Step = Callable[[list[str]], None]

_BATCH_SIZE = 200
_MAX_DELETED_PER_TRANSACTION = 25
PURGEABLE = (jobs.c.removed_at.is_not(None), jobs.c.ended_at.is_not(None), jobs.c.uncounted_by.is_(None))
_parents = jobs.alias()
_GRANDPARENT = select(_parents.c.parent).where(_parents.c.id == jobs.c.parent).correlate(jobs)
_ROOT = func.coalesce(_GRANDPARENT.scalar_subquery(), jobs.c.parent, jobs.c.id)
# While a group is being removed or restored, to purge some of it would leave the rest behind.
_IS_CASCADING = exists().where(cascades.c.root == _ROOT)
_MAY_BEGIN = (*PURGEABLE, ~exists().where(purged_jobs.c.id == jobs.c.id), ~_IS_CASCADING)
_trials = jobs.alias()
# A trial's spec is read from its sweep, so the sweep's rows go last.
_DELETABLE = (*PURGEABLE, ~exists().where(_trials.c.parent == jobs.c.id, jobs.c.kind == "sweep"))


def purge_jobs(
    database: Database,
    storage: Storage,
    removed_before: float,
    now: float,
    forget: Forget,
    run: Callable[[Step, list[str]], None] = lambda step, ids: step(ids),
) -> None:
    """Purges the jobs that are due. If `run` takes a step in another thread, a later call takes the next."""
    due = select(jobs.c.id).where(*_MAY_BEGIN, jobs.c.removed_at <= removed_before).limit(_BATCH_SIZE)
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
            found = select(jobs.c.id, jobs.c.owner, jobs.c.queue).where(*_DELETABLE, jobs.c.id.in_(page))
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


def begin_all(connection: Connection, which: ColumnElement[bool]) -> None:
    """Lists all these jobs with one statement, which is quick even for a large workflow."""
    connection.execute(upsert(connection, purged_jobs).from_select(["id"], select(jobs.c.id).where(which)))


def known_ids(connection: Connection) -> Iterator[str]:
    """Yields the id of every job that may have a folder: those that are stored, and those being purged."""
    for table in (jobs, purged_jobs):
        yield from connection.scalars(select(table.c.id))


def has_begun(connection: Connection, id: str) -> bool:
    """Returns True if this top-level job, or any job below it, is being purged."""
    listed = select(jobs.c.id).where(jobs.c.id.in_(select(purged_jobs.c.id)), _ROOT.is_not_distinct_from(id))
    return connection.scalar(listed.limit(1)) is not None


def delete_jobs(database: Database, forget: Forget, now: float, ids: Sequence[str]) -> None:
    def delete_all(ids: list[str]) -> None:
        for few in in_batches(ids, _MAX_DELETED_PER_TRANSACTION):
            delete_rows(database, and_(*_DELETABLE, jobs.c.id.in_(few)), now)

    sweeps: list[str] = []
    for batch in in_batches(ids, _BATCH_SIZE):
        with database.read() as connection:
            loaded = load_jobs(connection, batch)
        forget(loaded)
        sweeps += [job.id for job in loaded if job.kind == "sweep"]
        delete_all([job.id for job in loaded if job.kind != "sweep"])
    delete_all(sweeps)


def delete_rows(database: Database, which: ColumnElement[bool], release_at: float) -> int:
    """Deletes these jobs' rows in one transaction, and releases their trees. Returns how many there were."""
    with database.write() as connection:
        rows = connection.execute(select(jobs).where(which)).all()
        if rows:
            connection.execute(delete(jobs).where(jobs.c.seq.in_([row.seq for row in rows])))
            used = [tree for row in rows for tree in (row.code, row.outputs, row.model) if tree]
            queue_for_gc(connection, used, release_at)
            for row in rows:
                release(connection, row.id, held_by(connection, row.id), release_at)
            unused = ~exists().where(jobs.c.environment == environments.c.id)
            theirs = environments.c.id.in_({row.environment for row in rows})
            connection.execute(delete(environments).where(theirs, unused))
    return len(rows)


def delete_folders(database: Database, storage: Storage, ids: Sequence[str]) -> None:
    for batch in in_batches(ids, _BATCH_SIZE):
        for id in batch:
            storage.delete_folder(job_key(id))
        with database.write() as connection:
            connection.execute(delete(purged_jobs).where(purged_jobs.c.id.in_(batch)))


def next_due(connection: Connection, retention: float) -> float | None:
    first = select(jobs.c.removed_at).where(*_MAY_BEGIN).order_by(jobs.c.removed_at).limit(1)
    removed: float | None = connection.scalar(first)
    return None if removed is None else removed + retention


def untouched_since(connection: Connection, moment: float) -> Sequence[str]:
    """Returns the top-level jobs that had ended by then, and have had no event since, such as a restore."""
    later = exists().where(events.c.job == jobs.c.seq, events.c.at > moment)
    old = jobs.c.ended_at <= moment, jobs.c.removed_at.is_(None), jobs.c.parent.is_(None)
    return connection.scalars(select(jobs.c.id).where(*old, ~later)).all()


def forget_keys(connection: Connection, seqs: Sequence[int]) -> None:
    """Frees the idempotency keys of removed jobs for new jobs."""
    connection.execute(delete(idempotency_keys).where(idempotency_keys.c.job.in_(seqs)))


def _listed(database: Database) -> Iterator[Sequence[str]]:
    last = ""
    while True:
        later = select(purged_jobs.c.id).where(purged_jobs.c.id > last).order_by(purged_jobs.c.id)
        with database.read() as connection:
            page = connection.scalars(later.limit(_BATCH_SIZE)).all()
        if not page:
            return
        yield page
        last = page[-1]
