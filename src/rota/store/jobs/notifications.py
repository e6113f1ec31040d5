from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, Row, delete, func, select, update

from rota.store.db.tables import jobs, notifications
from rota.store.jobs.queries import STAGED


class Pending:
    """Selects the notifications for some destinations or, with `invert`, for all the others."""

    def __init__(self, destinations: Collection[str], *, invert: bool = False) -> None:
        is_listed = notifications.c.destination.in_(list(destinations))
        self._where = (~is_listed if invert else is_listed) & notifications.c.job.not_in(STAGED)

    def due(self, connection: Connection, now: float, limit: int) -> Sequence[Row[Any]]:
        """Returns each notification with its job's columns. The notification's own key is `number`."""
        own = notifications.c
        query = select(own.seq.label("number"), own.destination, own.occasion, own.tries, jobs).join(jobs)
        due = query.where(self._where, own.due_at <= now).order_by(own.due_at)
        return connection.execute(due.limit(limit)).all()

    def next_due_at(self, connection: Connection) -> float | None:
        due_at: float | None = connection.scalar(select(func.min(notifications.c.due_at)).where(self._where))
        return due_at


def retry(connection: Connection, number: int, tries: int, due_at: float) -> None:
    connection.execute(update(notifications).filter_by(seq=number).values(tries=tries, due_at=due_at))


def remove(connection: Connection, number: int) -> None:
    connection.execute(delete(notifications).filter_by(seq=number))
