"""Answers which contents are stored already, so that a client need not send them again."""

from collections.abc import Iterable

from sqlalchemy import Connection, exists, select

from rota.store.jobs import in_batches
from rota.store.tables import tree_blobs, trees


def missing_for(connection: Connection, owner: str, contents: Iterable[str]) -> list[str]:
    """Returns the contents that no tree of this user holds. Knowing a hash grants nothing."""
    missing = []
    is_own = exists().where(trees.c.digest == tree_blobs.c.tree, trees.c.owner == owner)
    for batch in in_batches(dict.fromkeys(contents)):
        query = select(tree_blobs.c.blob).distinct().where(tree_blobs.c.blob.in_(batch), is_own)
        held = set(connection.scalars(query))
        missing += [content for content in batch if content not in held]
    return missing
