"""Stores and reads what the backend made of each attempt."""

import json
import zlib
from typing import Any

from sqlalchemy import Connection, select

from rota.lifecycle.model import Job, Task
from rota.store.db.tables import attempts


def pack(rendering: dict[str, Any]) -> bytes:
    # Every task's variables list all its peers, which compresses to almost nothing.
    return zlib.compress(json.dumps(rendering).encode(), 1)


def load_renderings(
    connection: Connection, seq: int, attempt: int | None = None
) -> dict[int, dict[str, Any]]:
    query = select(attempts).where(attempts.c.job == seq).order_by(attempts.c.attempt)
    if attempt is not None:
        query = query.where(attempts.c.attempt == attempt)
    return {row.attempt: json.loads(zlib.decompress(row.rendering)) for row in connection.execute(query)}


def replace_rendering(connection: Connection, job: Job, rendering: dict[str, Any]) -> None:
    latest = attempts.update().filter_by(job=job.seq, attempt=job.attempt)
    connection.execute(latest.values(rendering=pack(rendering)))


def named_ports(connection: Connection, job: Job) -> list[dict[str, int]]:
    """Returns the ports of each task of the latest attempt, or an empty list if no task has any."""
    return list(load_renderings(connection, job.seq, job.attempt)[job.attempt].get("named_ports", []))


def first_port(connection: Connection, job: Job, task: Task, name: str) -> int:
    return named_ports(connection, job)[task.position][name]
