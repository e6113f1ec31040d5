"""Delivers the stored messages, in order, until each peer has confirmed them."""

import asyncio
import logging
from collections import defaultdict
from contextlib import suppress

from pydantic import ValidationError

from rota.aio import TaskSet, race
from rota.control.federation.runtime.inbox import MAX_BATCH, Batch, Envelope
from rota.errors import RotaError
from rota.lifecycle.federated_model import Digest, Message
from rota.peering.connections import PeerConnections
from rota.peering.multiplexer import MAX_MESSAGE_BYTES, MuxConnection
from rota.store.db.database import Database
from rota.store.federation import audit_chain, outbox, peers, repeats

_log = logging.getLogger(__name__)

_LOW_PRIORITY_DELAY = 0.5
"""Each site's report changes every other site's view, so views wait to be sent with later messages."""
_WITNESS_INTERVAL = 60.0
_RETRY_SECONDS = 1.0


class _Ack(Message):
    received: int
    witnessed: Digest | None


_NO_ACK = _Ack(received=0, witnessed=None)


class OutboxSender:
    def __init__(self, database: Database, connections: PeerConnections) -> None:
        self._database, self._connections = database, connections
        self._task_set = TaskSet()
        self._woken = asyncio.Event()
        self._due: dict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._confirmed: dict[str, _Ack] = {}
        self._deleted: dict[str, _Ack] = {}
        self._task_set.keep_running("peer outbox", self._dispatch)
        self._task_set.keep_running("peer outbox", self._delete_confirmed)

    def add_peer(self, peer: str) -> None:
        if peer not in self._due:
            self._due[peer].set()
            self._task_set.keep_running("peer outbox", lambda: self._deliver(peer))

    def wake(self) -> None:
        self._woken.set()

    async def close(self) -> None:
        await self._task_set.cancel_all()

    async def _dispatch(self) -> None:
        def read_latest() -> dict[tuple[str, bool], int]:
            with self._database.read() as connection:
                return outbox.latest(connection)

        loop, delayed = asyncio.get_running_loop(), dict[str, float]()
        while await self._woken.wait():
            self._woken.clear()
            try:
                latest = await asyncio.to_thread(read_latest)
            except Exception:
                self.wake()
                raise
            for (peer, is_low_priority), seq in latest.items():
                if peer in self._due and seq > self._confirmed.get(peer, _NO_ACK).received:
                    if not is_low_priority:
                        self._due[peer].set()
                    elif delayed.get(peer, 0) <= loop.time():
                        delayed[peer] = loop.time() + _LOW_PRIORITY_DELAY
                        loop.call_later(_LOW_PRIORITY_DELAY + 0.01, self._due[peer].set)

    async def _deliver(self, peer: str) -> None:
        while link := await self._connections.wait_for_link(peer):
            try:
                # The answer to an empty batch says how far the peer has got, so nothing is sent twice.
                await self._post(peer, link, Batch())
                await asyncio.to_thread(self._check_witness, peer)
                while not link.is_closed.is_set():
                    self._due[peer].clear()
                    batch, has_more = await asyncio.to_thread(self._next_batch, peer)
                    if batch.messages or batch.head != self._confirmed[peer].witnessed:
                        await self._post(peer, link, batch)
                    if not has_more:
                        timeout = asyncio.sleep(_WITNESS_INTERVAL)
                        await race(self._due[peer].wait(), link.is_closed.wait(), timeout)
            except (OSError, RotaError, ValidationError) as error:
                _log.info("cannot deliver to %s yet: %a", peer, str(error))
                await asyncio.sleep(0 if link.is_closed.is_set() else _RETRY_SECONDS)

    async def _post(self, peer: str, link: MuxConnection, batch: Batch) -> None:
        with link.open() as stream:
            answer = await stream.ask({"kind": "post", **batch.model_dump()})
        ack = _Ack.model_validate(answer)
        if not (batch.messages[-1].seq if batch.messages else 0) <= ack.received < 2**63:
            raise ConnectionError("it did not confirm what it was sent")
        self._confirmed[peer] = ack

    def _next_batch(self, peer: str) -> tuple[Batch, bool]:
        """Returns the next batch for a peer, and whether more messages wait."""
        with self._database.read() as connection:
            rows = outbox.waiting(connection, peer, self._confirmed[peer].received, MAX_BATCH)
            head = audit_chain.head(connection)
        chosen, bytes_left = list[Envelope](), MAX_MESSAGE_BYTES // 4
        for row in rows:
            bytes_left -= len(row.body.encode())
            if chosen and bytes_left < 0:
                break
            chosen.append(Envelope(seq=row.seq, topic=row.topic, body=row.body))
        return Batch(messages=chosen, head=head), len(chosen) < len(rows) or len(rows) == MAX_BATCH

    def _check_witness(self, peer: str) -> None:
        """Checks the hash that a peer witnessed. If this site's audit log lacks it, the log was altered."""
        head = self._confirmed[peer].witnessed
        with self._database.read() as connection:
            if head is None or audit_chain.holds(connection, head):
                return
        _log.error("%s has witnessed an entry that is no longer in this site's audit log", peer)
        with self._database.write() as connection:
            entry = audit_chain.Entry("disputed", peer, head, "it has witnessed an entry that is gone")
            repeats.add(connection, entry, "witness")

    async def _delete_confirmed(self) -> None:
        """Deletes confirmed messages once a second, so that sending never waits for it."""

        def delete(acks: dict[str, _Ack]) -> None:
            with self._database.write() as connection:
                for peer, ack in acks.items():
                    outbox.confirm(connection, peer, ack.received)
                    peers.change(connection, peer, our_head=ack.witnessed)

        while True:
            await asyncio.sleep(1)
            if acks := {peer: ack for peer, ack in self._confirmed.items() if self._deleted.get(peer) != ack}:
                with suppress(RotaError):
                    await asyncio.to_thread(delete, acks)
                    self._deleted |= acks
