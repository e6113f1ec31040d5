"""Stores messages that arrived before the member list which they depend on, and the requests for that list.

One counter numbers both, so a reply settles the messages that were deferred before its request.
"""

import time
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, delete, func, insert, select, update

from rota.store.db.database import upsert
from rota.store.db.tables import membership_syncs, peer_deferred
from rota.store.federation.outbox import next_number


class DeferredQueue(NamedTuple):
    peer: str
    project: str


def add(connection: Connection, queue: DeferredQueue, topic: str, body: str) -> None:
    row = {"number": next_number(connection), "at": time.time(), "size": len(body.encode())}
    connection.execute(insert(peer_deferred), queue._asdict() | row | {"topic": topic, "body": body})


def queues(connection: Connection) -> list[DeferredQueue]:
    query = select(peer_deferred.c.peer, peer_deferred.c.project).distinct()
    return [DeferredQueue(*row) for row in connection.execute(query)]


def topics(connection: Connection, peer: str) -> dict[DeferredQueue, set[str]]:
    found: dict[DeferredQueue, set[str]] = {}
    query = select(peer_deferred.c.project, peer_deferred.c.topic).filter_by(peer=peer)
    for project, topic in connection.execute(query):
        found.setdefault(DeferredQueue(peer, project), set()).add(topic)
    return found


def amount(connection: Connection, peer: str) -> tuple[int, int]:
    """Returns the number of a peer's deferred messages, and their bytes."""
    query = select(func.count(), func.sum(peer_deferred.c.size)).where(peer_deferred.c.peer == peer)
    count, size = connection.execute(query).one()
    return count, int(size or 0)


def first(connection: Connection, queue: DeferredQueue) -> Row[Any] | None:
    query = select(peer_deferred).filter_by(**queue._asdict())
    return connection.execute(query.order_by(peer_deferred.c.number).limit(1)).first()


def remove(connection: Connection, queue: DeferredQueue, number: int) -> None:
    connection.execute(delete(peer_deferred).filter_by(**queue._asdict(), number=number))


def drop(connection: Connection, peer: str) -> None:
    connection.execute(delete(peer_deferred).filter_by(peer=peer))


def last_requested(connection: Connection, project: str) -> int:
    return connection.scalar(select(membership_syncs.c.asked).filter_by(project=project)) or 0


def last_answered(connection: Connection, project: str) -> int:
    return connection.scalar(select(membership_syncs.c.answered).filter_by(project=project)) or 0


def record_sync_request(connection: Connection, project: str) -> int:
    """Records a request for the member list, and returns its number."""
    number = next_number(connection)
    row = {"project": project, "asked": number, "answered": last_answered(connection, project)}
    connection.execute(upsert(connection, membership_syncs), row)
    return number


def record_sync_reply(connection: Connection, project: str, number: int) -> None:
    is_awaited = (membership_syncs.c.answered < number) & (membership_syncs.c.asked >= number)
    chosen = update(membership_syncs).filter_by(project=project).where(is_awaited)
    connection.execute(chosen.values(answered=number))
