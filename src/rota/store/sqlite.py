"""SQLite, for one server."""

import fcntl
import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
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
        self._path, self._blob_lock = path, path.with_name("blobs.lock")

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
    def moving_blobs(self, *, alone: bool) -> Iterator[None]:
        with self._blob_lock.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
            yield

    def announce(self, connection: Connection, job_ids: Collection[str]) -> None:
        """There is no other server to tell."""

    def listen(self, hear: Callable[[list[str] | None], None]) -> None:
        """There is no other server to hear."""


def _configure(connection: Any, foreign_keys: bool) -> None:
    for pragma in ("journal_mode = WAL", "synchronous = FULL", f"foreign_keys = {foreign_keys:d}"):
        connection.execute(f"PRAGMA {pragma}")
