"""Stores the state of several replicas of the server in PostgreSQL."""

import logging
import os
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import psycopg
from sqlalchemy import Connection, Engine, create_engine, func, select

from rota import threads
from rota.errors import InvalidInput, Unavailable
from rota.store.db.batches import in_batches
from rota.store.db.database import Database

_log = logging.getLogger(__name__)

_WRITE_LOCK, _BLOB_LOCK = 0x726F7401, 0x726F7402
_CHANNEL = "rota_jobs"
_KEEPALIVE = {"connect_timeout": 5, "keepalives_idle": 5, "keepalives_interval": 2, "tcp_user_timeout": 15000}
# A server that freezes in a transaction must not hold the others up for longer than a takeover may take.
_IDLE_TIMEOUT = "SET LOCAL idle_in_transaction_session_timeout = '6s'"


class Postgres(Database):
    is_shared = True
    _BEGIN_READ = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
    _BEGIN_WRITE = f"{_IDLE_TIMEOUT}; SELECT pg_advisory_xact_lock({_WRITE_LOCK})"

    def __init__(self, url: str) -> None:
        try:
            self._options: dict[str, Any] = _KEEPALIVE | psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.ProgrammingError:
            # The library's message would repeat the password.
            example = "postgresql://user:password@host/rota"
            raise InvalidInput(f"`database` is not a URL such as {example}") from None
        name = f"{self._options.get('dbname', '')} at {self._options.get('host', 'localhost')}"
        super().__init__(self._new_engine(pool_size=5), name)
        self._aside = self._new_engine(pool_size=1)
        self._sender = os.urandom(6).hex()
        self._closed = threading.Event()

    def _new_engine(self, pool_size: int) -> Engine:
        pool = {"pool_size": pool_size, "max_overflow": 3 * pool_size, "pool_pre_ping": True}
        options = self._options | {"client_encoding": "utf8"}
        return create_engine("postgresql+psycopg://", connect_args=options, hide_parameters=True, **pool)

    def close(self) -> None:
        self._closed.set()
        self._aside.dispose()
        super().close()

    def migrate(self) -> None:
        with self.read() as connection:
            encoding = connection.scalar(select(func.current_setting("server_encoding")))
        # A name or label that another encoding cannot hold would fail every pass that has its job.
        if encoding != "UTF8":
            raise Unavailable(
                f"the database {self.name} has the encoding {encoding}, and Rota needs UTF8; "
                "make one with `createdb --encoding UTF8 --locale C --template template0 NAME`"
            )
        super().migrate()

    def write_aside(self) -> AbstractContextManager[Connection]:
        """Opens a write transaction that waits neither for the other writers nor for a connection."""
        return self._transaction(_IDLE_TIMEOUT, self._aside)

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
