"""Stores messages to peers. Each commits with the change that it reports, and stays until confirmed."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, Row, Text, cast, delete, exists, func, or_, select, tuple_, update

from rota.store import site
from rota.store.db.database import upsert
from rota.store.db.tables import peer_outbox
from rota.store.federation import audit_chain, repeats

MAX_BODY_BYTES = 1024**2
COUNTER = "letter"
"""This key of the `site` table holds the number of the last message."""
_LOW_PRIORITY = "view/"
"""Nothing waits for messages on these topics."""
_MEMBERSHIP_TOPICS = "roster/", "membership/"
_DEPENDENT_TOPICS = "offer/", "write/", "question/"


def post(
    connection: Connection, messages: Mapping[tuple[str, str], BaseModel], kind: str | None = None
) -> None:
    """Adds messages by peer and topic. A newer message on a topic replaces one that is undelivered.

    Messages on one topic, or of one `kind`, share an allowance in the site's audit log.
    """
    if not messages:
        return
    _preserve_dependencies(connection, [key for key in messages if key[1].startswith(_MEMBERSHIP_TOPICS)])
    first = next_number(connection, len(messages))
    rows: list[dict[str, Any]] = [
        {"peer": peer, "topic": topic, "seq": seq, "body": body.model_dump_json()}
        for seq, ((peer, topic), body) in enumerate(messages.items(), first)
    ]
    connection.execute(upsert(connection, peer_outbox), rows)
    entries = (audit_chain.Entry("sent", row["peer"], row["topic"], row["body"]) for row in rows)
    repeats.append(connection, [repeats.Repeat(entry, kind or entry.subject) for entry in entries])


def next_number(connection: Connection, count: int = 1) -> int:
    """Takes the next numbers. They follow the clock, so that a restored site does not seem to replay."""
    first = max(int(site.find(connection, COUNTER) or 0) + 1, time.time_ns() // 1000)
    site.change(connection, COUNTER, str(first + count - 1))
    return first


def _preserve_dependencies(connection: Connection, keys: Sequence[tuple[str, str]]) -> None:
    """Renames the topic of a membership message that a later one depends on, so that it is not replaced."""
    if not keys:
        return
    later = peer_outbox.alias()
    has_dependents = exists().where(
        later.c.peer == peer_outbox.c.peer,
        later.c.seq > peer_outbox.c.seq,
        or_(*(later.c.topic.startswith(kind) for kind in _DEPENDENT_TOPICS)),
    )
    is_named = tuple_(peer_outbox.c.peer, peer_outbox.c.topic).in_(keys)
    chosen = update(peer_outbox).where(is_named, has_dependents)
    connection.execute(chosen.values(topic=peer_outbox.c.topic + "/" + cast(peer_outbox.c.seq, Text)))


def waiting(connection: Connection, peer: str, after: int, limit: int) -> Sequence[Row[Any]]:
    query = select(peer_outbox).where(peer_outbox.c.peer == peer, peer_outbox.c.seq > after)
    return connection.execute(query.order_by(peer_outbox.c.seq).limit(limit)).all()


def latest(connection: Connection) -> dict[tuple[str, bool], int]:
    """Returns the number of the last message, by peer and by whether it has low priority."""
    is_low_priority = peer_outbox.c.topic.startswith(_LOW_PRIORITY).label("is_low_priority")
    query = select(peer_outbox.c.peer, is_low_priority, func.max(peer_outbox.c.seq))
    rows = connection.execute(query.group_by(peer_outbox.c.peer, "is_low_priority"))
    return {(peer, bool(is_low)): seq for peer, is_low, seq in rows}


def counts(connection: Connection) -> dict[str, int]:
    query = select(peer_outbox.c.peer, func.count()).group_by(peer_outbox.c.peer)
    return dict(connection.execute(query).all())


def count(connection: Connection, peer: str) -> int:
    return connection.scalar(select(func.count()).where(peer_outbox.c.peer == peer)) or 0


def confirm(connection: Connection, peer: str, seq: int) -> None:
    connection.execute(delete(peer_outbox).where(peer_outbox.c.peer == peer, peer_outbox.c.seq <= seq))


def drop(connection: Connection, peer: str) -> None:
    connection.execute(delete(peer_outbox).where(peer_outbox.c.peer == peer))
