from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select, update

from rota.store.db.database import upsert
from rota.store.db.tables import invitations, jobs, peers, traffic


def find(connection: Connection, name: str) -> Row[Any] | None:
    return connection.execute(select(peers).where(peers.c.name == name)).first()


def listing(connection: Connection) -> Sequence[Row[Any]]:
    return connection.execute(select(peers).order_by(peers.c.name)).all()


def away(connection: Connection) -> set[str]:
    return set(connection.scalars(select(peers.c.name).where(~peers.c.is_linked)))


def add(connection: Connection, name: str, descriptor: Mapping[str, Any], introduced_by: str | None) -> None:
    """Adds a peer, and replaces any of the same name."""
    row = {"name": name, "descriptor": descriptor, "introduced_by": introduced_by, "received": 0}
    connection.execute(delete(peers).where(peers.c.name == name))
    connection.execute(insert(peers), row | {"is_revoked": False, "is_linked": False})


def change(connection: Connection, name: str, **values: object) -> None:
    connection.execute(update(peers).where(peers.c.name == name).values(values))


def unlink_all(connection: Connection) -> None:
    connection.execute(update(peers).values(is_linked=False))


def invitation(connection: Connection, hash: str) -> Row[Any] | None:
    return connection.execute(select(invitations).where(invitations.c.hash == hash)).first()


def save_invitation(connection: Connection, row: Mapping[str, Any]) -> None:
    connection.execute(upsert(connection, invitations), dict(row))


def withdraw_invitation(connection: Connection, hash: str) -> None:
    connection.execute(delete(invitations).where(invitations.c.hash == hash, invitations.c.used_by.is_(None)))


def traffic_of(connection: Connection, seq: int) -> dict[str, tuple[int, int]]:
    """Returns the bytes that a job sent and received, by peer."""
    rows = connection.execute(select(traffic).where(traffic.c.job == seq))
    return {row.peer: (row.sent, row.received) for row in rows}


def add_traffic(connection: Connection, job_id: str, peer: str, sent: int, received: int) -> None:
    if seq := connection.scalar(select(jobs.c.seq).where(jobs.c.id == job_id)):
        before = traffic_of(connection, seq).get(peer, (0, 0))
        row = {"job": seq, "peer": peer, "sent": before[0] + sent, "received": before[1] + received}
        connection.execute(upsert(connection, traffic), row)
