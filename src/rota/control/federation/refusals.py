"""What this site refuses goes into the record and the audit log, within the allowance of `store.repeats`."""

import logging
import threading
import time
from collections.abc import Sequence

from sqlalchemy import Connection

from rota.control.access import Caller
from rota.control.federation.absence import Absent
from rota.control.rates import Rate
from rota.errors import RateLimited
from rota.federation.link import Refusal
from rota.store import repeats
from rota.store.database import Database
from rota.store.record import Entry
from rota.store.repeats import Repeat

_log = logging.getLogger(__name__)

_MOST_UNSTORED = 1000


def repeat_of(who: str, subject: str, refusal: Refusal) -> Repeat:
    action = "late" if isinstance(refusal, Absent) and refusal.is_late else "refused"
    return Repeat(Entry(action, who, subject, f"{refusal.reason}: {refusal}"[:2000]), refusal.reason)


def record(connection: Connection, refusal: Repeat) -> None:
    _audit(connection, repeats.append(connection, [refusal]))


class Refusals:
    """Records those that come in no letter. A flood of them is counted in memory, and stored each minute."""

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
                key = who if len(self._unstored) < _MOST_UNSTORED else repeats.STRANGERS, repeat.kind
                earlier = self._unstored.get(key)
                self._unstored[key] = repeat._replace(times=earlier.times + 1 if earlier else 1)
        else:
            self._store([repeat])

    def store_counts(self) -> None:
        with self._lock:
            unstored, self._unstored = list(self._unstored.values()), {}
        if unstored:
            self._store(unstored)
        with self._database.read() as connection:
            if not repeats.any_is_over(connection, time.time()):
                return
        with self._database.write() as connection:
            _audit(connection, repeats.end_the_day(connection, time.time()))

    def _store(self, refusals: Sequence[Repeat]) -> None:
        with self._database.write() as connection:
            for each in refusals:
                if (name := repeats.name_for(connection, who := each.entry.peer)) != who:
                    entry = each.entry._replace(peer=name, subject=f"{each.entry.subject} from {who}")
                    record(connection, each._replace(entry=entry))
                else:
                    record(connection, each)


def _audit(connection: Connection, written: Sequence[Entry]) -> None:
    for _, who, subject, detail in (each for each in written if each.action == "refused"):
        _log.warning("refused %s: %a", who, detail)
        Caller(f"site:{who}").did(connection, "peer.refused", subject, ascii(detail)[1:-1], allowed=False)
