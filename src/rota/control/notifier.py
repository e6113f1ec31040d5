"""Delivers notifications. Each is stored with the event that it tells of, and is sent at least once."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from urllib.request import HTTPRedirectHandler, Request, build_opener

from sqlalchemy import ColumnElement, Row, delete, func, select, update

from rota.control import views
from rota.control.worker import Worker
from rota.lifecycle.model import Job
from rota.store.jobs import changing
from rota.store.lease import Term
from rota.store.stores import Stores
from rota.store.tables import jobs, outbox

_TRIES = 8
_TIMEOUT = 10
_KEY = "notifications"
_HEADLINES = {"review": "waits for a review", "failure": "failed"}
# Chat services act on these in a message, to call a whole channel or to make a link.
_INERT = str.maketrans({"<": "\u2039", ">": "\u203a", "@": "@\u200b", "[": "\uff3b", "]": "\uff3d"})


def notifiers(
    stores: Stores, term: Term, destinations: Mapping[str, str], on_change: Callable[[list[str]], None]
) -> list["Notifier"]:
    """Each destination has its own thread, so that a dead one delays no other."""
    to = outbox.c.destination
    shares = [*((to == name, url) for name, url in destinations.items()), (to.not_in(destinations), None)]
    return [Notifier(stores, term, share, url, on_change) for share, url in shares]


class Notifier(Worker):
    def __init__(
        self,
        stores: Stores,
        term: Term,
        share: ColumnElement[bool],
        url: str | None,
        on_change: Callable[[list[str]], None],
    ) -> None:
        """`share` picks its rows of the outbox. With no `url`, their destinations have been removed."""
        super().__init__()
        self._stores, self._term, self._on_change = stores, term, on_change
        self._share, self._url = share, url
        self.inbox.touch([_KEY])

    def notice(self, jobs: Sequence[Job]) -> None:
        if any(job.spec.notify for job in jobs):
            self.inbox.touch([_KEY])

    def work_on(self, key: str) -> float | None:
        query = select(
            outbox.c.seq.label("number"), outbox.c.destination, outbox.c.occasion, outbox.c.tries, jobs
        ).join(jobs)
        with self._stores.database.read() as connection:
            due = connection.execute(
                query.where(self._share, outbox.c.due_at <= time.time()).order_by(outbox.c.due_at).limit(20)
            ).all()
        for row in due:
            self._term.check()
            self._settle(row, self._send(row))
        with self._stores.database.read() as connection:
            next_due: float | None = connection.scalar(select(func.min(outbox.c.due_at)).where(self._share))
        return next_due

    def _send(self, row: Row[Any]) -> str | None:
        """What went wrong, with nothing of the address, which often holds a secret."""
        if (url := self._url) is None:
            return "it is no longer allowed"
        title = f"{row.kind} {row.name} ({row.id}) {_HEADLINES.get(row.occasion, row.state)}".translate(
            _INERT
        )
        # The title says that it waits for a review, as its reason would again.
        reason = row.approval["why"] if row.occasion == "review" and row.approval else views.reason_of(row)
        body = f"{reason}\nSubmitted by {row.owner}. See `rota show {row.id}`.".translate(_INERT)
        if not is_webhook(url):
            import apprise

            is_sent = apprise.Apprise(url).notify(
                title=title, body=body, body_format=apprise.NotifyFormat.TEXT
            )
            return None if is_sent else "the service did not take it"
        payload = {"event": row.occasion, "text": f"{title}: {body}", "job": views.summary(row)}
        request = Request(url, json.dumps(payload).encode(), {"Content-Type": "application/json"})
        try:
            build_opener(_NoRedirects).open(request, timeout=_TIMEOUT).close()
        except Exception as error:
            return f"it answered {code}" if (code := getattr(error, "code", None)) else "it cannot be reached"
        return None

    def _settle(self, row: Row[Any], problem: str | None) -> None:
        this, now = outbox.c.seq == row.number, time.time()
        with changing(self._stores.database) as changes:
            if problem and row.tries + 1 < _TRIES:
                changes.connection.execute(
                    update(outbox).where(this).values(tries=row.tries + 1, due_at=now + 3**row.tries)
                )
                return
            changes.connection.execute(delete(outbox).where(this))
            told = (
                f"{row.destination} could not be notified: {problem}"
                if problem
                else f"{row.destination} was notified"
            )
            for job in changes.load([row.id]):
                job.note(now, "warning" if problem else "notified", told)
        self._on_change([row.id])


def is_webhook(url: str) -> bool:
    return url.startswith(("http://", "https://"))


class _NoRedirects(HTTPRedirectHandler):
    """Only the address that the administrator gave is called."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None
