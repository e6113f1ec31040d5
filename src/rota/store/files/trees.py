"""Stores code and outputs by content. Each file is kept once, however many trees hold it."""

import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import IO

from sqlalchemy import Connection, delete, exists, func, insert, select

from rota.errors import Unavailable
from rota.snapshot.tree import Entry, manifest_chunks
from rota.store.db.batches import in_batches
from rota.store.db.database import Database, upsert
from rota.store.db.tables import held_trees, tree_blobs, tree_gc_queue, trees
from rota.store.files.layout import blob_key
from rota.store.files.staging import Staging
from rota.store.files.storage import Storage
from rota.store.files.stored import entries_of, open_stored

UNCLAIMED_SECONDS = 24 * 3600
"""An unclaimed tree is kept for this long, so that a job can claim it."""
_BLOB_BATCH = 2000
"""Other writers get their turn between batches of this many blobs."""


class TreeStore:
    def __init__(self, database: Database, storage: Storage, scratch: Path) -> None:
        self._database, self._storage, self._scratch = database, storage, scratch

    @contextmanager
    def staging(self) -> Iterator[Staging]:
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            yield Staging(Path(folder))

    def add(
        self, staging: Staging, entries: list[Entry], owner: str, now: float, *, are_held: bool = False
    ) -> str:
        """Stores a tree. An unstaged file must be stored already, which `are_held` takes on trust."""
        digest, _ = staging.keep_chunks(manifest_chunks(entries))
        # The manifest comes last, so that a crash leaves none whose files are missing.
        for start in range(0, len(entries) or 1, _BLOB_BATCH):
            # A blob is listed first, so that garbage collection spares it, and finds it after a crash.
            with self._database.moving_blobs(alone=False), self._database.write() as connection:
                batch = entries[start : start + _BLOB_BATCH]
                blobs = list_blobs(connection, digest, batch, now + UNCLAIMED_SECONDS) - {digest}
            self._store(staging, {blob for blob in blobs if not are_held or staging.path_of(blob).exists()})
        count, size = _blobs_and_bytes(entries, digest)
        with self._database.moving_blobs(alone=False):
            with self._database.read() as connection:
                listed = connection.scalar(select(func.count()).where(tree_blobs.c.tree == digest))
            if listed != count:
                raise Unavailable("a purge took the same files while they were being stored; try again")
            self._store(staging, {digest})
            with self._database.write() as connection:
                queue_for_gc(connection, [digest], now + UNCLAIMED_SECONDS)
                row = {"digest": digest, "owner": owner, "stored_at": now, "size": size}
                connection.execute(upsert(connection, trees), row)
        return digest

    def _store(self, staging: Staging, blobs: set[str]) -> None:
        files = {blob_key(blob): staging.path_of(blob) for blob in blobs}
        if new := {key: file for key, file in files.items() if not self._storage.has(key)}:
            self._storage.keep(new)

    def hold(self, digest: str, now: float) -> bool:
        """Returns whether the tree still exists. If so, it stays for long enough to be claimed."""
        with self._database.moving_blobs(alone=False):
            with self._database.write() as connection:
                queue_for_gc(connection, [digest], now + UNCLAIMED_SECONDS)
            return self._storage.has(blob_key(digest))

    def entries(self, digest: str) -> list[Entry]:
        return entries_of(self._storage, digest)

    def open(self, entry: Entry) -> IO[bytes]:
        return open_stored(self._storage, entry)


def _blobs_and_bytes(entries: list[Entry], manifest: str) -> tuple[int, int]:
    """Counts distinct blobs, with the manifest but not its bytes. A sort needs less memory than a set."""
    count, size, content = 1, 0, attrgetter("content")
    for digest, alike in groupby(sorted((entry for entry in entries if entry.is_file), key=content), content):
        count, size = count + (digest != manifest), size + next(alike).stored_size
    return count, size


def list_blobs(connection: Connection, digest: str, entries: list[Entry], claim_by: float) -> set[str]:
    """Protects a tree's blobs from garbage collection until `claim_by`, and returns them."""
    blobs = {digest} | {entry.content for entry in entries if entry.is_file}
    queue_for_gc(connection, [digest], claim_by)
    connection.execute(upsert(connection, tree_blobs), [{"tree": digest, "blob": blob} for blob in blobs])
    return blobs


def missing_for(connection: Connection, owner: str, contents: Iterable[str]) -> list[str]:
    """Returns the contents that no tree of this user holds, which the client must therefore send."""
    missing = []
    is_own = exists().where(trees.c.digest == tree_blobs.c.tree, trees.c.owner == owner)
    for batch in in_batches(dict.fromkeys(contents)):
        query = select(tree_blobs.c.blob).distinct().where(tree_blobs.c.blob.in_(batch), is_own)
        held = set(connection.scalars(query))
        missing += [content for content in batch if content not in held]
    return missing


def owns(connection: Connection, owner: str, digest: str) -> bool:
    """Only those who stored a tree may use it: knowing its digest is not enough."""
    return bool(connection.scalar(select(exists().where(trees.c.digest == digest, trees.c.owner == owner))))


def share(connection: Connection, digest: str, owner: str, reader: str) -> None:
    """Shares a tree with a user who may read it, and so could download it and store it again."""
    stored = select(trees).where(trees.c.digest == digest, trees.c.owner == owner)
    for row in connection.execute(stored).mappings().all():
        connection.execute(upsert(connection, trees), {**row, "owner": reader})


def queue_for_gc(connection: Connection, digests: list[str], check_after: float) -> None:
    """Asks garbage collection to check later that some job refers to each of these trees."""
    queued = tree_gc_queue.c
    later = select(queued.digest).where(queued.digest.in_(digests), queued.check_after > check_after)
    rows = [{"digest": d, "check_after": check_after} for d in set(digests) - set(connection.scalars(later))]
    if rows:
        connection.execute(upsert(connection, tree_gc_queue), rows)


def claim(connection: Connection, digests: set[str]) -> None:
    """Records that a job in this transaction refers to each of these trees."""
    if digests:
        connection.execute(delete(tree_gc_queue).where(tree_gc_queue.c.digest.in_(digests)))


def hold_for(connection: Connection, job_id: str, digests: Mapping[str, str], now: float) -> None:
    """Keeps these trees for a job, each under a name, until it releases them or is purged."""
    release(connection, job_id, digests, now)
    if digests:
        rows = [{"job": job_id, "name": name, "digest": digest} for name, digest in digests.items()]
        connection.execute(insert(held_trees), rows)
        claim(connection, set(digests.values()))


def held_by(connection: Connection, job_id: str) -> dict[str, str]:
    rows = connection.execute(select(held_trees).where(held_trees.c.job == job_id))
    return {row.name: row.digest for row in rows}


def release(connection: Connection, job_id: str, names: Collection[str], now: float) -> None:
    for batch in in_batches(names):
        these = held_trees.c.job == job_id, held_trees.c.name.in_(batch)
        digests = connection.scalars(delete(held_trees).where(*these).returning(held_trees.c.digest))
        queue_for_gc(connection, list(digests), now)


def holders_of(connection: Connection, name: str) -> list[str]:
    return list(connection.scalars(select(held_trees.c.job).where(held_trees.c.name == name)))


def drop_hold(connection: Connection, job_id: str, name: str) -> None:
    """Releases a tree without queueing it for collection, since the job also refers to it another way."""
    connection.execute(delete(held_trees).where(held_trees.c.job == job_id, held_trees.c.name == name))
