"""Runs the statements that every pass repeats. Each is compiled once, and goes straight to the driver.

SQLAlchemy's own execution takes several times as long as SQLite does for such a statement.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection, Dialect, Insert, Update
from sqlalchemy.exc import DBAPIError

_Row = Mapping[str, Any]


def execute(connection: Connection, sql: str, *rows: Any) -> Sequence[Any]:
    """Runs the statement once, or once for each row of parameters. It raises SQLAlchemy's errors."""
    try:
        cursor = connection.connection.cursor()
        if len(rows) > 1:
            cursor.executemany(sql, rows)
        else:
            cursor.execute(sql, *rows)
        return cursor.fetchall() if cursor.description else ()
    except connection.dialect.loaded_dbapi.Error as error:
        base = connection.dialect.loaded_dbapi.Error
        raise DBAPIError.instance(sql, None, error, base, dialect=connection.dialect) from error


def select_in(connection: Connection, sql: str, values: Sequence[object]) -> Sequence[Any]:
    """Runs a query that ends in `IN`, and whose columns need no conversion."""
    marker = "?" if connection.dialect.positional else "%s"
    return execute(connection, f"{sql} ({','.join([marker] * len(values))})", values)


def write_rows(connection: Connection, statement: Insert | Update, rows: Sequence[_Row]) -> None:
    """All rows must have the same keys, and the table no defaults that Python computes."""
    if rows:
        sql, convert = _compiled(statement, tuple(rows[0]), connection.dialect)
        execute(connection, sql, *map(convert, rows))


@lru_cache(maxsize=1000)
def _compiled(
    statement: Insert | Update, keys: tuple[str, ...], dialect: Dialect
) -> tuple[str, Callable[[_Row], Any]]:
    compiled: Any = statement.compile(dialect=dialect, column_keys=list(keys), for_executemany=True)
    names = compiled.positiontup or keys
    types = (compiled.binds[name].type.dialect_impl(dialect) for name in names)
    converters = [(at, found) for at, each in enumerate(types) if (found := each.bind_processor(dialect))]

    def convert(row: _Row) -> Any:
        values = [*map(row.__getitem__, names)]
        for at, converter in converters:
            values[at] = converter(values[at])
        return values if compiled.positional else dict(zip(names, values, strict=True))

    return compiled.string, convert
