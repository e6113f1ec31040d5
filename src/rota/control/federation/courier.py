"""Delivers the stored letters, in order, until each peer has confirmed them."""

import asyncio
import logging
from collections import defaultdict
from contextlib import suppress

from pydantic import ValidationError

from rota.backends.loop import Crew
from rota.control.federation.mail import MAX_BATCH, Batch, Letter
from rota.errors import RotaError
from rota.federation.link import MAX_MESSAGE_BYTES, Link
from rota.federation.switchboard import Switchboard
from rota.lifecycle.federated.model import Digest, Message
from rota.store import letters, peers, record, repeats
from rota.store.database import Database

_log = logging.getLogger(__name__)

_IDLE_NEWS_WAITS = 0.5
"""Each site's report changes every other's view, so views are sent in passing, or several as one."""
_WITNESS_EVERY = 60.0
_RETRY_SECONDS = 1.0


class _Receipt(Message):
    received: int
    witnessed: Digest | None


_NOTHING = _Receipt(received=0, witnessed=None)


class Courier:
    def __init__(self, database: Database, switchboard: Switchboard) -> None:
        self._database, self._switchboard = database, switchboard
        self._crew = Crew()
        self._woken = asyncio.Event()
        self._due: dict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._confirmed: dict[str, _Receipt] = {}
        self._settled: dict[str, _Receipt] = {}
        self._crew.keep_running("courier", self._sort)
        self._crew.keep_running("courier", self._settle)

    def serve(self, peer: str) -> None:
        if peer not in self._due:
            self._due[peer].set()
            self._crew.keep_running("courier", lambda: self._deliver(peer))

    def wake(self) -> None:
        self._woken.set()

    async def close(self) -> None:
        await self._crew.dismiss()

    async def _sort(self) -> None:
        def look() -> dict[tuple[str, bool], int]:
            with self._database.read() as connection:
                return letters.latest(connection)

        loop, delayed = asyncio.get_running_loop(), dict[str, float]()
        while await self._woken.wait():
            self._woken.clear()
            try:
                latest = await asyncio.to_thread(look)
            except Exception:
                self.wake()
                raise
            for (peer, is_idle), seq in latest.items():
                if peer in self._due and seq > self._confirmed.get(peer, _NOTHING).received:
                    if not is_idle:
                        self._due[peer].set()
                    elif delayed.get(peer, 0) <= loop.time():
                        delayed[peer] = loop.time() + _IDLE_NEWS_WAITS
                        loop.call_later(_IDLE_NEWS_WAITS + 0.01, self._due[peer].set)

    async def _deliver(self, peer: str) -> None:
        while link := await self._switchboard.until_linked(peer):
            try:
                # It says how far it got, so that nothing is sent twice.
                await self._post(peer, link, Batch())
                await asyncio.to_thread(self._check_witness, peer)
                while not link.is_closed.is_set():
                    self._due[peer].clear()
                    batch, is_cut = await asyncio.to_thread(self._next_batch, peer)
                    if batch.letters or batch.head != self._confirmed[peer].witnessed:
                        await self._post(peer, link, batch)
                    if not is_cut:
                        await _either(self._due[peer], link.is_closed)
            except (OSError, RotaError, ValidationError) as error:
                _log.info("cannot deliver to %s yet: %a", peer, str(error))
                await asyncio.sleep(_RETRY_SECONDS * (not link.is_closed.is_set()))

    async def _post(self, peer: str, link: Link, batch: Batch) -> None:
        with link.open() as stream:
            answer = await stream.ask({"kind": "post", **batch.model_dump()})
        receipt = _Receipt.model_validate(answer)
        if not (batch.letters[-1].seq if batch.letters else 0) <= receipt.received < 2**63:
            raise ConnectionError("it did not confirm what it was sent")
        self._confirmed[peer] = receipt

    def _next_batch(self, peer: str) -> tuple[Batch, bool]:
        """And whether more letters wait."""
        with self._database.read() as connection:
            rows = letters.waiting(connection, peer, self._confirmed[peer].received, MAX_BATCH)
            head = record.head(connection)
        chosen, room = list[Letter](), MAX_MESSAGE_BYTES // 4
        for row in rows:
            room -= len(row.body.encode())
            if chosen and room < 0:
                break
            chosen.append(Letter(seq=row.seq, topic=row.topic, body=row.body))
        return Batch(letters=chosen, head=head), len(chosen) < len(rows) or len(rows) == MAX_BATCH

    def _check_witness(self, peer: str) -> None:
        """A hash that a peer holds and the record does not, shows that the record was cut or rewritten."""
        head = self._confirmed[peer].witnessed
        with self._database.read() as connection:
            if head is None or record.holds(connection, head):
                return
        _log.error("%s has witnessed an entry that is no longer in this site's record", peer)
        with self._database.write() as connection:
            entry = record.Entry("disputed", peer, head, "it has witnessed an entry that is gone")
            repeats.add(connection, entry, "witness")

    async def _settle(self) -> None:
        """Confirmed letters are deleted together, off the path of the next ones."""

        def settle(news: dict[str, _Receipt]) -> None:
            with self._database.write() as connection:
                for peer, receipt in news.items():
                    letters.confirm(connection, peer, receipt.received)
                    peers.change(connection, peer, our_head=receipt.witnessed)

        while True:
            await asyncio.sleep(1)
            if news := {
                peer: each for peer, each in self._confirmed.items() if self._settled.get(peer) != each
            }:
                with suppress(RotaError):
                    await asyncio.to_thread(settle, news)
                    self._settled |= news


async def _either(*events: asyncio.Event) -> None:
    waits = [asyncio.ensure_future(event.wait()) for event in events]
    try:
        await asyncio.wait(waits, timeout=_WITNESS_EVERY, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for wait in waits:
            wait.cancel()
