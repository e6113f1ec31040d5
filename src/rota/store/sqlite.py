"""SQLite, for one server."""

import fcntl
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event

from rota.store.database import Database


class Sqlite(Database):
    is_shared = False
    _BEGIN_READ = "BEGIN"
    _BEGIN_WRITE = "BEGIN IMMEDIATE"

    def __init__(self, path: Path) -> None:
        engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"isolation_level": None, "timeout": 30},
            pool_size=4,
            max_overflow=-1,
            hide_parameters=True,
        )
        event.listen(engine, "connect", _configure)
        super().__init__(engine, str(path))
        self._blob_lock = path.with_name("blobs.lock")

    @contextmanager
    def moving_blobs(self, *, alone: bool) -> Iterator[None]:
        with self._blob_lock.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
            yield

    def announce(self, connection: Connection, job_ids: Collection[str]) -> None:
        """There is no other server to tell."""

    def listen(self, hear: Callable[[list[str] | None], None]) -> None:
        """There is no other server to hear."""


def _configure(connection: Any, _record: object) -> None:
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")
