"""Letters that came before the roster which they depend on, and the questions to the host about them.

Both are numbered by one counter, so an answer settles the letters that were kept before its question.
"""

import time
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, delete, func, insert, select, update

from rota.store.database import upsert
from rota.store.letters import next_number
from rota.store.tables import early_letters, questions


class Pile(NamedTuple):
    peer: str
    project: str


def add(connection: Connection, pile: Pile, topic: str, body: str) -> None:
    row = {"number": next_number(connection), "at": time.time(), "size": len(body.encode())}
    connection.execute(insert(early_letters), pile._asdict() | row | {"topic": topic, "body": body})


def piles(connection: Connection) -> list[Pile]:
    query = select(early_letters.c.peer, early_letters.c.project).distinct()
    return [Pile(*row) for row in connection.execute(query)]


def topics(connection: Connection, peer: str) -> dict[Pile, set[str]]:
    found: dict[Pile, set[str]] = {}
    query = select(early_letters.c.project, early_letters.c.topic).filter_by(peer=peer)
    for project, topic in connection.execute(query):
        found.setdefault(Pile(peer, project), set()).add(topic)
    return found


def amount(connection: Connection, peer: str) -> tuple[int, int]:
    """How many letters, and how many bytes."""
    query = select(func.count(), func.sum(early_letters.c.size)).where(early_letters.c.peer == peer)
    count, size = connection.execute(query).one()
    return count, int(size or 0)


def first(connection: Connection, pile: Pile) -> Row[Any] | None:
    query = select(early_letters).filter_by(**pile._asdict())
    return connection.execute(query.order_by(early_letters.c.number).limit(1)).first()


def remove(connection: Connection, pile: Pile, number: int) -> None:
    connection.execute(delete(early_letters).filter_by(**pile._asdict(), number=number))


def drop(connection: Connection, peer: str) -> None:
    connection.execute(delete(early_letters).filter_by(peer=peer))


def asked(connection: Connection, project: str) -> int:
    return connection.scalar(select(questions.c.asked).filter_by(project=project)) or 0


def answered(connection: Connection, project: str) -> int:
    return connection.scalar(select(questions.c.answered).filter_by(project=project)) or 0


def note_question(connection: Connection, project: str) -> int:
    """Returns its number."""
    number = next_number(connection)
    row = {"project": project, "asked": number, "answered": answered(connection, project)}
    connection.execute(upsert(connection, questions), row)
    return number


def note_answer(connection: Connection, project: str, number: int) -> None:
    is_awaited = (questions.c.answered < number) & (questions.c.asked >= number)
    connection.execute(update(questions).filter_by(project=project).where(is_awaited).values(answered=number))
