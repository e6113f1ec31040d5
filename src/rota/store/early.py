"""Letters that came before the roster which they depend on.

They wait among the outgoing ones, under a name that no site can have. None replaces another.
"""

from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select

from rota.store.letters import next_number
from rota.store.tables import letters


class Pile(NamedTuple):
    peer: str
    project: str

    @property
    def name(self) -> str:
        return f"from {self.peer} {self.project}"


class Kept(NamedTuple):
    number: int
    topic: str
    body: str


def add(connection: Connection, pile: Pile, topic: str, body: str) -> None:
    number = next_number(connection)
    connection.execute(
        insert(letters), {"peer": pile.name, "topic": f"{topic} {number}", "seq": number, "body": body}
    )


def piles(connection: Connection) -> list[Pile]:
    names = connection.scalars(select(letters.c.peer).where(letters.c.peer.startswith("from ")).distinct())
    return [Pile(*name.split()[1:]) for name in names]


def topics(connection: Connection, pile: Pile) -> list[str]:
    return [each.split()[0] for each in connection.scalars(select(letters.c.topic).filter_by(peer=pile.name))]


def first(connection: Connection, pile: Pile) -> Kept | None:
    query = select(letters).filter_by(peer=pile.name).order_by(letters.c.seq).limit(1)
    row = connection.execute(query).first()
    return Kept(row.seq, row.topic.split()[0], row.body) if row else None


def remove(connection: Connection, pile: Pile, number: int) -> None:
    connection.execute(delete(letters).filter_by(peer=pile.name, seq=number))


def drop(connection: Connection, peer: str) -> None:
    names = [pile.name for pile in piles(connection) if pile.peer == peer]
    connection.execute(delete(letters).where(letters.c.peer.in_(names)))
