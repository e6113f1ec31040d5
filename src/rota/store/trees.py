"""Code and outputs, stored by content. Each file is kept once, however many trees hold it."""

import hashlib
import os
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import IO

from sqlalchemy import Connection, delete, exists, insert, select

from rota.snapshot.tree import Entry, decode, encode
from rota.store.database import Database, upsert
from rota.store.jobs import in_batches
from rota.store.layout import blob_key
from rota.store.storage import Storage
from rota.store.tables import held_trees, tree_blobs, trees, unsettled_trees

UNCLAIMED_SECONDS = 24 * 3600
"""How long a tree is kept for a job to claim it."""
_CHUNK = 1024 * 1024


class Staging:
    """Files on their way in. None is stored unless the whole tree is."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def keep(self, content: IO[bytes]) -> tuple[str, int]:
        digest, size = hashlib.sha256(), 0
        with (self.folder / "partial").open("wb") as copy:
            while chunk := content.read(_CHUNK):
                digest.update(chunk)
                size += copy.write(chunk)
        os.replace(copy.name, self.folder / digest.hexdigest())
        return digest.hexdigest(), size


class TreeStore:
    def __init__(self, database: Database, storage: Storage, scratch: Path) -> None:
        self._database = database
        self._storage = storage
        self._scratch = scratch

    @contextmanager
    def staging(self) -> Iterator[Staging]:
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            yield Staging(Path(folder))

    def add(self, staging: Staging, entries: list[Entry], owner: str, now: float) -> str:
        digest, _ = staging.keep(BytesIO(encode(entries)))
        with self._database.moving_blobs(alone=False):
            # The blobs are listed before they exist, so that a crash leaves none that a sweep cannot find.
            with self._database.write() as connection:
                blobs = list_blobs(connection, digest, entries, now + UNCLAIMED_SECONDS)
            files = {blob_key(blob): staging.folder / blob for blob in blobs}
            self._storage.keep({key: file for key, file in files.items() if not self._storage.has(key)})
            with self._database.write() as connection:
                size = sum(entry.size for entry in entries)
                row = {"digest": digest, "owner": owner, "stored_at": now, "size": size}
                connection.execute(upsert(connection, trees), row)
        return digest

    def hold(self, digest: str, now: float) -> bool:
        """Whether the tree is still there. If so, it stays for long enough to be claimed."""
        with self._database.moving_blobs(alone=False):
            with self._database.write() as connection:
                unsettle(connection, [digest], now + UNCLAIMED_SECONDS)
            return self._storage.has(blob_key(digest))

    def entries(self, digest: str) -> list[Entry]:
        with self._storage.open(blob_key(digest)) as manifest:
            return decode(manifest.read())

    def open(self, entry: Entry) -> IO[bytes]:
        return self._storage.open(blob_key(entry.content))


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
