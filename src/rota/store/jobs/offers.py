"""Tracks other sites' jobs that nobody here has approved, and the storage that they take."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, Text, cast, delete, exists, func, insert, select, update

from rota.lifecycle.model import owner_for
from rota.store.db.tables import jobs, offers, projects, submissions, trees
from rota.store.files.garbage import is_used
from rota.store.files.trees import queue_for_gc
from rota.store.jobs import space

_WITH_JOBS = offers.join(jobs)


def add(connection: Connection, seq: int, peer: str) -> None:
    """Starts to track an offer. Its job must be stored already."""
    lengths = map(func.length, (submissions.c.source, submissions.c.spec, cast(jobs.c.federation_spec, Text)))
    query = select(*lengths).join_from(jobs, submissions).where(jobs.c.seq == seq)
    size = sum(connection.execute(query).one())
    row = {"job": seq, "peer": peer, "text_bytes": size, "code_bytes": 0, "has_ended": False}
    connection.execute(insert(offers), row)


def unlisted(connection: Connection) -> Sequence[Row[Any, Any, Any]]:
    """Returns other sites' jobs that never ran and have no row, as an earlier release left them."""
    owners = [owner_for(name) for name in connection.scalars(select(projects.c.name))]
    has_no_row = ~exists().where(offers.c.job == jobs.c.seq)
    wanted = jobs.c.owner.in_(owners), jobs.c.approval.is_not(None), jobs.c.attempt == 0, has_no_row
    query = select(jobs.c.seq, jobs.c.federation_spec, jobs.c.approval).where(*wanted)
    return connection.execute(query).all()


def listing(connection: Connection) -> Sequence[Row[Any]]:
    """Returns the tracked offers, newest first."""
    columns = jobs.c.id, jobs.c.code, jobs.c.approval, jobs.c.submitted_at, jobs.c.ended_at
    query = select(offers, *columns).select_from(_WITH_JOBS).order_by(offers.c.job.desc())
    return connection.execute(query).all()


def waiting(connection: Connection, peer: str) -> tuple[int, int]:
    """Returns the number of the peer's open offers, and the bytes of their text."""
    query = select(func.count(), func.sum(offers.c.text_bytes)).filter_by(peer=peer, has_ended=False)
    count, size = connection.execute(query).one()
    return count, int(size or 0)


def code_of_others(connection: Connection, seq: int) -> int | None:
    """Returns the bytes of code that the same peer's other offers keep, or None if the job is approved."""
    if (peer := connection.scalar(select(offers.c.peer).filter_by(job=seq))) is None:
        return None
    others = offers.c.peer == peer, offers.c.job != seq, jobs.c.code.is_not(None)
    sizes = select(func.max(offers.c.code_bytes)).select_from(_WITH_JOBS).where(*others)
    return sum(connection.scalars(sizes.group_by(jobs.c.code)))


def charge(connection: Connection, seq: int, size: int) -> None:
    connection.execute(update(offers).filter_by(job=seq).values(code_bytes=size))


def remove(connection: Connection, seq: int) -> None:
    connection.execute(delete(offers).filter_by(job=seq))


def end(connection: Connection, offer: Row[Any], now: float) -> None:
    """Releases an ended offer's code. Any other offer of the same code takes over the charge."""
    if offer.code:
        size = connection.scalar(select(offers.c.code_bytes).filter_by(job=offer.job))
        alike = offers.c.job.in_(select(jobs.c.seq).where(jobs.c.code == offer.code))
        connection.execute(update(offers).where(alike, offers.c.code_bytes < size).values(code_bytes=size))
        connection.execute(update(jobs).where(jobs.c.seq == offer.job).values(code=None))
        release(connection, offer.code, now)
    connection.execute(update(offers).filter_by(job=offer.job).values(has_ended=True, code_bytes=0))


def release(connection: Connection, digest: str, now: float) -> None:
    """Marks the tree for garbage collection, unless a job uses it or a user may be about to claim it."""
    queue_for_gc(connection, [digest], now)
    this, is_of_a_project = trees.c.digest == digest, trees.c.owner.startswith(owner_for(""))
    # The project's ownership goes too, or a new offer could keep the tree without being charged.
    connection.execute(delete(trees).where(this, is_of_a_project, ~is_used(digest)))
    if not connection.scalar(select(exists().where(this, ~is_of_a_project))):
        space.make_due(connection, [digest], now)
