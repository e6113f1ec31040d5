"""Code and outputs, stored by content. Each file is kept once, however many trees hold it."""

import hashlib
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import IO

from sqlalchemy import Connection, delete, exists, select

from rota.snapshot.tree import Entry, decode, encode
from rota.store.database import Database, upsert
from rota.store.disk import sync
from rota.store.layout import Layout
from rota.store.tables import jobs, tree_blobs, trees, unsettled_trees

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
    def __init__(self, database: Database, layout: Layout) -> None:
        self._database = database
        self._layout = layout
        # Held while blobs come or go, so that a sweep never takes one that a new tree counts on.
        self._moving = threading.Lock()

    @contextmanager
    def staging(self) -> Iterator[Staging]:
        with tempfile.TemporaryDirectory(dir=self._layout.scratch) as folder:
            yield Staging(Path(folder))

    def add(self, staging: Staging, entries: list[Entry], owner: str, now: float) -> str:
        digest, _ = staging.keep(BytesIO(encode(entries)))
        blobs = {digest} | {entry.content for entry in entries if entry.is_file}
        for blob in blobs:
            if not self._layout.blob(blob).exists():
                sync(staging.folder / blob)
        with self._moving:
            # The blobs are listed before they exist, so that a crash leaves none that a sweep cannot find.
            with self._database.write() as connection:
                unsettle(connection, [digest], now + UNCLAIMED_SECONDS)
                connection.execute(
                    upsert(connection, tree_blobs), [{"tree": digest, "blob": b} for b in blobs]
                )
            self._move_in(staging, blobs)
            with self._database.write() as connection:
                connection.execute(
                    upsert(connection, trees), {"digest": digest, "owner": owner, "stored_at": now}
                )
        return digest

    def entries(self, digest: str) -> list[Entry]:
        return decode(self._layout.blob(digest).read_bytes())

    def open(self, entry: Entry) -> IO[bytes]:
        return self._layout.blob(entry.content).open("rb")

    def sweep(self, now: float) -> None:
        """Deletes the trees that no job refers to, and the blobs that only they hold."""
        with self._database.read() as connection:
            due = select(unsettled_trees.c.digest).where(unsettled_trees.c.check_after <= now)
            digests = connection.scalars(due).all()
        for digest in digests:
            with self._moving:
                self._settle(digest, now)

    def _settle(self, digest: str, now: float) -> None:
        this = unsettled_trees.c.digest == digest
        with self._database.write() as connection:
            if not connection.scalar(select(exists().where(this, unsettled_trees.c.check_after <= now))):
                return
            if connection.scalar(
                select(exists().where((jobs.c.code == digest) | (jobs.c.outputs == digest)))
            ):
                connection.execute(delete(unsettled_trees).where(this))
                return
            connection.execute(delete(trees).where(trees.c.digest == digest))
            others = tree_blobs.alias()
            shared = exists().where(others.c.blob == tree_blobs.c.blob, others.c.tree != digest)
            blobs = connection.scalars(
                select(tree_blobs.c.blob).where(tree_blobs.c.tree == digest, ~shared)
            ).all()
        for blob in blobs:
            self._layout.blob(blob).unlink(missing_ok=True)
        with self._database.write() as connection:
            connection.execute(delete(tree_blobs).where(tree_blobs.c.tree == digest))
            connection.execute(delete(unsettled_trees).where(this))

    def _move_in(self, staging: Staging, blobs: set[str]) -> None:
        folders = set()
        for blob in blobs:
            if not (target := self._layout.blob(blob)).exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                (staging.folder / blob).replace(target)
                folders |= {target.parent, self._layout.blobs}
        for folder in folders:
            sync(folder)


def owns(connection: Connection, owner: str, digest: str) -> bool:
    """Only those who stored a tree may use it: knowing its digest is not enough."""
    return bool(connection.scalar(select(exists().where(trees.c.digest == digest, trees.c.owner == owner))))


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
