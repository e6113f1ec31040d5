"""Writes that are made for every job. Each is compiled once, and its rows go straight to the driver."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection, Dialect, Insert, Update

_Row = Mapping[str, Any]


def write_rows(connection: Connection, statement: Insert | Update, rows: Sequence[_Row]) -> None:
    """All rows have the same keys, and the table has no defaults of SQLAlchemy's."""
    if rows:
        sql, convert = _compiled(statement, tuple(rows[0]), connection.dialect)
        connection.exec_driver_sql(sql, [convert(row) for row in rows])


@lru_cache(maxsize=1000)
def _compiled(
    statement: Insert | Update, keys: tuple[str, ...], dialect: Dialect
) -> tuple[str, Callable[[_Row], Any]]:
    compiled: Any = statement.compile(dialect=dialect, column_keys=list(keys), for_executemany=True)
    names = compiled.positiontup or keys
    types = (compiled.binds[name].type.dialect_impl(dialect) for name in names)
    converters = [
        (at, converter) for at, each in enumerate(types) if (converter := each.bind_processor(dialect))
    ]

    def convert(row: _Row) -> Any:
        values = [row[name] for name in names]
        for at, converter in converters:
            values[at] = converter(values[at])
        return tuple(values) if compiled.positional else dict(zip(names, values, strict=True))

    return compiled.string, convert
