"""Finds the versions of a service, which are the jobs of its kind with one name, owner and queue."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, select

from rota.lifecycle.model import Job
from rota.store.db.tables import jobs
from rota.store.jobs.queries import IS_PUBLISHED, open_services


def open_ids(connection: Connection, version: Job) -> list[str]:
    """Returns the versions that have not ended, oldest first."""
    same = version.name, version.owner, version.queue
    return [row.id for row in open_services(connection) if (row.name, row.owner, row.queue) == same]


def newest(connection: Connection, version: Job, removed_at: float | None, limit: int) -> Sequence[str]:
    """Returns the newest of the versions that were removed at this time or, with None, are not removed."""
    same = jobs.c.name == version.name, jobs.c.owner == version.owner, jobs.c.queue == version.queue
    alike = jobs.c.kind == "service", jobs.c.removed_at.is_not_distinct_from(removed_at)
    query = select(jobs.c.id).where(*same, *alike, IS_PUBLISHED)
    return connection.scalars(query.order_by(jobs.c.seq.desc()).limit(limit)).all()


def ended_replicas(connection: Connection, version: str, limit: int) -> Sequence[Row[Any]]:
    """Returns the newest replicas whose end the version has counted."""
    query = select(jobs).where(jobs.c.parent == version, jobs.c.uncounted_by.is_(None))
    return connection.execute(query.order_by(jobs.c.seq.desc()).limit(limit)).all()
