"""Code and outputs, stored by content. Each file is kept once, however many trees hold it."""

import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import IO

from sqlalchemy import Connection, delete, exists, func, insert, select

from rota.errors import Unavailable
from rota.snapshot.tree import Entry, manifest_pieces
from rota.store.database import Database, upsert
from rota.store.jobs import in_batches
from rota.store.layout import blob_key
from rota.store.staging import Staging
from rota.store.storage import Storage
from rota.store.stored import entries_of, open_stored
from rota.store.tables import held_trees, tree_blobs, trees, unsettled_trees

UNCLAIMED_SECONDS = 24 * 3600
"""How long a tree is kept for a job to claim it."""
_BLOBS_AT_ONCE = 2000
"""Other writers get their turn between batches of this many."""


class TreeStore:
    def __init__(self, database: Database, storage: Storage, scratch: Path) -> None:
        self._database = database
        self._storage = storage
        self._scratch = scratch

    @contextmanager
    def staging(self) -> Iterator[Staging]:
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            yield Staging(Path(folder))

    def add(
        self, staging: Staging, entries: list[Entry], owner: str, now: float, *, are_held: bool = False
    ) -> str:
        """A file that is not staged must be stored already. If those `are_held`, that is taken on trust."""
        digest, _ = staging.keep_pieces(manifest_pieces(entries))
        # The manifest comes last, so that a crash leaves none whose files are missing.
        for start in range(0, len(entries) or 1, _BLOBS_AT_ONCE):
            # A blob is listed before it is stored. No sweep then takes it, and one finds it after a crash.
            with self._database.moving_blobs(alone=False), self._database.write() as connection:
                batch = entries[start : start + _BLOBS_AT_ONCE]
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
                unsettle(connection, [digest], now + UNCLAIMED_SECONDS)
                row = {"digest": digest, "owner": owner, "stored_at": now, "size": size}
                connection.execute(upsert(connection, trees), row)
        return digest

    def _store(self, staging: Staging, blobs: set[str]) -> None:
        files = {blob_key(blob): staging.path_of(blob) for blob in blobs}
        if new := {key: file for key, file in files.items() if not self._storage.has(key)}:
            self._storage.keep(new)

    def hold(self, digest: str, now: float) -> bool:
        """Whether the tree is still there. If so, it stays for long enough to be claimed."""
        with self._database.moving_blobs(alone=False):
            with self._database.write() as connection:
                unsettle(connection, [digest], now + UNCLAIMED_SECONDS)
            return self._storage.has(blob_key(digest))

    def entries(self, digest: str) -> list[Entry]:
        return entries_of(self._storage, digest)

    def open(self, entry: Entry) -> IO[bytes]:
        return open_stored(self._storage, entry)


def _blobs_and_bytes(entries: list[Entry], manifest: str) -> tuple[int, int]:
    """Counts distinct blobs, with the manifest but not its bytes. A sort needs less room than a set."""
    count, size, content = 1, 0, attrgetter("content")
    for digest, alike in groupby(sorted((entry for entry in entries if entry.is_file), key=content), content):
        count, size = count + (digest != manifest), size + next(alike).stored_size
    return count, size


def list_blobs(connection: Connection, digest: str, entries: list[Entry], claim_by: float) -> set[str]:
    """Keeps a tree's blobs from the sweep until then, and returns them."""
    blobs = {digest} | {entry.content for entry in entries if entry.is_file}
    unsettle(connection, [digest], claim_by)
    connection.execute(upsert(connection, tree_blobs), [{"tree": digest, "blob": blob} for blob in blobs])
    return blobs


def owns(connection: Connection, owner: str, digest: str) -> bool:
    """Only those who stored a tree may use it: knowing its digest is not enough."""
    return bool(connection.scalar(select(exists().where(trees.c.digest == digest, trees.c.owner == owner))))


def share(connection: Connection, digest: str, owner: str, reader: str) -> None:
    """With one who may read it, and so could download it and store it again."""
    stored = select(trees).where(trees.c.digest == digest, trees.c.owner == owner)
    for row in connection.execute(stored).mappings().all():
        connection.execute(upsert(connection, trees), {**row, "owner": reader})


def unsettle(connection: Connection, digests: list[str], check_after: float) -> None:
    """Asks a later sweep to check that some job refers to each of these trees."""
    later = select(unsettled_trees.c.digest).where(
        unsettled_trees.c.digest.in_(digests), unsettled_trees.c.check_after > check_after
    )
    rows = [{"digest": d, "check_after": check_after} for d in set(digests) - set(connection.scalars(later))]
    if rows:
        connection.execute(upsert(connection, unsettled_trees), rows)


def claim(connection: Connection, digests: set[str]) -> None:
    """Says that a job in this transaction refers to each of these trees."""
    if digests:
        connection.execute(delete(unsettled_trees).where(unsettled_trees.c.digest.in_(digests)))


def hold_for(connection: Connection, job_id: str, digests: Mapping[str, str], now: float) -> None:
    """Keeps these trees for a job, each under a name, until it lets go of them or is purged."""
    let_go(connection, job_id, digests, now)
    if digests:
        rows = [{"job": job_id, "name": name, "digest": digest} for name, digest in digests.items()]
        connection.execute(insert(held_trees), rows)
        claim(connection, set(digests.values()))


def held_by(connection: Connection, job_id: str) -> dict[str, str]:
    rows = connection.execute(select(held_trees).where(held_trees.c.job == job_id))
    return {row.name: row.digest for row in rows}


def let_go(connection: Connection, job_id: str, names: Collection[str], now: float) -> None:
    for batch in in_batches(names):
        these = held_trees.c.job == job_id, held_trees.c.name.in_(batch)
        digests = connection.scalars(delete(held_trees).where(*these).returning(held_trees.c.digest))
        unsettle(connection, list(digests), now)


def holders_of(connection: Connection, name: str) -> list[str]:
    return list(connection.scalars(select(held_trees.c.job).where(held_trees.c.name == name)))


def forget_hold(connection: Connection, job_id: str, name: str) -> None:
    """As `let_go`, for a tree that the job refers to in another way too."""
    connection.execute(delete(held_trees).where(held_trees.c.job == job_id, held_trees.c.name == name))
