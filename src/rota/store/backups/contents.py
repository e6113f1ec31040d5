import json
import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, func, insert, select

from rota.store.db.batches import in_batches
from rota.store.db.database import Database, upsert
from rota.store.db.tables import jobs, purged_jobs, tasks, tree_blobs, trees
from rota.store.files import output_markers
from rota.store.files.garbage import on_blobs
from rota.store.files.layout import job_key, saved_key
from rota.store.files.storage import Storage
from rota.store.files.stored import entries_of
from rota.store.files.trees import held_by, hold_for, list_blobs, queue_for_gc, release
from rota.store.jobs import purge
from rota.store.jobs.queries import IS_PUBLISHED, open_ids

_IS_OPEN = jobs.c.ended_at.is_(None)
_TASKS = select(jobs.c.id, jobs.c.unix_user, tasks.c.attempt, tasks.c.role, tasks.c.replica).join(tasks)


def is_intact(copy: Connection) -> bool:
    return bool(copy.exec_driver_sql("PRAGMA integrity_check(1)").scalar() == "ok")


def job_count(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(jobs).where(IS_PUBLISHED)) or 0


def blobs(connection: Connection) -> Iterable[str]:
    return connection.scalars(select(tree_blobs.c.blob).distinct())


def all_jobs(connection: Connection) -> Iterable[Row[Any, Any]]:
    """Returns each job's `id` and `unix_user`."""
    return connection.execute(select(jobs.c.id, jobs.c.unix_user))


def all_tasks(connection: Connection) -> Iterable[Row[*tuple[Any, ...]]]:
    return connection.execute(_TASKS)


def tasks_of_open_jobs(connection: Connection) -> Iterable[Row[*tuple[Any, ...]]]:
    return connection.execute(_TASKS.where(_IS_OPEN))


def open_jobs_with_outputs(connection: Connection) -> Sequence[str]:
    return _ids(connection, _IS_OPEN, jobs.c.has_outputs)


def open_jobs_with_working_folders(connection: Connection) -> Sequence[str]:
    return _ids(connection, _IS_OPEN, jobs.c.workdir.is_(None), (jobs.c.attempt > 0) | jobs.c.has_outputs)


def cut_off_jobs(connection: Connection) -> Sequence[str]:
    return _ids(connection, jobs.c.cut_off.is_not(None))


def drop_trees_with(connection: Connection, missing_blobs: Iterable[str]) -> None:
    for batch in in_batches(missing_blobs):
        holding = select(tree_blobs.c.tree).where(tree_blobs.c.blob.in_(batch))
        connection.execute(delete(trees).where(trees.c.digest.in_(holding)))


def mark_additions(restored: Connection, database: Database, storage: Storage) -> None:
    """Marks the files that a restore adds, so that the server deletes them if the restore stops halfway.

    Files that are there already are not marked, since they may belong to another database.
    """
    tree = f"restore-{os.urandom(6).hex()}"
    query = select(tree_blobs.c.blob).distinct().execution_options(yield_per=2000)
    for batch in restored.scalars(query).partitions():
        stored = on_blobs(storage, storage.has, batch)
        if missing := [blob for blob, has in zip(batch, stored, strict=True) if not has]:
            with database.write() as connection:
                connection.execute(insert(tree_blobs), [{"tree": tree, "blob": blob} for blob in missing])
                queue_for_gc(connection, [tree], time.time())
    for batch in in_batches(restored.scalars(select(jobs.c.id)), 2000):
        new = {id for id in batch if not storage.names_in(job_key(id))}
        with database.write() as connection:
            known = connection.scalars(select(jobs.c.id).where(jobs.c.id.in_(new)))
            purge.begin(connection, list(new - set(known)))


def mark_leftovers(replaced: Connection, restored: Connection) -> int:
    """Marks the replaced database's files for the server to purge. Returns how many jobs there will be."""
    kept = set(restored.scalars(select(jobs.c.id)))
    for batch in in_batches([each for each in replaced.scalars(select(jobs.c.id)) if each not in kept]):
        restored.execute(upsert(restored, purged_jobs), [{"id": each} for each in batch])
    for rows in replaced.execute(select(tree_blobs).execution_options(yield_per=500)).mappings().partitions():
        restored.execute(upsert(restored, tree_blobs), [dict(row) for row in rows])
        queue_for_gc(restored, [row["tree"] for row in rows], time.time())
    return len(kept)


def hold_saved_outputs(storage: Storage, restored: Connection, until: float) -> None:
    """Keeps the outputs of jobs that have ended since the backup. They claim them when they end again."""
    for job_id in open_ids(restored):
        if marker := output_markers.find(storage, job_id):
            with suppress(FileNotFoundError):
                list_blobs(restored, marker.tree, marker.entries(), until)


def hold_pod_files(storage: Storage, restored: Connection) -> None:
    """Keeps the files that open jobs have saved in the site's own storage since the backup."""
    for job_id in _ids(restored, _IS_OPEN, jobs.c.attempt > 0):
        with suppress(FileNotFoundError), storage.open(saved_key(job_id)) as file:
            saved: dict[str, str] = json.load(file)
            for digest in saved.values():
                list_blobs(restored, digest, entries_of(storage, digest), time.time())
            earlier = [name for name in held_by(restored, job_id) if name[0].isdigit()]
            release(restored, job_id, earlier, time.time())
            hold_for(restored, job_id, saved, time.time())


def _ids(connection: Connection, *conditions: ColumnElement[bool]) -> Sequence[str]:
    return connection.scalars(select(jobs.c.id).where(*conditions)).all()
