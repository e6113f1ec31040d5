from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any, cast

from sqlalchemy import ColumnElement, Connection, Row, Select, Subquery, Table
from sqlalchemy.sql import bindparam, case, desc, exists, func, literal, select, true, union, union_all

from rota.store.db.batches import in_batches
from rota.store.db.database import Database
from rota.store.db.tables import held_trees, jobs, template_code, tree_blobs, tree_gc_queue, trees
from rota.store.files.garbage import is_used, on_blobs
from rota.store.files.storage import Storage
from rota.store.files.trees import UNCLAIMED_SECONDS
from rota.store.jobs.queries import Visibility

Jobs = ColumnElement[bool]
Digests = Select[Any]

_PAGE = 2000
_HELD_KIND = case(
    (held_trees.c.name.startswith("input/") | (held_trees.c.name == "stdin"), "inputs"),
    (held_trees.c.name == "checkpoints", "checkpoints"),
    else_="working_files",
)


def seen_by(visibility: Visibility | None) -> Jobs:
    return visibility.condition() if visibility else true()


def ended_before(at: float) -> Jobs:
    return jobs.c.ended_at < at


def removed(which: Jobs) -> Jobs:
    return which & jobs.c.removed_at.is_not(None)


def members(connection: Connection, which: Jobs) -> Sequence[Row[Any, Any, Any]]:
    """Returns each job's `id`, `ended_at` and `kept_bytes`."""
    return connection.execute(select(jobs.c.id, jobs.c.ended_at, jobs.c.kept_bytes).where(which)).all()


def unmeasured_ids(connection: Connection, which: Jobs) -> set[str]:
    return set(connection.scalars(select(jobs.c.id).where(which, jobs.c.kept_bytes.is_(None))))


def tree_digests(connection: Connection, which: Jobs) -> list[str]:
    return list(connection.scalars(trees_of(which)))


def is_stopping(connection: Connection, job_id: str) -> bool:
    """Returns whether a job is removed, but it or one of its family has yet to end and be counted."""
    is_open = jobs.c.ended_at.is_(None) | jobs.c.uncounted_by.is_not(None)
    return _any(connection, removed(jobs.c.id == job_id)) and _any(connection, family_of(job_id) & is_open)


def are_all_removed(connection: Connection, which: Jobs) -> bool:
    return not _any(connection, which & jobs.c.removed_at.is_(None))


def _any(connection: Connection, which: Jobs) -> bool:
    return bool(connection.scalar(select(exists().where(which))))


def family_of(*ids: str) -> Jobs:
    """Picks these jobs and all below them. A workflow's sweep has trials, and nothing goes deeper."""
    child = jobs.alias()
    below = select(child.c.id).where(child.c.parent.in_(ids))
    return jobs.c.id.in_(ids) | jobs.c.parent.in_(ids) | jobs.c.parent.in_(below)


def trees_of(which: Jobs) -> Digests:
    return select(_uses(which, literal("")).c.digest).distinct()


def bytes_by_kind(connection: Connection, which: Jobs) -> dict[str, int]:
    uses = _uses(which, literal(""))
    sums = select(uses.c.kind, func.sum(_size_of(uses.c.digest))).group_by(uses.c.kind)
    return {kind: int(size or 0) for kind, size in connection.execute(sums)}


def kept_bytes(connection: Connection, which: Jobs) -> int:
    return int(connection.scalar(select(func.sum(jobs.c.kept_bytes)).where(which)) or 0)


def largest(connection: Connection, visibility: Visibility | None, limit: int) -> dict[str, int]:
    """Returns the largest jobs by what is recorded of them. A workflow or sweep includes its jobs."""
    ranked = _recorded_sizes(seen_by(visibility), _top(visibility)).order_by(desc("size"), "top").limit(limit)
    return {id: int(size) for id, size in connection.execute(ranked)}


def sizes_of(connection: Connection, visibility: Visibility | None, ids: Collection[str]) -> dict[str, int]:
    """Returns what `largest` would say of these jobs."""
    seen, top = seen_by(visibility), _top(visibility)
    queries = (_recorded_sizes(seen & family_of(*batch), top) for batch in in_batches(ids))
    return {id: int(size) for query in queries for id, size in connection.execute(query)}


def tops_of(connection: Connection, visibility: Visibility | None, ids: Collection[str]) -> dict[str, str]:
    """Returns for each job the one under which `largest` counts it."""
    queries = (select(jobs.c.id, _top(visibility)).where(jobs.c.id.in_(batch)) for batch in in_batches(ids))
    return {id: top for query in queries for id, top in connection.execute(query)}


def unmeasured(database: Database, which: Jobs) -> Iterator[list[str]]:
    last = 0
    wanted = select(jobs.c.seq, jobs.c.id).where(which, jobs.c.kept_bytes.is_(None), jobs.c.attempt > 0)
    while True:
        with database.read() as connection:
            page = connection.execute(wanted.where(jobs.c.seq > last).order_by(jobs.c.seq).limit(500)).all()
        if not page:
            return
        yield [row.id for row in page]
        last = page[-1].seq


def record(database: Database, sizes: dict[str, int]) -> None:
    if sizes:
        change = jobs.update().where(jobs.c.id == bindparam("job")).values(kept_bytes=bindparam("size"))
        with database.write() as connection:
            connection.execute(change, [{"job": id, "size": size} for id, size in sizes.items()])


def only_used_by(which: Jobs, uploads: Collection[str] = ()) -> Digests:
    theirs = union(trees_of(which), select(trees.c.digest).where(trees.c.digest.in_(uploads))).subquery()
    return select(theirs.c.digest).where(~is_used(theirs.c.digest, ignoring=which))


def used_by_no_job() -> Digests:
    """Picks templates' code, uploads that await their job, and trees that await garbage collection."""
    found = union(select(tree_gc_queue.c.digest), select(template_code.c.digest)).subquery()
    uses = (jobs.c.code, jobs.c.outputs, jobs.c.model, held_trees.c.digest)
    return select(found.c.digest).where(*(~exists().where(column == found.c.digest) for column in uses))


def uploads_for(connection: Connection, which: Jobs) -> list[str]:
    """Returns the trees that were uploaded as these jobs' code, and still wait for a job to claim them.

    The folders of a job's roles are uploaded apart, and the job claims only the tree that joins them.
    Taking one away is safe, since a submission that finds its code missing uploads it again.
    """
    codes = select(jobs.c.code).where(which)
    own, other = tree_blobs.alias(), tree_blobs.alias()
    is_in_code = exists().where(other.c.blob == own.c.blob, other.c.tree.in_(codes))
    has_other_files = exists().where(own.c.tree == trees.c.digest, own.c.blob != own.c.tree, ~is_in_code)
    is_owners = jobs.c.owner == trees.c.owner, jobs.c.code.is_not(None)
    is_earlier = exists().where(which, *is_owners, jobs.c.submitted_at >= trees.c.stored_at)
    # A later `check_after` belongs to an upload that is under way.
    is_upload = exists().where(
        trees.c.digest == tree_gc_queue.c.digest,
        tree_gc_queue.c.check_after <= trees.c.stored_at + UNCLAIMED_SECONDS,
        trees.c.size > 0,
        trees.c.digest.in_(codes) | (is_earlier & ~has_other_files),
    )
    is_free = ~is_used(tree_gc_queue.c.digest, ignoring=which)
    return list(connection.scalars(select(tree_gc_queue.c.digest).where(is_upload, is_free)))


def make_due(connection: Connection, digests: Collection[str], now: float) -> None:
    for batch in in_batches(digests):
        these = tree_gc_queue.c.digest.in_(batch)
        connection.execute(tree_gc_queue.update().where(these).values(check_after=now))


def stored_bytes(database: Database, storage: Storage, digests: Digests, *, alone: bool = False) -> int:
    """Counts a file once, however many of these trees hold it. With `alone`, it must be in no other tree.

    The database has the size of each tree, so only the files that are shared are looked up in the storage.
    """
    chosen = digests.subquery()
    copies: Any = func.count() - 1
    if alone:
        other = tree_blobs.alias()
        elsewhere = exists().where(other.c.blob == tree_blobs.c.blob, other.c.tree.not_in(digests))
        copies = func.count() - case((elsewhere, 0), else_=1)
    is_chosen = tree_blobs.c.tree.in_(digests), exists().where(trees.c.digest == tree_blobs.c.tree)
    by_blob = select(tree_blobs.c.blob, copies).where(*is_chosen).group_by(tree_blobs.c.blob)
    with database.read() as connection:
        total = int(connection.scalar(select(func.sum(_size_of(chosen.c.digest))).select_from(chosen)) or 0)
        shared = connection.execute(by_blob.having(copies > 0)).all()
    for page in in_batches(shared, _PAGE):
        sizes = on_blobs(storage, partial(_blob_size, storage), [blob for blob, _ in page])
        total -= sum(size * count for size, (_, count) in zip(sizes, page, strict=True))
    return max(total, 0)


def _blob_size(storage: Storage, key: str) -> int:
    try:
        return storage.size(key)
    except FileNotFoundError:
        return 0


def _size_of(digest: ColumnElement[Any]) -> ColumnElement[Any]:
    return select(func.max(trees.c.size)).where(trees.c.digest == digest).scalar_subquery()


def _uses(which: Jobs, top: ColumnElement[Any], *, unindexed: bool = False) -> Subquery:
    """Returns a subquery with a row for each `top`, kind of file and tree."""
    columns = {"code": jobs.c.code, "outputs": jobs.c.outputs, "inputs": jobs.c.model}
    own = []
    for kind, column in columns.items():
        uses = select(top.label("top"), literal(kind).label("kind"), column.label("digest"))
        own.append(uses.where(which, (column.concat("") if unindexed else column).is_not(None)))
    held = select(top, _HELD_KIND, held_trees.c.digest).where(jobs.c.id == held_trees.c.job, which)
    return union(*own, held).subquery()


def _top(visibility: Visibility | None) -> ColumnElement[Any]:
    """Selects the id of a job's highest visible ancestor, or else its own."""
    parent, grandparent = jobs.alias(), jobs.alias()
    above = select(func.coalesce(parent.c.parent, parent.c.id))
    if visibility:
        sees_parent = visibility.condition(cast(Table, parent))
        sees_grandparent = visibility.condition(cast(Table, grandparent))
        above = select(case((sees_grandparent, grandparent.c.id), (sees_parent, parent.c.id)))
        above = above.outerjoin_from(parent, grandparent, grandparent.c.id == parent.c.parent)
    found = above.where(parent.c.id == jobs.c.parent).correlate(jobs).scalar_subquery()
    return case((jobs.c.parent.is_(None), jobs.c.id), else_=func.coalesce(found, jobs.c.id))


def _recorded_sizes(which: Jobs, top: ColumnElement[Any]) -> Select[Any, Any]:
    # With the index on a digest, SQLite would jump from row to row, which takes longer than reading all.
    uses = _uses(which, top, unindexed=True)
    parts = union_all(
        select(uses.c.top, _size_of(uses.c.digest).label("part")),
        select(top, jobs.c.kept_bytes).where(which, jobs.c.kept_bytes > 0),
    ).subquery()
    return select(parts.c.top, func.coalesce(func.sum(parts.c.part), 0).label("size")).group_by(parts.c.top)
