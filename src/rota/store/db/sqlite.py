"""Stores the state of a single server in SQLite."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DatabaseError

from rota.errors import Unavailable
from rota.host import is_on_a_network_disk
from rota.store.db.database import Database

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Damaged(Unavailable):
    """The database's file is not as SQLite wrote it."""


class Sqlite(Database):
    is_shared = False
    _BEGIN_READ = "BEGIN"
    _BEGIN_WRITE = "BEGIN IMMEDIATE"

    def __init__(self, path: Path, *, foreign_keys: bool = True) -> None:
        engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"isolation_level": None, "timeout": 30},
            # Opening a connection costs more than a request, so one is kept for each of the server's threads.
            pool_size=48,
            max_overflow=-1,
            # A connection drops its cached pages when another has written, so the last one is used again.
            pool_use_lifo=True,
            hide_parameters=True,
        )
        event.listen(engine, "do_connect", lambda *_: self._require_in_place())
        event.listen(engine, "connect", lambda connection, _: self._configure(connection, foreign_keys))
        super().__init__(engine, str(path))
        self._path = path
        # The write-ahead log's index is shared memory, which a network disk cannot keep in step.
        self._journal_mode = "TRUNCATE" if is_on_a_network_disk(path.parent) else "WAL"
        self._opened: os.stat_result | None = None
        self._collecting = threading.Lock()
        self._storers: list[None] = []
        """The list has an item for each thread that stores blobs, or waits to."""

    def migrate(self) -> None:
        if sqlite3.sqlite_version_info < (3, 35):
            raise Unavailable(
                f"this Python has SQLite {sqlite3.sqlite_version}, and Rota needs 3.35 or newer; "
                "install Rota in a Python from uv or conda, or set `database` to PostgreSQL"
            )
        # A column is changed by copying its table. Dropping the old one must not delete what refers to it.
        with closing(Sqlite(self._path, foreign_keys=False)) as unchecked:
            Database.migrate(unchecked)

    def require_sound(self) -> None:
        self._require_in_place()
        # A new connection reads the disk, where the pool's would read their caches.
        try:
            with closing(sqlite3.connect(self._path, timeout=30)) as connection:
                (result,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
        except sqlite3.OperationalError as error:
            raise Unavailable(f"the database {self.name} cannot be used: {error}") from None
        except sqlite3.DatabaseError as error:
            result = str(error)
        if result != "ok":
            raise self._damaged(result.splitlines()[-1])

    @contextmanager
    def _transaction(self, begin: str, engine: Engine | None = None) -> Iterator[Connection]:
        if begin == self._BEGIN_WRITE:
            self._require_in_place()
        try:
            with super()._transaction(begin, engine) as connection:
                yield connection
        except DatabaseError as error:
            if getattr(error.orig, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
                raise self._damaged(str(error.orig)) from error
            raise

    def _damaged(self, sign: str) -> Damaged:
        return Damaged(
            f"the database {self.name} is damaged ({sign}); make a new backup if that still works, run "
            f"`rota server stop`, move {self._path.name}* away, and `rota admin restore` your latest backup"
        )

    def _require_in_place(self) -> None:
        """Raises Unavailable if the file has been moved or deleted, since writes to it would be lost."""
        with suppress(FileNotFoundError):
            if self._opened is None or os.path.samestat(self._opened, self._path.stat()):
                return
        raise Unavailable(
            f"the database {self.name} was moved, deleted or replaced while the server ran; "
            "put it back, or run `rota server restart`"
        )

    def _configure(self, connection: Any, foreign_keys: bool) -> None:
        connection.execute(f"PRAGMA journal_mode = {self._journal_mode}")
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute(f"PRAGMA foreign_keys = {foreign_keys:d}")
        self._opened = self._opened or self._path.stat()

    @contextmanager
    def _blob_lock(self, *, alone: bool) -> Iterator[bool]:
        if alone:
            with self._collecting:
                yield not self._storers
            return
        self._storers.append(None)
        try:
            # The batch that the collector has begun ends first, and it begins no other.
            with self._collecting:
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
