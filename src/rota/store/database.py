"""Connections, transactions and migration. Whatever is particular to one database stays in this file."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Column, Connection, Insert, MetaData, String, Table, create_engine, event, inspect
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DatabaseError, OperationalError

from rota.errors import Unavailable
from rota.store.tables import metadata

SCHEMA_VERSION = "0001"
MIGRATIONS = Path(__file__).parent / "migrations"
_VERSIONS = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))


class Database:
    def __init__(self, path: Path) -> None:
        self._name = str(path)
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"isolation_level": None, "timeout": 30},
            pool_size=4,
            max_overflow=-1,
            hide_parameters=True,
        )
        event.listen(self._engine, "connect", _configure_sqlite)
        # Writers wait here in turn; SQLite's own wait is a series of sleeps.
        self._writing = threading.Lock()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent view."""
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """On disk when the block ends. Writers never overlap."""
        with self._writing, self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except OperationalError as error:
            raise Unavailable(f"the database {self._name} cannot be used: {error.orig}") from error

    def migrate(self) -> None:
        try:
            with self.read() as connection:
                version = _version_of(connection)
        except DatabaseError as error:
            raise Unavailable(f"the database {self._name} cannot be read: {error.orig}") from error
        if version > SCHEMA_VERSION:
            raise Unavailable(
                f"{self._name} was written by a newer Rota (schema {version}); upgrade Rota to open it"
            )
        if version < SCHEMA_VERSION:
            with self.write() as connection:
                (run_migrations if version else _create)(connection)


def run_migrations(connection: Connection) -> None:
    from alembic import command, config

    settings = config.Config()
    settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    settings.attributes["connection"] = connection
    command.upgrade(settings, "head")


def _create(connection: Connection) -> None:
    """Makes what the migrations would, as a test shows. Alembic would cost the server 10 MiB for life."""
    metadata.create_all(connection)
    _VERSIONS.create(connection, checkfirst=True)
    connection.execute(_VERSIONS.insert(), {"version_num": SCHEMA_VERSION})


def upsert(connection: Connection, table: Table) -> Insert:
    """An insert that replaces the row with the same primary key."""
    statement = sqlite.insert(table)
    others = {column.name: statement.excluded[column.name] for column in table.c if not column.primary_key}
    if not others:
        return statement.on_conflict_do_nothing()
    return statement.on_conflict_do_update(index_elements=table.primary_key.columns, set_=others)


def _version_of(connection: Connection) -> str:
    if not inspect(connection).has_table(_VERSIONS.name):
        return ""
    return connection.scalar(_VERSIONS.select()) or ""


def _configure_sqlite(connection: Any, _record: object) -> None:
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")
