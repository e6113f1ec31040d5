"""Which replica schedules. The database's clock decides, and each change of hands starts a new term."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from sqlalchemy import Connection, Double, Update, cast, extract, func, select, update

from rota import threads
from rota.errors import RotaError, Unavailable
from rota.store.database import upsert
from rota.store.tables import leases

if TYPE_CHECKING:
    from rota.store.postgres import Postgres

_log = logging.getLogger(__name__)

LEASE_SECONDS = 8.0
_TICK = 1.0
_MARGIN = 1.0
"""A leader gives up this long before another may take over, for the sake of requests on their way."""
_NOW = cast(extract("epoch", func.clock_timestamp()), Double)


class Deposed(Unavailable):
    """This replica no longer leads."""


class Term:
    """One spell of leading. Once it is over, it stays so. With no number, there is nobody to lose it to."""

    def __init__(self, number: int | None = None, until: float = math.inf) -> None:
        self.number = number
        self.until = until

    def is_current(self) -> bool:
        return time.monotonic() < self.until

    def check(self) -> None:
        if not self.is_current():
            raise Deposed("this replica no longer leads")

    def fence(self, connection: Connection) -> None:
        """Call in a write transaction. A takeover is a write too, so none can come before its commit."""
        if self.number is not None and connection.scalar(select(leases.c.term)) != self.number:
            self.until = 0
        self.check()


class Leadership:
    """Of a server that is the only one."""

    def __init__(self) -> None:
        self.term = Term()

    def start(self, on_change: Callable[[], None]) -> None:
        on_change()

    def close(self) -> None:
        self.term.until = 0


class Lease(Leadership):
    def __init__(self, database: "Postgres", holder: str) -> None:
        """`holder` is the same after a restart, so a server that comes back does not wait for itself."""
        self.term = Term(until=0)
        self._database = database
        self._holder = holder
        self._closing = threading.Event()
        self._followed: Term | None = None
        self._is_followed = True
        """Whether `on_change` has dealt with that term, or with there being none."""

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
            row = {
                "name": "leader",
                "holder": self._holder,
                "term": number,
                "expires_at": _NOW + LEASE_SECONDS,
            }
            connection.execute(upsert(connection, leases).values(row))
        self.term = Term(number, asked + LEASE_SECONDS - _MARGIN)
