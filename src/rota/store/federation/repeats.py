"""Rate-limits the entries of the site's audit log that a peer or a stranger can cause at will.

Each kind has a daily allowance. Further entries are only counted, and the log gets the count at 1, 10, 100
and so on, and when the day is over.
"""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, exists, func, select, tuple_

from rota.store.db.batches import in_batches
from rota.store.db.database import upsert
from rota.store.db.tables import peers, repeats
from rota.store.federation import audit_chain
from rota.store.federation.audit_chain import Entry

DAY = 86400.0
STRANGERS = "strangers"
_ALLOWANCES, _USUAL_ALLOWANCE = {"refused": 20, "late": 20, "disputed": 20, "certificate": 20}, 100
_BYTES_PER_UNIT = 16 * 1024
"""A larger entry spends more of the allowance."""
_MAX_KEPT_DETAIL = 1500
_MAX_STRANGERS = 50
"""Unknown callers get this many rows. Further addresses share the name `STRANGERS`."""
_KEYS_AT_ONCE = 200
_KEY = tuple_(repeats.c.peer, repeats.c.action, repeats.c.kind)


class Repeat(NamedTuple):
    entry: Entry
    kind: str
    """Entries share an allowance if their peer, action and kind are the same."""
    times: int = 1

    @property
    def key(self) -> tuple[str, str, str]:
        return self.entry.peer, self.entry.action, self.kind


def append(connection: Connection, new: Sequence[Repeat]) -> list[Entry]:
    """Logs or counts each entry, and returns those that it added to the log."""
    if not new:
        return []
    rows, written = _rows_for(connection, [each.key for each in new]), []
    for each in new:
        entry, row = each.entry, rows[each.key]
        is_in_full = row["spent"] < _ALLOWANCES.get(entry.action, _USUAL_ALLOWANCE)
        if is_in_full:
            row["spent"] += 1 + len(entry.detail) // _BYTES_PER_UNIT
            written.append(entry)
        if times := each.times - is_in_full:
            before, row["counted"] = row["counted"], row["counted"] + times
            row["subject"] = audit_chain.storable(entry.subject)
            row["detail"] = audit_chain.storable(entry.detail[:_MAX_KEPT_DETAIL])
            if not before or len(str(row["counted"])) > len(str(before)):
                written.append(_summary(row))
    connection.execute(upsert(connection, repeats), list(rows.values()))
    audit_chain.append(connection, written)
    return written


def add(connection: Connection, entry: Entry, kind: str | None = None) -> None:
    """Logs or counts one entry. Its kind is by default its subject."""
    append(connection, [Repeat(entry, kind or entry.subject)])


def is_within_allowance(connection: Connection, repeat: Repeat) -> bool:
    """Returns whether the entry would be logged in full."""
    return spent(connection, *repeat.key) < _ALLOWANCES.get(repeat.entry.action, _USUAL_ALLOWANCE)


def spent(connection: Connection, peer: str, action: str, kind: str) -> int:
    return int(_rows_for(connection, [(peer, action, kind)])[peer, action, kind]["spent"])


def spend(connection: Connection, peer: str, action: str, kind: str) -> None:
    """Counts something that is recorded elsewhere."""
    (row,) = _rows_for(connection, [(peer, action, kind)]).values()
    connection.execute(upsert(connection, repeats), row | {"spent": row["spent"] + 1})


def name_for(connection: Connection, caller: str) -> str:
    """Returns the name to count a caller under. Whoever has many addresses gets no allowance for each."""
    is_known = exists().where(peers.c.name == caller) | exists().where(repeats.c.peer == caller)
    of_strangers = select(func.count()).where(repeats.c.peer.not_in(select(peers.c.name)))
    if connection.scalar(select(is_known)) or (connection.scalar(of_strangers) or 0) < _MAX_STRANGERS:
        return caller
    return STRANGERS


def any_expired(connection: Connection, now: float) -> bool:
    return bool(connection.scalar(select(exists().where(repeats.c.since <= now - DAY))))


def renew_expired(connection: Connection, now: float) -> list[Entry]:
    """Renews the allowances that are a day old. Returns the entries with their final counts."""
    over = connection.execute(delete(repeats).where(repeats.c.since <= now - DAY).returning(repeats))
    written = [_summary(dict(row)) for row in over.mappings() if row["counted"] > 1]
    audit_chain.append(connection, written)
    return written


def _rows_for(connection: Connection, keys: Sequence[tuple[str, str, str]]) -> dict[Any, dict[str, Any]]:
    fresh = {"since": time.time(), "spent": 0, "counted": 0, "subject": "", "detail": ""}
    rows = {key: dict(zip(("peer", "action", "kind"), key, strict=True)) | fresh for key in keys}
    for batch in in_batches(keys, _KEYS_AT_ONCE):
        # SQLite uses no index for a list of tuples alone.
        by_column = (column.in_({key[at] for key in batch}) for at, column in enumerate(repeats.primary_key))
        for row in connection.execute(select(repeats).where(*by_column, _KEY.in_(batch))):
            rows[row.peer, row.action, row.kind] = row._asdict()
    return rows


def _summary(row: dict[str, Any]) -> Entry:
    since = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(row["since"]))
    told = f"{row['counted']:,} like this since {since} are only counted"
    return Entry(row["action"], row["peer"], row["subject"], f"{row['detail']} ({told})")
