"""SQLite, for one server."""

import sqlite3
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event

from rota.errors import Unavailable
from rota.store.database import Database


class Sqlite(Database):
    is_shared = False
    _BEGIN_READ = "BEGIN"
    _BEGIN_WRITE = "BEGIN IMMEDIATE"

    def __init__(self, path: Path, *, foreign_keys: bool = True) -> None:
        engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"isolation_level": None, "timeout": 30},
            pool_size=4,
            max_overflow=-1,
            hide_parameters=True,
        )
        event.listen(engine, "connect", lambda connection, _: _configure(connection, foreign_keys))
        super().__init__(engine, str(path))
        self._path = path
        self._sweeping = threading.Lock()
        self._storers: list[None] = []
        """It has an item for each thread that stores blobs, or waits to."""

    def migrate(self) -> None:
        if sqlite3.sqlite_version_info < (3, 35):
            raise Unavailable(
                f"this Python has SQLite {sqlite3.sqlite_version}, and Rota needs 3.35 or newer; "
                "install Rota in a Python from uv or conda, or set `database` to PostgreSQL"
            )
        # A column is changed by copying its table. Dropping the old one must not delete what refers to it.
        with closing(Sqlite(self._path, foreign_keys=False)) as unchecked:
            Database.migrate(unchecked)

    @contextmanager
    def _blob_lock(self, *, alone: bool) -> Iterator[bool]:
        if alone:
            with self._sweeping:
                yield not self._storers
            return
        self._storers.append(None)
        try:
            # The batch that a sweep has begun ends first, and it begins no other.
            with self._sweeping:
                pass
            yield True
        finally:
            self._storers.pop()

    def size(self) -> int:
        total = 0
        for suffix in ("", "-wal"):
            with suppress(FileNotFoundError):
                total += Path(f"{self._path}{suffix}").stat().st_size
        return total

    def announce(self, connection: Connection, job_ids: Collection[str]) -> None:
        """There is no other server to tell."""

    def listen(self, hear: Callable[[list[str] | None], None]) -> None:
        """There is no other server to hear."""


def _configure(connection: Any, foreign_keys: bool) -> None:
    for pragma in ("journal_mode = WAL", "synchronous = FULL", f"foreign_keys = {foreign_keys:d}"):
        connection.execute(f"PRAGMA {pragma}")
