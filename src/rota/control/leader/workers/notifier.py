"""Sends notifications. Each is stored with the event that it reports, and is sent at least once."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any
from urllib.request import HTTPRedirectHandler, Request, build_opener

from sqlalchemy import Row

from rota.control.jobs import views
from rota.control.leader.worker import Worker
from rota.lifecycle.model import Job
from rota.store.db.lease import LeaseTerm
from rota.store.jobs import notifications
from rota.store.jobs.unit_of_work import job_transaction
from rota.store.stores import Stores

_MAX_TRIES = 8
_BATCH_SIZE = 20
_TIMEOUT = 10
_KEY = "notifications"
_HEADLINES = {"review": "waits for a review", "failure": "failed"}
# Chat services act on these characters, to call a whole channel or to make a link.
_INERT = str.maketrans({"<": "\u2039", ">": "\u203a", "@": "@\u200b", "[": "\uff3b", "]": "\uff3d"})


def notifiers(
    stores: Stores, term: LeaseTerm, destinations: Mapping[str, str], on_change: Callable[[list[str]], None]
) -> list["Notifier"]:
    """Returns a worker for each destination, so that a dead one delays no other."""
    make = partial(Notifier, stores, term, on_change=on_change)
    known = [make(notifications.Pending([name]), url) for name, url in destinations.items()]
    return [*known, make(notifications.Pending(destinations, invert=True), None)]


class Notifier(Worker):
    def __init__(
        self,
        stores: Stores,
        term: LeaseTerm,
        pending: notifications.Pending,
        url: str | None,
        on_change: Callable[[list[str]], None],
    ) -> None:
        """With no `url`, the destinations of the pending notifications have been removed."""
        super().__init__()
        self._stores, self._term, self._on_change = stores, term, on_change
        self._pending, self._url = pending, url
        self.work_queue.enqueue([_KEY])

    def notice(self, jobs: Sequence[Job]) -> None:
        if any(job.spec.notify for job in jobs):
            self.work_queue.enqueue([_KEY])

    def work_on(self, key: str) -> float | None:
        with self._stores.database.read() as connection:
            due = self._pending.due(connection, time.time(), _BATCH_SIZE)
        for row in due:
            self._term.check()
            self._record(row, self._send(row))
        with self._stores.database.read() as connection:
            return self._pending.next_due_at(connection)

    def _send(self, row: Row[Any]) -> str | None:
        """Returns what went wrong, if anything. It never names the URL, which often holds a secret."""
        if (url := self._url) is None:
            return "it is no longer allowed"
        headline = _HEADLINES.get(row.occasion, row.state)
        title = f"{row.kind} {row.name} ({row.id}) {headline}".translate(_INERT)
        # The title already says that the job waits for a review, which its reason would repeat.
        reason = row.approval["why"] if row.occasion == "review" and row.approval else views.reason_of(row)
        body = f"{reason}\nSubmitted by {row.owner}. See `rota show {row.id}`.".translate(_INERT)
        if not is_webhook(url):
            from apprise import Apprise, NotifyFormat

            is_sent = Apprise(url).notify(title=title, body=body, body_format=NotifyFormat.TEXT)
            return None if is_sent else "the service did not take it"
        payload = {"event": row.occasion, "text": f"{title}: {body}", "job": views.summary(row)}
        request = Request(url, json.dumps(payload).encode(), {"Content-Type": "application/json"})
        try:
            build_opener(_NoRedirects).open(request, timeout=_TIMEOUT).close()
        except Exception as error:
            return f"it answered {code}" if (code := getattr(error, "code", None)) else "it cannot be reached"
        return None

    def _record(self, row: Row[Any], problem: str | None) -> None:
        now = time.time()
        with job_transaction(self._stores.database) as changes:
            if problem and row.tries + 1 < _MAX_TRIES:
                notifications.retry(changes.connection, row.number, row.tries + 1, now + 3**row.tries)
                return
            notifications.remove(changes.connection, row.number)
            outcome = f"could not be notified: {problem}" if problem else "was notified"
            for job in changes.load([row.id]):
                job.note(now, "warning" if problem else "notified", f"{row.destination} {outcome}")
        self._on_change([row.id])


def is_webhook(url: str) -> bool:
    return url.startswith(("http://", "https://"))


class _NoRedirects(HTTPRedirectHandler):
    """Follows no redirect, so that only the administrator's URL is called."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None
