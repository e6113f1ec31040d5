"""Writes refusals to the site's and the server's audit logs, within the allowance of `repeats`."""

import logging
import threading
import time
from collections.abc import Sequence

from sqlalchemy import Connection

from rota.control.federation.projects.nonmembers import NotAMember
from rota.control.identity.permissions import Caller
from rota.control.rate_limits import Rate
from rota.errors import RateLimited
from rota.peering.multiplexer import Refusal
from rota.store.db.database import Database
from rota.store.federation import repeats
from rota.store.federation.audit_chain import Entry
from rota.store.federation.repeats import Repeat

_log = logging.getLogger(__name__)

_MAX_UNSTORED = 1000


def repeat_of(who: str, subject: str, refusal: Refusal) -> Repeat:
    action = "late" if isinstance(refusal, NotAMember) and refusal.is_late else "refused"
    return Repeat(Entry(action, who, subject, f"{refusal.reason}: {refusal}"[:2000]), refusal.reason)


def record(connection: Connection, refusal: Repeat) -> None:
    _audit(connection, repeats.append(connection, [refusal]))


class RefusalLog:
    """Logs refused connections and requests. A flood is counted in memory, and stored each minute."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._writes, self._all_writes = Rate(60, "refusals"), Rate(600, "refusals")
        self._unstored: dict[tuple[str, str], Repeat] = {}
        self._lock = threading.Lock()

    def add(self, who: str, subject: str, refusal: Refusal) -> None:
        repeat = repeat_of(who, subject, refusal)
        try:
            self._writes.spend(who)
            self._all_writes.spend(None)
        except RateLimited:
            with self._lock:
                key = who if len(self._unstored) < _MAX_UNSTORED else repeats.STRANGERS, repeat.kind
                earlier = self._unstored.get(key)
                self._unstored[key] = repeat._replace(times=earlier.times + 1 if earlier else 1)
        else:
            self._store([repeat])

    def flush(self) -> None:
        with self._lock:
            unstored, self._unstored = list(self._unstored.values()), {}
        if unstored:
            self._store(unstored)
        with self._database.read() as connection:
            if not repeats.any_expired(connection, time.time()):
                return
        with self._database.write() as connection:
            _audit(connection, repeats.renew_expired(connection, time.time()))

    def _store(self, refusals: Sequence[Repeat]) -> None:
        with self._database.write() as connection:
            for each in refusals:
                if (name := repeats.name_for(connection, who := each.entry.peer)) != who:
                    entry = each.entry._replace(peer=name, subject=f"{each.entry.subject} from {who}")
                    each = each._replace(entry=entry)
                record(connection, each)


def _audit(connection: Connection, written: Sequence[Entry]) -> None:
    for _, who, subject, detail in (each for each in written if each.action == "refused"):
        _log.warning("refused %s: %a", who, detail)
        Caller(f"site:{who}").audit(connection, "peer.refused", subject, ascii(detail)[1:-1], allowed=False)
