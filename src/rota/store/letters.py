"""Letters to other sites. Each commits with the change that it tells of, and stays until confirmed."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, Row, Text, cast, delete, exists, func, or_, select, tuple_, update

from rota.store import record, repeats, site
from rota.store.database import upsert
from rota.store.tables import letters

MAX_LETTER_BYTES = 1024**2
IDLE_NEWS = "view/"
"""Nothing waits for letters on these topics."""
_OF_STANDING = "roster/", "membership/"
_RESTING_ON_THEM = "offer/", "write/", "question/"


def post(connection: Connection, news: Mapping[tuple[str, str], BaseModel], kind: str | None = None) -> None:
    """By peer and topic. Letters on one topic, or of one `kind`, share an allowance in the record."""
    if not news:
        return
    _spare_what_others_rest_on(connection, [key for key in news if key[1].startswith(_OF_STANDING)])
    first = next_number(connection, len(news))
    rows: list[dict[str, Any]] = [
        {"peer": peer, "topic": topic, "seq": seq, "body": body.model_dump_json()}
        for seq, ((peer, topic), body) in enumerate(news.items(), first)
    ]
    connection.execute(upsert(connection, letters), rows)
    entries = (record.Entry("sent", row["peer"], row["topic"], row["body"]) for row in rows)
    repeats.append(connection, [repeats.Repeat(entry, kind or entry.subject) for entry in entries])


def next_number(connection: Connection, count: int = 1) -> int:
    """By the clock, so that a site which is restored from a backup does not seem to replay."""
    first = max(int(site.find(connection, "letter") or 0) + 1, time.time_ns() // 1000)
    site.change(connection, "letter", str(first + count - 1))
    return first


def _spare_what_others_rest_on(connection: Connection, keys: Sequence[tuple[str, str]]) -> None:
    """Its replacement would arrive only after them, so it stays, under a topic of its own."""
    if not keys:
        return
    later = letters.alias()
    is_rested_on = exists().where(
        later.c.peer == letters.c.peer,
        later.c.seq > letters.c.seq,
        or_(*(later.c.topic.startswith(kind) for kind in _RESTING_ON_THEM)),
    )
    chosen = update(letters).where(tuple_(letters.c.peer, letters.c.topic).in_(keys), is_rested_on)
    connection.execute(chosen.values(topic=letters.c.topic + "/" + cast(letters.c.seq, Text)))


def waiting(connection: Connection, peer: str, after: int, limit: int) -> Sequence[Row[Any]]:
    query = select(letters).where(letters.c.peer == peer, letters.c.seq > after)
    return connection.execute(query.order_by(letters.c.seq).limit(limit)).all()


def latest(connection: Connection) -> dict[tuple[str, bool], int]:
    """The number of the last letter, by peer and whether it is idle news."""
    is_idle = letters.c.topic.startswith(IDLE_NEWS).label("is_idle")
    query = select(letters.c.peer, is_idle, func.max(letters.c.seq)).group_by(letters.c.peer, "is_idle")
    return {(peer, bool(idle)): seq for peer, idle, seq in connection.execute(query)}


def counts(connection: Connection) -> dict[str, int]:
    return dict(connection.execute(select(letters.c.peer, func.count()).group_by(letters.c.peer)).all())


def count(connection: Connection, peer: str) -> int:
    return connection.scalar(select(func.count()).where(letters.c.peer == peer)) or 0


def confirm(connection: Connection, peer: str, seq: int) -> None:
    connection.execute(delete(letters).where(letters.c.peer == peer, letters.c.seq <= seq))


def drop(connection: Connection, peer: str) -> None:
    connection.execute(delete(letters).where(letters.c.peer == peer))
