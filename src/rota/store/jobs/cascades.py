"""Stores the requests to groups that have yet to reach all their children."""

from typing import NamedTuple

from sqlalchemy import Connection, delete

from rota.lifecycle.groups import Request
from rota.store.db.database import upsert
from rota.store.db.prepared import execute
from rota.store.db.tables import cascades


class Cascade(NamedTuple):
    job: str
    root: str
    """The root is the workflow that the group belongs to, or else the group itself."""
    request: Request
    last_seq: int = 0
    """The request has reached the children up to this one."""


def load(connection: Connection) -> dict[str, Cascade]:
    rows = execute(connection, "SELECT job, root, last_seq, action, actor, priority FROM cascades")
    return {job: Cascade(job, root, Request(*request), last_seq) for job, root, last_seq, *request in rows}


def save(connection: Connection, cascade: Cascade) -> None:
    job, root, (action, actor, priority), last_seq = cascade
    row = {"job": job, "root": root, "action": action, "actor": actor, "priority": priority}
    connection.execute(upsert(connection, cascades), row | {"last_seq": last_seq})


def forget(connection: Connection, job: str) -> None:
    connection.execute(delete(cascades).where(cascades.c.job == job))
