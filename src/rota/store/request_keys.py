"""Stores each user's latest idempotency keys, other than those of jobs."""

from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select

from rota.store.db.tables import request_keys

MAX_KEYS = 100


def find(connection: Connection, user: str, key: str) -> Row[Any] | None:
    own = select(request_keys).where(request_keys.c.owner == user, request_keys.c.key == key)
    return connection.execute(own.order_by(request_keys.c.seq.desc())).first()


def add(connection: Connection, user: str, key: str, fingerprint: str, made: Any) -> None:
    connection.execute(
        insert(request_keys), {"owner": user, "key": key, "fingerprint": fingerprint, "made": made}
    )
    own = select(request_keys.c.seq).where(request_keys.c.owner == user).order_by(request_keys.c.seq.desc())
    connection.execute(delete(request_keys).where(request_keys.c.seq.in_(own.offset(MAX_KEYS))))
