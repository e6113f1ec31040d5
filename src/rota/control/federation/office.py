"""The leader's dealings with its peers. It lives on the exchange's loop."""

import asyncio
import json
import logging
import socket
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import ValidationError

from rota.backends.loop import Crew
from rota.control.bell import ANYTHING
from rota.control.engine import PEERS_CHANGED, Engine
from rota.control.federation import absence, joining, severing, sharing, shipping, unapproved
from rota.control.federation.courier import Courier
from rota.control.federation.mail import Batch, Mail
from rota.control.federation.passages import Meter
from rota.control.federation.refusals import Refusals
from rota.control.rates import Rate
from rota.errors import RateLimited, RotaError, Unavailable
from rota.federation import handshake
from rota.federation.identity import Card, Identity
from rota.federation.link import Refusal, Stream
from rota.federation.switchboard import Peer, Switchboard
from rota.federation.tunnel import Knock, Passage, Tunnel
from rota.lifecycle.federated.letters import parts_of
from rota.lifecycle.model import Job
from rota.store import peers, projects, queries, site
from rota.store.jobs import changing, load_jobs
from rota.store.lease import Term

_log = logging.getLogger(__name__)

DOORS = "tunnel's open ports"
_RETRY_SECONDS = 1.0
_EARLY_LETTERS_EVERY = 60.0
_TIDY_EVERY, _PAUSE_BETWEEN_TIDIES = 60.0, 0.2
_REQUESTS_A_MINUTE = 30_000
"""For each peer, counting each letter. One that sends more is made to wait."""
_BULK_AT_ONCE = 2


class _LinkStatus(NamedTuple):
    trouble: str | None = None
    """Why the peer is not linked, for people to read."""
    has_revoked_us: bool = False


class Office:
    def __init__(self, engine: Engine, term: Term) -> None:
        self._engine, self._database, self._term = engine, engine.stores.database, term
        self.switchboard = Switchboard(self, engine.stores.scratch)
        self.courier = Courier(self._database, self.switchboard)
        self._mail, self.meter = Mail(engine), Meter(self._database)
        self.tunnel = Tunnel(self.switchboard, self.meter.count)
        self._refusals, self._offers_changed = Refusals(self._database), asyncio.Event()
        self._crew = Crew()
        self._rate = Rate(_REQUESTS_A_MINUTE, "requests")
        self._posting: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._fetching: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._giving: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_BULK_AT_ONCE))
        self._fetches: dict[str, asyncio.Task[None]] = {}
        self._links: dict[str, _LinkStatus] = {}
        self._relinked, self._noticed, self._updated = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._own_name: str | None = None
        self._crew.keep_running("tunnel's meter", self.meter.run)
        self._crew.keep_running("record of links", self._store_links)
        self._crew.keep_running("check of early letters", self._mind_early_letters)
        self._crew.keep_running("check of offers", self._mind_offers)
        self._crew.keep_running("count of refusals", self._mind_refusals)
        if self._database.is_shared:
            self._crew.keep_running("record of tunnel ports", self._store_doors)

    def update(self, own: Identity, known: Mapping[str, Peer]) -> None:
        self._own_name = own.card.name
        self.switchboard.update(own, known)
        for name in known:
            self.courier.serve(name)
        self.courier.wake()
        self._updated.set()

    def notice(self, job: Job, passage: Passage | None, doors: dict[int, socket.socket]) -> None:
        pact, accord = parts_of(job)
        if not (pact.leads or job.attempt) and (job.is_final or job.is_cleared):
            self._offers_changed.set()
        self.tunnel.keep(job.id, passage, doors)
        self._noticed.set()
        if job.is_final and job.attempt:
            self.meter.hurry()
        if accord.has_code or job.is_ending:
            if fetch := self._fetches.pop(job.id, None):
                fetch.cancel()
        elif job.id not in self._fetches:
            self._fetches[job.id] = self._crew.keep_running("fetch of code", lambda: self._fetch(job))

    async def close(self) -> None:
        for part in (self.tunnel, self.courier, self.switchboard):
            await part.close()
        await self._crew.dismiss()
        self.meter.hurry()
        await self.meter.store()
        with suppress(RotaError):
            await asyncio.to_thread(self._refusals.store_counts)

    async def receive_card(self, card: Card, invitation: object) -> None:
        await asyncio.to_thread(joining.receive_card, self._engine, card, invitation)

    async def refused(self, who: str, subject: str, refusal: Refusal) -> None:
        with suppress(Unavailable):
            await asyncio.to_thread(self._refusals.add, who, subject, refusal)

    def linked(self, peer: str, trouble: Exception | None) -> None:
        status = _LinkStatus()
        if trouble:
            status = _LinkStatus(handshake.explain(trouble), handshake.is_revocation(trouble))
        if self._links.get(peer) != status:
            self._links[peer] = status
            self._relinked.set()

    async def may_relay(self, one: str, other: str) -> bool:
        def share_a_project() -> bool:
            with self._database.read() as connection:
                if any({one, other} <= set(each.partners) for each in projects.listing(connection)):
                    return True
                # Sites that were introduced go on dialling each other after one has left.
                if absence.have_met(connection, one, other):
                    raise ConnectionResetError
                return False

        return await asyncio.to_thread(share_a_project)

    async def serve(self, peer: str, request: dict[str, Any], stream: Stream) -> None:
        kind = request.get("kind")
        try:
            if kind == "post":
                batch = Batch.model_validate(request)
                async with self._posting[peer]:
                    await self._pace(peer, 1 + len(batch.letters))
                    await stream.tell(await asyncio.to_thread(self._mail.receive, peer, batch))
                if any(letter.topic.startswith("offer/") for letter in batch.letters):
                    # One that is turned down leaves a report, but no job whose pass would send it.
                    self.courier.wake()
            elif kind == "tunnel":
                knock = Knock.model_validate(request)
                await self.tunnel.let_in(
                    peer, knock, stream, lambda: asyncio.to_thread(self._is_due, peer, knock)
                )
            elif kind == "door" and peer == self._own_name:
                await self.tunnel.let_out(request["port"], request["address"], stream)
            elif kind == "code":
                async with self._giving[peer]:
                    await self._pace(peer, 10)
                    await shipping.send(self._engine, peer, ascii(request.get("job"))[1:-1][:64], stream)
            elif kind == "read":
                async with self._giving[peer]:
                    await self._pace(peer, 10)
                    await sharing.give(self._engine, peer, sharing.Reading.model_validate(request), stream)
            else:
                raise Refusal("malformed", f"this site serves no requests of the kind {kind!a:.40}")
        except ValidationError:
            raise Refusal("malformed", f"its {kind} request is not laid out as the protocol says") from None
        except Unavailable as error:
            raise ConnectionResetError from error

    async def _pace(self, peer: str, count: int) -> None:
        while True:
            try:
                return self._rate.spend(peer, count)
            except RateLimited as error:
                await asyncio.sleep(error.details["retry_after"])

    def _is_due(self, peer: str, knock: Knock) -> bool:
        """The peer may have heard of the start a moment sooner."""
        with self._database.read() as connection:
            job = next(iter(load_jobs(connection, [knock.job])), None)
        if not (job and job.pact and job.accord and peer in job.pact.terms.sites):
            raise Refusal("not_in_job", f"it knocked at job {knock.job}, in which it has no part")
        is_starting = job.accord.round == knock.round and job.accord.stage in ("reserved", "started")
        return is_starting and not job.is_ending

    async def _fetch(self, job: Job) -> None:
        coordinator = parts_of(job)[0].coordinator
        while True:
            try:
                # One at a time, since the jobs of a workflow mostly share their code.
                async with self._fetching[coordinator]:
                    return await shipping.fetch(
                        self._engine, await self.switchboard.until_linked(coordinator), job
                    )
            except (OSError, Unavailable) as error:
                _log.info("cannot fetch the code of job %s yet: %s", job.id, error)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _mind_early_letters(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._updated.wait(), _EARLY_LETTERS_EVERY)
            self._updated.clear()
            with suppress(RotaError):
                await asyncio.to_thread(self._mail.take_up_all)

    async def _mind_offers(self) -> None:
        await asyncio.to_thread(unapproved.adopt_earlier, self._engine)
        while True:
            self._offers_changed.clear()
            await asyncio.to_thread(unapproved.tidy, self._engine, time.time())
            await asyncio.sleep(_PAUSE_BETWEEN_TIDIES)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._offers_changed.wait(), _TIDY_EVERY)

    async def _mind_refusals(self) -> None:
        while True:
            await asyncio.to_thread(self._refusals.store_counts)
            await asyncio.sleep(_TIDY_EVERY)

    async def _store_doors(self) -> None:
        """A task may come to any replica, so the others open the same ports."""

        def store(doors: list[tuple[str, int]]) -> None:
            with self._database.write() as connection:
                self._term.fence(connection)
                site.change(connection, DOORS, json.dumps(doors))
                self._database.announce(connection, [PEERS_CHANGED])

        stored = None
        while await self._noticed.wait():
            self._noticed.clear()
            try:
                if (doors := self.tunnel.doors) != stored:
                    await asyncio.to_thread(store, doors)
                    stored = doors
            except Exception:
                self._noticed.set()
                raise

    async def _store_links(self) -> None:
        """The reconciler and the other replicas learn from the store who can be reached."""
        stored: dict[str, _LinkStatus] = {}
        while await self._relinked.wait():
            self._relinked.clear()
            news = {peer: status for peer, status in self._links.items() if stored.get(peer) != status}
            try:
                await asyncio.to_thread(self._store, news)
                stored |= news
            except Exception:
                self._relinked.set()
                raise

    def _store(self, links: Mapping[str, _LinkStatus]) -> None:
        with changing(self._database) as changes:
            # A former leader that wakes up finds its links lost, which says nothing of the new one's.
            self._term.fence(changes.connection)
            for peer, (trouble, has_revoked_us) in links.items():
                peers.change(changes.connection, peer, is_linked=trouble is None, trouble=trouble)
                if has_revoked_us:
                    severing.sever(changes, peer, None, "revoked", f"{peer} revoked this site")
            open_jobs = queries.open_federated(changes.connection)
        self._engine.changed([*open_jobs, *changes.changed])
        self._engine.bell.ring([ANYTHING])
