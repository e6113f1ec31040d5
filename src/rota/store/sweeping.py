"""Deletes the trees that nothing refers to, a few blobs at a time, so that new trees never wait for long."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, TypeVar, runtime_checkable

from sqlalchemy import ColumnElement, Connection, delete, exists, func, or_, select, true

from rota.store.database import Database
from rota.store.layout import blob_key
from rota.store.storage import Storage
from rota.store.tables import held_trees, jobs, template_code, tree_blobs, trees, unsettled_trees

_Result = TypeVar("_Result")

_TREES_IN_TURN = 100
_NEAR_BATCH, _FAR_BATCH = 256, 64
_REQUESTS_AT_ONCE = 16


@runtime_checkable
class UploadsInParts(Protocol):
    """A storage that keeps the parts of an interrupted upload."""

    def abort_uploads(self, idle_since: float) -> None: ...


def sweep(database: Database, storage: Storage, now: float | Callable[[], float]) -> None:
    """Deletes the trees that are due and unused, and the blobs that only they hold.

    The trees take turns, so neither a large one nor one that fails holds up the others. With a clock for
    `now`, those that become due meanwhile join in.
    """
    failures: dict[str, OSError] = {}
    while len(failures) < _TREES_IN_TURN:
        moment = now() if callable(now) else now
        due = select(unsettled_trees.c.digest).where(
            unsettled_trees.c.check_after <= moment, unsettled_trees.c.digest.not_in(failures)
        )
        with database.read() as connection:
            digests = connection.scalars(due.limit(_TREES_IN_TURN)).all()
        if not digests:
            break
        for digest in digests:
            try:
                _delete_some(database, storage, digest, moment)
            except OSError as error:
                failures[digest] = error
    if failures:
        raise next(iter(failures.values()))


def settle(database: Database, storage: Storage, digests: Iterable[str], now: float) -> None:
    """Sweeps only these trees, and returns once each is gone, in use or not due."""
    for digest in digests:
        while _delete_some(database, storage, digest, now):
            pass


def next_due(connection: Connection) -> float | None:
    due: float | None = connection.scalar(select(func.min(unsettled_trees.c.check_after)))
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
    """Calls `action` with the key of each blob, side by side where each call is a request."""
    keys = map(blob_key, blobs)
    if storage.is_near or len(blobs) < 2:
        return list(map(action, keys))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(action, keys))


def _delete_some(database: Database, storage: Storage, digest: str, now: float) -> bool:
    """Returns whether some are left. The tree may have been stored again since the last batch."""
    limit = _NEAR_BATCH if storage.is_near else _FAR_BATCH
    this, its_blobs = unsettled_trees.c.digest == digest, tree_blobs.c.tree == digest
    others = tree_blobs.alias()
    is_shared = exists().where(others.c.blob == tree_blobs.c.blob, others.c.tree != digest)
    listed = select(tree_blobs.c.blob, is_shared).where(its_blobs)
    with database.moving_blobs(alone=True):
        with database.write() as connection:
            if not connection.scalar(select(exists().where(this, unsettled_trees.c.check_after <= now))):
                return False
            if connection.scalar(select(is_used(digest))):
                connection.execute(delete(unsettled_trees).where(this))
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
                connection.execute(delete(unsettled_trees).where(this))
    return len(files) == limit
