"""Elects the replica that leads. The database's clock decides, and each takeover starts a new term."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlalchemy import Connection, Double, Update, cast, extract, func, select, update

from rota import threads
from rota.errors import LeadershipLost, RotaError
from rota.store.db.database import upsert
from rota.store.db.tables import leases

if TYPE_CHECKING:
    from rota.store.db.postgres import Postgres

_log = logging.getLogger(__name__)

LEASE_SECONDS = 8.0
_TICK = 1.0
_MARGIN = 1.0
"""A leader gives up this long before another may take over, for the sake of requests on their way."""
_NOW = cast(extract("epoch", func.clock_timestamp()), Double)


@dataclass(eq=False)
class LeaseTerm:
    """A term is one period as leader, and never resumes. The only server's term has no number."""

    number: int | None = None
    until: float = math.inf

    def is_current(self) -> bool:
        return time.monotonic() < self.until

    def check(self) -> None:
        if not self.is_current():
            raise LeadershipLost("this replica no longer leads")

    def fence(self, connection: Connection) -> None:
        """Checks the term in a write transaction. A takeover is a write too, so it cannot come between."""
        if self.number is not None and connection.scalar(select(leases.c.term)) != self.number:
            self.until = 0
        self.check()


class Leadership:
    """A server that is the only one always leads."""

    def __init__(self) -> None:
        self.term = LeaseTerm()

    def start(self, on_change: Callable[[], None]) -> None:
        on_change()

    def close(self) -> None:
        self.term.until = 0


class Lease(Leadership):
    def __init__(self, database: "Postgres", holder: str) -> None:
        """`holder` is the same after a restart, so a server that comes back does not wait for itself."""
        self.term = LeaseTerm(until=0)
        self._database = database
        self._holder = holder
        self._closing = threading.Event()
        self._followed: LeaseTerm | None = None
        self._is_followed = True
        """The flag is true once `on_change` has handled `_followed`, even if that is None."""

    def start(self, on_change: Callable[[], None]) -> None:
        self._thread = threads.keep_running("lease", lambda: self._run(on_change))

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        super().close()
        with suppress(RotaError), self._database.write_aside() as connection:
            connection.execute(self._own().values(expires_at=0))

    def is_held_by_another(self, connection: Connection) -> bool:
        held = select(leases.c.term).where(leases.c.holder != self._holder, leases.c.expires_at > _NOW)
        return connection.scalar(held) is not None

    def _run(self, on_change: Callable[[], None]) -> None:
        while not self._closing.is_set():
            with threads.busy():
                self._tick(on_change)
            self._closing.wait(_TICK)

    def _tick(self, on_change: Callable[[], None]) -> None:
        try:
            (self._renew if self.term.is_current() else self._take)()
        except Exception as error:
            threads.record_failure("lease", error)
        if self._followed is not (term := self.term if self.term.is_current() else None):
            self._followed, self._is_followed = term, False
            _log.info("this replica %s", f"leads, in term {term.number}" if term else "no longer leads")
        if not self._is_followed:
            on_change()
            self._is_followed = True

    def _own(self) -> Update:
        return update(leases).where(leases.c.term == self.term.number)

    def _renew(self) -> None:
        asked = time.monotonic()
        with self._database.write_aside() as connection:
            kept = connection.execute(self._own().values(expires_at=_NOW + LEASE_SECONDS)).rowcount
        self.term.until = asked + LEASE_SECONDS - _MARGIN if kept and self.term.is_current() else 0

    def _take(self) -> None:
        with self._database.read() as connection:
            if self.is_held_by_another(connection):
                return
        with self._database.write() as connection:
            number = (connection.scalar(select(leases.c.term).with_for_update()) or 0) + 1
            if self.is_held_by_another(connection):
                return
            asked = time.monotonic()
            row = {"name": "leader", "holder": self._holder, "term": number}
            connection.execute(upsert(connection, leases).values(**row, expires_at=_NOW + LEASE_SECONDS))
        self.term = LeaseTerm(number, asked + LEASE_SECONDS - _MARGIN)
