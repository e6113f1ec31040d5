"""Deletes the trees that nothing refers to."""

from sqlalchemy import delete, exists, select

from rota.store.database import Database
from rota.store.layout import blob_key
from rota.store.storage import Storage
from rota.store.tables import held_trees, jobs, template_code, tree_blobs, trees, unsettled_trees


def sweep(database: Database, storage: Storage, now: float) -> None:
    """Deletes the trees that no job refers to, and the blobs that only they hold."""
    with database.read() as connection:
        due = select(unsettled_trees.c.digest).where(unsettled_trees.c.check_after <= now)
        digests = connection.scalars(due).all()
    for digest in digests:
        with database.moving_blobs(alone=True):
            _settle(database, storage, digest, now)


def _settle(database: Database, storage: Storage, digest: str, now: float) -> None:
    this = unsettled_trees.c.digest == digest
    with database.write() as connection:
        if not connection.scalar(select(exists().where(this, unsettled_trees.c.check_after <= now))):
            return
        of_a_job = exists().where(
            (jobs.c.code == digest) | (jobs.c.outputs == digest) | (jobs.c.model == digest)
        )
        is_held = exists().where(held_trees.c.digest == digest)
        if connection.scalar(select(of_a_job | is_held | exists().where(template_code.c.digest == digest))):
            connection.execute(delete(unsettled_trees).where(this))
            return
        connection.execute(delete(trees).where(trees.c.digest == digest))
        others = tree_blobs.alias()
        shared = exists().where(others.c.blob == tree_blobs.c.blob, others.c.tree != digest)
        blobs = connection.scalars(
            select(tree_blobs.c.blob).where(tree_blobs.c.tree == digest, ~shared)
        ).all()
    # The manifest goes first, so that a crash leaves none whose files are missing.
    for blob in sorted(blobs, key=lambda blob: blob != digest):
        storage.delete(blob_key(blob))
    with database.write() as connection:
        connection.execute(delete(tree_blobs).where(tree_blobs.c.tree == digest))
        connection.execute(delete(unsettled_trees).where(this))
