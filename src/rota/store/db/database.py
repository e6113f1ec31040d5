"""Opens transactions and migrates the schema. `sqlite` and `postgres` add what is particular to each."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from pathlib import Path
from typing import ClassVar, cast

from sqlalchemy import Column, Connection, Engine, Insert, MetaData, String, Table, inspect
from sqlalchemy.exc import DatabaseError, InterfaceError, InternalError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from rota.errors import Unavailable
from rota.store.db.counters.rebuild import recounting
from rota.store.db.prepared import execute
from rota.store.db.tables import metadata

SCHEMA_VERSION = "0002"
MIGRATIONS = Path(__file__).parent / "migrations"
_BLOB_LOCK_PAUSE = 0.02
_VERSIONS = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))


class Database(ABC):
    is_shared: ClassVar[bool]
    """Several servers may use a shared database at once."""
    _BEGIN_READ: ClassVar[str]
    _BEGIN_WRITE: ClassVar[str]

    def __init__(self, engine: Engine, name: str) -> None:
        self.name = name
        self._engine = engine
        # This server's writers wait here in turn, and hold no connection while they do.
        self._writing = threading.Lock()
        # The next writer waits while it holds this, so one that writes in a loop cannot overtake it.
        self._next_writer = threading.Lock()

    def close(self) -> None:
        self._engine.dispose()

    def read(self) -> AbstractContextManager[Connection]:
        """Opens a read transaction, which sees one consistent snapshot."""
        return self._transaction(self._BEGIN_READ)

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Opens a write transaction, which is on disk when the block ends. No two overlap, on any server."""
        with self._next_writer:
            self._writing.acquire()
        try:
            with self._transaction(self._BEGIN_WRITE) as connection:
                yield connection
        finally:
            self._writing.release()

    @contextmanager
    def moving_blobs(self, *, alone: bool) -> Iterator[None]:
        """Takes a lock across servers, so that garbage collection deletes no blob that a new tree needs.

        The collector takes it `alone`. It never queues, or new trees would wait for the slowest upload.
        """
        while True:
            with self._blob_lock(alone=alone) as is_held:
                if is_held:
                    yield
                    return
            time.sleep(_BLOB_LOCK_PAUSE)

    @abstractmethod
    def _blob_lock(self, *, alone: bool) -> AbstractContextManager[bool]:
        """Tries the lock. With `alone`, it yields False at once if anyone holds it or waits for it."""

    @abstractmethod
    def size(self) -> int:
        """Returns how many bytes the database takes on its disk."""

    def announce(self, connection: Connection, job_ids: Collection[str]) -> None:  # noqa: B027
        """Tells any other servers, when this transaction commits, that these jobs have changed."""

    def listen(self, hear: Callable[[list[str] | None], None]) -> None:  # noqa: B027
        """`hear` gets what other servers announce, or None when some of that may have been missed."""

    def require_sound(self) -> None:
        """Looks for damage. A database server looks after its own files, and only has to answer."""
        with self.read():
            pass

    def migrate(self) -> None:
        try:
            with self.write() as connection:
                version = _version_of(connection)
                if version < SCHEMA_VERSION:
                    (_upgrade if version else _create)(connection)
        except DatabaseError as error:
            raise Unavailable(f"the database {self.name} cannot be opened: {error.orig}") from error
        self._require_known(version)

    def require_current(self) -> None:
        """Checks the schema without migrating it, for a reader that runs beside a server."""
        with self.read() as connection:
            self._require_known(version := _version_of(connection))
        if version < SCHEMA_VERSION:
            raise Unavailable(
                f"{self.name} is not of this Rota's schema yet; run `rota server restart` first"
            )

    def _require_known(self, version: str) -> None:
        if version > SCHEMA_VERSION:
            raise Unavailable(
                f"{self.name} was written by a newer Rota (schema {version}); upgrade Rota to open it"
            )

    @contextmanager
    def _transaction(self, begin: str, engine: Engine | None = None) -> Iterator[Connection]:
        try:
            with (engine or self._engine).begin() as connection:
                execute(connection, begin)
                yield connection
        except (OperationalError, InterfaceError, InternalError) as error:
            problem = " ".join(str(error.orig).split())
            raise Unavailable(f"the database {self.name} cannot be used: {problem}") from error
        except PoolTimeout:
            raise Unavailable(f"the database {self.name} is too busy; try again") from None


def _upgrade(connection: Connection) -> None:
    from alembic import command, config

    settings = config.Config()
    settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    settings.attributes["connection"] = connection
    with recounting(connection):
        command.upgrade(settings, "head")


def upsert(connection: Connection, table: Table) -> Insert:
    """Returns an insert that replaces the row with the same primary key."""
    statement = import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert(table)
    others = {column.name: statement.excluded[column.name] for column in table.c if not column.primary_key}
    if not others:
        return cast(Insert, statement.on_conflict_do_nothing())
    keys = table.primary_key.columns
    return cast(Insert, statement.on_conflict_do_update(index_elements=keys, set_=others))


def _create(connection: Connection) -> None:
    """Makes what the migrations would, as a test shows. Alembic would cost the server 10 MiB for life."""
    with recounting(connection):
        metadata.create_all(connection, checkfirst=False)
    _VERSIONS.create(connection, checkfirst=True)
    connection.execute(_VERSIONS.insert(), {"version_num": SCHEMA_VERSION})


def _version_of(connection: Connection) -> str:
    if not inspect(connection).has_table(_VERSIONS.name):
        return ""
    return connection.scalar(_VERSIONS.select()) or ""
