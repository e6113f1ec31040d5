"""Deletes the trees that nothing refers to, a few blobs at a time, so that new trees never wait for long."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, TypeVar, runtime_checkable

from sqlalchemy import ColumnElement, Connection, delete, exists, func, or_, select, true

from rota.store.db.database import Database
from rota.store.db.tables import held_trees, jobs, template_code, tree_blobs, tree_gc_queue, trees
from rota.store.files.layout import blob_key
from rota.store.files.storage import Storage

_Result = TypeVar("_Result")

_TREES_PER_PASS = 100
_LOCAL_BATCH, _REMOTE_BATCH = 256, 64
_MAX_CONCURRENT_REQUESTS = 16


@runtime_checkable
class UploadsInParts(Protocol):
    """Some storages keep the parts of an interrupted upload until they are asked to abort it."""

    def abort_uploads(self, idle_since: float) -> None: ...


def collect(database: Database, storage: Storage, clock: Callable[[], float]) -> None:
    """Deletes the trees that are due and unused, and the blobs that only they hold.

    The trees take turns, so neither a large one nor one that fails holds up the others. Trees that become
    due meanwhile are included.
    """
    failures: dict[str, OSError] = {}
    while len(failures) < _TREES_PER_PASS:
        now = clock()
        due = select(tree_gc_queue.c.digest).where(tree_gc_queue.c.check_after <= now)
        due = due.where(tree_gc_queue.c.digest.not_in(failures))
        with database.read() as connection:
            digests = connection.scalars(due.limit(_TREES_PER_PASS)).all()
        if not digests:
            break
        for digest in digests:
            try:
                _delete_some(database, storage, digest, now)
            except OSError as error:
                failures[digest] = error
    if failures:
        raise next(iter(failures.values()))


def collect_trees(database: Database, storage: Storage, digests: Iterable[str], now: float) -> None:
    """Collects only these trees, and returns once each is gone, in use or not due."""
    for digest in digests:
        while _delete_some(database, storage, digest, now):
            pass


def next_due(connection: Connection) -> float | None:
    due: float | None = connection.scalar(select(func.min(tree_gc_queue.c.check_after)))
    return due


def is_used(
    digest: ColumnElement[Any] | str, ignoring: ColumnElement[bool] | None = None
) -> ColumnElement[bool]:
    """`ignoring` picks the jobs whose use does not count."""
    columns = jobs.c.code, jobs.c.outputs, jobs.c.model
    by_jobs = [exists().where(column == digest) for column in columns]
    held = exists().where(held_trees.c.digest == digest)
    if ignoring is not None:
        by_jobs = [use.where(ignoring.is_not(true())) for use in by_jobs]
        held = held.where(~exists().where(jobs.c.id == held_trees.c.job, ignoring))
    return or_(*by_jobs, held, exists().where(template_code.c.digest == digest))


def on_blobs(storage: Storage, action: Callable[[str], _Result], blobs: Sequence[str]) -> list[_Result]:
    """Calls `action` with the key of each blob, concurrently if the storage is remote."""
    keys = map(blob_key, blobs)
    if storage.is_local or len(blobs) < 2:
        return list(map(action, keys))
    with ThreadPoolExecutor(_MAX_CONCURRENT_REQUESTS) as pool:
        return list(pool.map(action, keys))


def _delete_some(database: Database, storage: Storage, digest: str, now: float) -> bool:
    """Deletes one batch, and returns whether more are left. The tree may have been stored again meanwhile."""
    limit = _LOCAL_BATCH if storage.is_local else _REMOTE_BATCH
    this, its_blobs = tree_gc_queue.c.digest == digest, tree_blobs.c.tree == digest
    others = tree_blobs.alias()
    is_shared = exists().where(others.c.blob == tree_blobs.c.blob, others.c.tree != digest)
    listed = select(tree_blobs.c.blob, is_shared).where(its_blobs)
    with database.moving_blobs(alone=True):
        with database.write() as connection:
            if not connection.scalar(select(exists().where(this, tree_gc_queue.c.check_after <= now))):
                return False
            if connection.scalar(select(is_used(digest))):
                connection.execute(delete(tree_gc_queue).where(this))
                return False
            connection.execute(delete(trees).where(trees.c.digest == digest))
            manifest = connection.execute(listed.where(tree_blobs.c.blob == digest)).all()
            files = connection.execute(listed.where(tree_blobs.c.blob != digest).limit(limit)).all()
        # The manifest goes first, so that a crash leaves none whose files are missing.
        for rows in (manifest, files):
            on_blobs(storage, storage.delete, [blob for blob, shared in rows if not shared])
        with database.write() as connection:
            done = [row.blob for row in (*manifest, *files)]
            connection.execute(delete(tree_blobs).where(its_blobs, tree_blobs.c.blob.in_(done)))
            if len(files) < limit:
                connection.execute(delete(tree_gc_queue).where(this))
    return len(files) == limit
