"""Who did what. Rota only ever adds to it."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, insert, select

from rota.store.prepared import write_rows
from rota.store.tables import audit

_INSERT = insert(audit)


def append(connection: Connection, rows: list[dict[str, object]]) -> None:
    write_rows(connection, _INSERT, rows)


def page(
    connection: Connection, matching: dict[str, str], *, since: float, before: int | None, limit: int
) -> Sequence[Row[Any]]:
    """Newest first."""
    query = select(audit).filter_by(**matching).where(audit.c.at >= since).order_by(audit.c.seq.desc())
    return connection.execute(
        (query if before is None else query.where(audit.c.seq < before)).limit(limit)
    ).all()
