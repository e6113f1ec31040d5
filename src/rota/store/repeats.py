"""Entries of the record that a peer or a stranger can bring about as often as it likes.

Each kind has a daily allowance. The rest are counted, and the record gets the count at 1, 10, 100 and so on,
and when the day is over.
"""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, exists, func, select, tuple_

from rota.store import record
from rota.store.database import upsert
from rota.store.record import Entry
from rota.store.tables import peers, repeats

DAY = 86400.0
STRANGERS = "strangers"
_ALLOWANCES, _USUAL_ALLOWANCE = {"refused": 20, "late": 20, "disputed": 20, "certificate": 20}, 100
_BYTES_OF_ONE = 16 * 1024
"""A larger entry spends more of the allowance."""
_KEPT_OF_THE_LAST = 1500
_MOST_OF_STRANGERS = 50
"""Rows. Further addresses share the name `STRANGERS`."""
_KEYS_AT_ONCE = 200
_KEY = tuple_(repeats.c.peer, repeats.c.action, repeats.c.kind)


class Repeat(NamedTuple):
    entry: Entry
    kind: str
    """With the entry's peer and action, it says which entries are alike."""
    times: int = 1

    @property
    def key(self) -> tuple[str, str, str]:
        return self.entry.peer, self.entry.action, self.kind


def append(connection: Connection, new: Sequence[Repeat]) -> list[Entry]:
    """Returns the entries that it has added to the record."""
    if not new:
        return []
    rows, written = _rows_for(connection, [each.key for each in new]), []
    for each in new:
        entry, row = each.entry, rows[each.key]
        is_in_full = row["spent"] < _ALLOWANCES.get(entry.action, _USUAL_ALLOWANCE)
        if is_in_full:
            row["spent"] += 1 + len(entry.detail) // _BYTES_OF_ONE
            written.append(entry)
        if times := each.times - is_in_full:
            before, row["counted"] = row["counted"], row["counted"] + times
            row["subject"], row["detail"] = map(
                record.storable, (entry.subject, entry.detail[:_KEPT_OF_THE_LAST])
            )
            if not before or len(str(row["counted"])) > len(str(before)):
                written.append(_summary(row))
    connection.execute(upsert(connection, repeats), list(rows.values()))
    record.append(connection, written)
    return written


def add(connection: Connection, entry: Entry, kind: str | None = None) -> None:
    """With no `kind`, entries are alike if their subject is."""
    append(connection, [Repeat(entry, kind or entry.subject)])


def has_room(connection: Connection, repeat: Repeat) -> bool:
    """Whether it would be recorded in full."""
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
    if connection.scalar(select(is_known)) or (connection.scalar(of_strangers) or 0) < _MOST_OF_STRANGERS:
        return caller
    return STRANGERS


def any_is_over(connection: Connection, now: float) -> bool:
    return bool(connection.scalar(select(exists().where(repeats.c.since <= now - DAY))))


def end_the_day(connection: Connection, now: float) -> list[Entry]:
    """Renews the allowances that are a day old. Returns the entries with their final counts."""
    over = connection.execute(delete(repeats).where(repeats.c.since <= now - DAY).returning(repeats))
    written = [_summary(dict(row)) for row in over.mappings() if row["counted"] > 1]
    record.append(connection, written)
    return written


def _rows_for(connection: Connection, keys: Sequence[tuple[str, str, str]]) -> dict[Any, dict[str, Any]]:
    fresh = {"since": time.time(), "spent": 0, "counted": 0, "subject": "", "detail": ""}
    rows = {key: dict(zip(("peer", "action", "kind"), key, strict=True)) | fresh for key in keys}
    for start in range(0, len(keys), _KEYS_AT_ONCE):
        batch = keys[start : start + _KEYS_AT_ONCE]
        # SQLite uses no index for a list of tuples alone.
        by_column = (column.in_({key[at] for key in batch}) for at, column in enumerate(repeats.primary_key))
        for row in connection.execute(select(repeats).where(*by_column, _KEY.in_(batch))):
            rows[row.peer, row.action, row.kind] = row._asdict()
    return rows


def _summary(row: dict[str, Any]) -> Entry:
    since = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(row["since"]))
    told = f"{row['counted']:,} like this since {since} are only counted"
    return Entry(row["action"], row["peer"], row["subject"], f"{row['detail']} ({told})")
