"""Keeps the last value of each job's metrics, which lists show and sort by."""

import math
from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import Connection, delete, insert, select

from rota.lifecycle.model import Job
from rota.store.db.prepared import select_in, write_rows
from rota.store.db.tables import jobs, last_values, unread_metrics

_INSERT = insert(last_values)


def unread(connection: Connection, limit: int) -> dict[str, list[int]]:
    """Returns the entries of the jobs that have stopped since their metrics were read, the latest first."""
    entries: dict[str, list[int]] = {}
    for seq, job in connection.execute(
        select(unread_metrics).order_by(unread_metrics.c.seq.desc()).limit(limit)
    ):
        entries.setdefault(job, []).append(seq)
    return entries


def replace(connection: Connection, found: Sequence[tuple[Job, Mapping[str, float]]]) -> set[str]:
    """Stores the values of each job. Returns the ids of those that have changed since they were loaded."""
    if not found:
        return set()
    ids = [job.id for job, _ in found]
    versions = dict(select_in(connection, "SELECT id, version FROM jobs WHERE id IN", ids))
    current = [(job, values) for job, values in found if versions.get(job.id) == job.version]
    connection.execute(delete(last_values).where(last_values.c.job.in_([job.seq for job, _ in current])))
    rows = [
        {"job": job.seq, "name": name, "value": None if math.isnan(value) else value}
        for job, values in current
        for name, value in values.items()
    ]
    write_rows(connection, _INSERT, rows)
    return set(ids) - {job.id for job, _ in current}


def mark_read(connection: Connection, entries: Collection[int]) -> None:
    connection.execute(delete(unread_metrics).where(unread_metrics.c.seq.in_(entries)))


def values_of(
    connection: Connection, seqs: Collection[int], names: Collection[str]
) -> dict[tuple[int, str], float]:
    query = select(last_values).where(last_values.c.job.in_(seqs), last_values.c.name.concat("").in_(names))
    return {
        (job, name): math.nan if value is None else value for job, name, value in connection.execute(query)
    }


def names_of(connection: Connection, seqs: Collection[int]) -> list[str]:
    return sorted(
        connection.scalars(select(last_values.c.name).where(last_values.c.job.in_(seqs)).distinct())
    )


UNREAD_JOBS = select(jobs.c.seq).join_from(unread_metrics, jobs, jobs.c.id == unread_metrics.c.job)
