"""Stores the audit log, which Rota only ever appends to."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from sqlalchemy import JSON, Connection, Row, func, insert, literal, select

from rota.store.db.prepared import write_rows
from rota.store.db.tables import audit

_INSERT = insert(audit)
_SHARED = ("at", "actor", "action", "detail", "allowed", "address")
_MIN_ALIKE = 50


def append(connection: Connection, rows: list[dict[str, object]]) -> None:
    singles = []
    for values, alike in groupby(rows, key=itemgetter(*_SHARED)):
        if len(entries := list(alike)) < _MIN_ALIKE:
            singles += entries
            continue
        # One statement takes the entries of a large batch, which PostgreSQL would take slowly one by one.
        split = func.json_each if connection.dialect.name == "sqlite" else func.json_array_elements_text
        targets = split(literal([each["target"] for each in entries], JSON)).table_valued("value")
        source = select(*map(literal, values), targets.c.value)
        connection.execute(_INSERT.from_select([*_SHARED, "target"], source))
    write_rows(connection, _INSERT, singles)


def page(
    connection: Connection, matching: dict[str, str], *, since: float, before: int | None, limit: int
) -> Sequence[Row[Any]]:
    query = select(audit).filter_by(**matching).where(audit.c.at >= since).order_by(audit.c.seq.desc())
    query = query if before is None else query.where(audit.c.seq < before)
    return connection.execute(query.limit(limit)).all()
