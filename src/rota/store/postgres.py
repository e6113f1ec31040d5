"""PostgreSQL, for several replicas of the server."""

import logging
import os
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import psycopg
from sqlalchemy import Connection, create_engine, func, select

from rota import threads
from rota.errors import InvalidInput, Unavailable
from rota.store.database import Database
from rota.store.jobs import in_batches

_log = logging.getLogger(__name__)

_WRITE_LOCK, _BLOB_LOCK = 0x726F7401, 0x726F7402
_CHANNEL = "rota_jobs"
_NOTICE_LOST_PEERS = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 15_000,
}
# A server that freezes in a transaction must not hold the others up for longer than a takeover may take.
_IMPATIENT = "SET LOCAL idle_in_transaction_session_timeout = '6s'"


class Postgres(Database):
    is_shared = True
    _BEGIN_READ = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
    _BEGIN_WRITE = f"{_IMPATIENT}; SELECT pg_advisory_xact_lock({_WRITE_LOCK})"

    def __init__(self, url: str) -> None:
        try:
            self._options: dict[str, Any] = _NOTICE_LOST_PEERS | psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.ProgrammingError:
            # The library's message would repeat the password.
            raise InvalidInput(
                "`database` is not a URL such as postgresql://user:password@host/rota"
            ) from None
        engine, self._aside = (
            create_engine(
                "postgresql+psycopg://",
                connect_args=self._options | {"client_encoding": "utf8"},
                pool_size=size,
                max_overflow=3 * size,
                pool_pre_ping=True,
                hide_parameters=True,
            )
            for size in (5, 1)
        )
        super().__init__(
            engine, f"{self._options.get('dbname', '')} at {self._options.get('host', 'localhost')}"
        )
        self._sender = os.urandom(6).hex()
        self._closed = threading.Event()

    def close(self) -> None:
        self._closed.set()
        self._aside.dispose()
        super().close()

    def migrate(self) -> None:
        with self.read() as connection:
            encoding = connection.scalar(select(func.current_setting("server_encoding")))
        # In another, one name or label that it cannot hold would fail every pass that has its job.
        if encoding != "UTF8":
            raise Unavailable(
                f"the database {self.name} has the encoding {encoding}, and Rota needs UTF8; "
                "make one with `createdb --encoding UTF8 --locale C --template template0 NAME`"
            )
        super().migrate()

    def write_aside(self) -> AbstractContextManager[Connection]:
        """A write that does not wait for the other writers, or for a connection."""
        return self._transaction(_IMPATIENT, self._aside)

    @contextmanager
    def _blob_lock(self, *, alone: bool) -> Iterator[bool]:
        if alone:
            with self._transaction("SELECT 1") as connection:
                yield bool(connection.scalar(select(func.pg_try_advisory_xact_lock(_BLOB_LOCK))))
        else:
            with self._transaction(f"SELECT pg_advisory_xact_lock_shared({_BLOB_LOCK})"):
                yield True

    def size(self) -> int:
        with self.read() as connection:
            return int(connection.scalar(select(func.pg_database_size(func.current_database()))) or 0)

    def announce(self, connection: Connection, job_ids: Collection[str]) -> None:
        for batch in in_batches(job_ids):
            connection.execute(select(func.pg_notify(_CHANNEL, " ".join([self._sender, *batch]))))

    def listen(self, hear: Callable[[list[str] | None], None]) -> None:
        threads.keep_running("listener", lambda: self._listen(hear))

    def _listen(self, hear: Callable[[list[str] | None], None]) -> None:
        while not self._closed.is_set():
            try:
                with psycopg.connect(**self._options, autocommit=True) as connection:
                    connection.execute(f"LISTEN {_CHANNEL}")
                    hear(None)
                    for notice in connection.notifies():
                        sender, *job_ids = notice.payload.split()
                        if sender != self._sender:
                            with threads.busy():
                                hear(job_ids)
            except psycopg.Error as error:
                _log.warning("cannot hear the other replicas: %s", error)
                self._closed.wait(1)
