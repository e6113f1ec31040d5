"""Receives a peer's messages, and has `handlers` apply each one exactly once.

A message takes effect in the transaction that marks it as received. One that may have arrived before the
project's member list is deferred, with those that follow it, until the project's host has been asked.
"""

import json
import logging
import re
import threading
import time
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from pydantic import Field, ValidationError
from sqlalchemy import Connection, Row

from rota.control.context import PEERS_CHANGED, Context
from rota.control.federation.projects import membership
from rota.control.federation.projects.nonmembers import NotAMember
from rota.control.federation.runtime import handlers
from rota.control.federation.sites import refusals
from rota.control.rate_limits import Rate
from rota.errors import RateLimited, Unavailable
from rota.lifecycle.federated_model import Digest, Message, SiteReport
from rota.peering.multiplexer import Refusal
from rota.store.federation import deferred, outbox, peers, projects
from rota.store.federation.deferred import DeferredQueue
from rota.store.jobs.unit_of_work import UnitOfWork, job_transaction

_log = logging.getLogger(__name__)

MAX_BATCH = 100
_MAX_DEFERRED, _MAX_DEFERRED_BYTES, _MAX_DEFERRED_SECONDS = 1000, 16 * 1024**2, 3600
"""Past these limits, the oldest deferred messages are judged without the host, which may never answer."""
_MAX_UNCONFIRMED = 10_000
"""A peer with this many unconfirmed messages is no longer told of each refused offer."""
_DISCLOSED_REASONS = {"invalid", "no_template", "not_writable", "out_of_bounds", "unbound", "against_rules"}
_DISCLOSED_REASONS |= {"dependency_failed", "too_many"}
_OFFER = re.compile(r"offer/(\w{1,64})")


class _Parsed(NamedTuple):
    topic: str
    body: str
    apply: handlers.Apply
    project: str | None = None
    """The project is None in a message about a job."""


class Envelope(Message):
    seq: Annotated[int, Field(ge=1, lt=2**63)]
    topic: Annotated[str, Field(pattern=r"^[\w./-]+$", max_length=256)]
    body: str


class Batch(Message):
    messages: Annotated[list[Envelope], Field(alias="letters", max_length=MAX_BATCH)] = []
    head: Digest | None = None
    """The head is the latest hash of the sender's audit log, which this site keeps as a witness."""


class MessageReceiver:
    def __init__(self, context: Context) -> None:
        self._context, self._term = context, context.leadership.term
        self._sync_requests = Rate(60, "sync requests")
        self._locks: dict[str, threading.Lock] = {}

    def receive(self, peer: str, batch: Batch) -> dict[str, object]:
        with self._lock_of(peer):
            ack = self._receive(peer, batch)
        with self._context.stores.database.read() as connection:
            queues = [queue for queue in deferred.queues(connection) if _may_unblock(connection, peer, queue)]
        self._retry(queues)
        return ack

    def retry_deferred(self) -> None:
        """Retries all deferred messages. A new leader, a departure or a timeout can each unblock them."""
        with self._context.stores.database.read() as connection:
            queues = deferred.queues(connection)
        self._retry(queues)

    def _retry(self, queues: Iterable[DeferredQueue]) -> None:
        for queue in queues:
            steps = 0
            with self._lock_of(queue.peer):
                while self._retry_first(queue):
                    steps += 1
            if steps:
                self._context.changed([PEERS_CHANGED])

    def _lock_of(self, peer: str) -> threading.Lock:
        return self._locks.setdefault(peer, threading.Lock())

    def _receive(self, peer: str, batch: Batch) -> dict[str, object]:
        with self._context.stores.database.read() as connection:
            row = peers.find(connection, peer)
        assert row is not None
        last_seq, parsed = row.received, list[tuple[_Parsed, int]]()
        for message in batch.messages:
            if message.topic.startswith("offer/") and parsed:
                # An offer is checked outside the transaction, so the messages before it are stored first.
                self._commit(peer, parsed, None)
                parsed = []
            if message.seq <= last_seq:
                refusal = Refusal("replayed", f"its message {message.seq} has been received before")
                parsed.append((_Parsed(message.topic, "", _refusing(refusal)), last_seq))
            else:
                parsed.append((self._parse(peer, message.topic, message.body), last_seq := message.seq))
        if parsed or batch.head not in (None, row.their_head):
            self._commit(peer, parsed, batch.head)
        return {"received": last_seq, "witnessed": batch.head or row.their_head}

    def _commit(self, peer: str, parsed: Sequence[tuple[_Parsed, int]], head: str | None) -> None:
        """Applies messages in one transaction. Each comes with the sequence number to acknowledge for it.

        A message that fails is refused. The peer would otherwise resend it for ever, and block all after it.
        """
        try:
            changed = self._store(peer, parsed, head)
        except (Unavailable, Refusal):
            raise
        except Exception as error:
            if len(parsed) > 1:
                for each in parsed:
                    self._commit(peer, [each], head)
                return
            refusing = _refusing(_unexpected(peer, error))
            refused = [(_Parsed(each.topic, "", refusing), last_seq) for each, last_seq in parsed]
            changed = self._store(peer, refused, head)
        if any(each.topic.partition("/")[0] in handlers.PROJECT_HANDLERS for each, _ in parsed):
            changed.append(PEERS_CHANGED)
        self._context.changed(changed)

    def _store(self, peer: str, parsed: Sequence[tuple[_Parsed, int]], head: str | None) -> list[str]:
        with job_transaction(self._context.stores.database) as changes:
            connection = changes.connection
            self._term.fence(connection)
            if (row := peers.find(connection, peer)) is None or row.is_revoked:
                raise Refusal("revoked", f"{peer} has been revoked")
            waiting = deferred.topics(connection, peer)
            for message, _ in parsed:
                ahead = _queue_ahead_of(message, waiting)
                if queue := ahead or self._apply(changes, peer, message, may_defer=True):
                    deferred.add(connection, queue, message.topic, message.body)
                    waiting.setdefault(queue, set()).add(message.topic)
            last_seq = parsed[-1][1] if parsed else row.received
            peers.change(connection, peer, received=last_seq, their_head=head or row.their_head)
        return list(changes.jobs)

    def _apply(
        self, changes: UnitOfWork, peer: str, message: _Parsed, *, may_defer: bool
    ) -> DeferredQueue | None:
        """Applies or refuses a message. If it is too early to tell which, returns the queue to wait in."""
        try:
            message.apply(changes)
        except Refusal as refusal:
            if may_defer and isinstance(refusal, NotAMember) and refusal.may_be_early:
                return DeferredQueue(peer, refusal.project)
            self._refuse(changes.connection, peer, message.topic, refusal)
        return None

    def _retry_first(self, queue: DeferredQueue) -> bool:
        """Returns whether the first message was applied or refused, or the host was asked about it."""
        with self._context.stores.database.read() as connection:
            if (waiting := deferred.first(connection, queue)) is None:
                return False
            may_defer = _may_defer(connection, waiting)

        def store(message: _Parsed) -> bool:
            with job_transaction(self._context.stores.database) as changes:
                connection = changes.connection
                self._term.fence(connection)
                # The message's sender may have been revoked meanwhile.
                if deferred.first(connection, queue) != waiting:
                    return False
                if self._apply(changes, queue.peer, message, may_defer=may_defer):
                    return self._request_sync(connection, queue, waiting.number)
                deferred.remove(connection, queue, waiting.number)
            self._context.changed(list(changes.jobs))
            return True

        try:
            return store(self._parse(queue.peer, waiting.topic, waiting.body))
        except Unavailable:
            raise
        except Exception as error:
            return store(_Parsed(waiting.topic, "", _refusing(_unexpected(queue.peer, error))))

    def _request_sync(self, connection: Connection, queue: DeferredQueue, number: int) -> bool:
        if deferred.last_requested(connection, queue.project) < number:
            with suppress(RateLimited):
                self._sync_requests.spend(queue.peer)
                membership.request_sync(connection, queue.project)
                return True
        return False

    def _refuse(self, connection: Connection, peer: str, topic: str, refusal: Refusal) -> None:
        refusals.record(connection, refusals.repeat_of(peer, topic, refusal))
        is_answered = (offer := _OFFER.fullmatch(topic)) and refusal.reason != "replayed"
        if offer and is_answered and outbox.count(connection, peer) < _MAX_UNCONFIRMED:
            code = refusal.reason if refusal.reason in _DISCLOSED_REASONS else "refused"
            report = SiteReport(stage="out", state="failed", code=code)
            outbox.post(connection, {(peer, f"report/{offer[1]}"): report}, kind="refused offer")

    def _parse(self, peer: str, topic: str, body: str) -> _Parsed:
        try:
            if len(body) > outbox.MAX_BODY_BYTES:
                raise Refusal("too_large", f"a message is above the limit of {outbox.MAX_BODY_BYTES:,} bytes")
            return _Parsed(topic, body, *handlers.handler_for(self._context, peer, topic, body))
        except NotAMember as error:
            return _Parsed(topic, body, _refusing(error), error.project)
        except Refusal as error:
            refusal = error
        except ValidationError as error:
            first = error.errors()[0]
            refusal = Refusal("malformed", f"{json.dumps(first['loc'])[:200]}: {first['msg']}")
        except Unavailable:
            raise
        except Exception as error:
            refusal = _unexpected(peer, error)
        return _Parsed(topic, "", _refusing(refusal))


def _queue_ahead_of(message: _Parsed, waiting: Mapping[DeferredQueue, Set[str]]) -> DeferredQueue | None:
    """Returns the deferred queue that this message must wait behind. One already refused has no body."""
    subject = message.topic.partition("/")[2]
    of_the_same_job = {f"{kind}/{subject}" for kind in ("offer", *handlers.JOB_HANDLERS)}
    for queue, topics in waiting.items() if message.body else ():
        if message.project == queue.project or not topics.isdisjoint(of_the_same_job):
            return queue
    return None


def _may_defer(connection: Connection, waiting: Row[Any]) -> bool:
    count, size = deferred.amount(connection, waiting.peer)
    is_recent = time.time() - waiting.at < _MAX_DEFERRED_SECONDS
    is_within_limits = count <= _MAX_DEFERRED and size <= _MAX_DEFERRED_BYTES and is_recent
    return is_within_limits and deferred.last_answered(connection, waiting.project) < waiting.number


def _may_unblock(connection: Connection, peer: str, queue: DeferredQueue) -> bool:
    project = projects.find(connection, queue.project)
    return peer in (queue.peer, project and project.host)


def _refusing(refusal: Refusal) -> handlers.Apply:
    def refuse(_: UnitOfWork) -> None:
        raise refusal

    return refuse


def _unexpected(peer: str, error: Exception) -> Refusal:
    _log.error("cannot apply a message from %s", peer, exc_info=error)
    return Refusal("malformed", f"its message could not be applied ({type(error).__name__}); see the log")
