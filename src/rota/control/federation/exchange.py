"""The running side of a site that has a name. Every replica has the peer port, and the leader the links."""

import asyncio
import json
import logging
import socket
import threading
import time
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import uvloop

from rota.backends.loop import Crew, Loop
from rota.control.access import Caller
from rota.control.engine import PEERS_CHANGED, Engine
from rota.control.federation import confining, own, passages
from rota.control.federation.deputy import Deputy
from rota.control.federation.office import DOORS, Office
from rota.errors import RotaError
from rota.federation import handshake
from rota.federation.identity import Card, Identity
from rota.federation.link import Stream
from rota.federation.splicing import accept_all, listen
from rota.federation.switchboard import Peer
from rota.federation.tunnel import Doorways, Passage
from rota.lifecycle.federated.model import Accord, Message
from rota.lifecycle.model import Job
from rota.spec import addresses
from rota.store import peers, site
from rota.store.jobs import named_ports
from rota.store.lease import Term

_log = logging.getLogger(__name__)

_LEADER = "leader's peer address"
_LOOK_EVERY = 5.0
_RENEW_BEFORE = 30 * 86400


class Exchange:
    """Any thread but its own may call the public methods."""

    _own: Identity

    def __init__(self, engine: Engine) -> None:
        # They are built on first use, which two threads must not do at once.
        for model in Message.__subclasses__():
            model.model_rebuild()
        Accord.model_rebuild()
        self.trouble: str | None = None
        """Why the peer port is not open."""
        self._engine, self._database = engine, engine.stores.database
        self._loop, self._crew = Loop("sites", uvloop.new_event_loop()), Crew()
        self._refreshing = threading.Lock()
        self._is_behind = True
        self._doorways = Doorways()
        self._ports: dict[str, tuple[int, Sequence[Mapping[str, int]]]] = {}
        self._term: Term | None = None
        self._office: Office | None = None
        self._listening: dict[str, asyncio.Task[None]] = {}
        self._deputy = Deputy(engine.stores.scratch)
        self._loop.soon(lambda: self._crew.keep_running("upkeep of links", self._keep_house))

    def refresh(self) -> None:
        """When it returns, the links are as the store says."""
        with self._refreshing:
            self._is_behind = True
            term = self._engine.leadership.term
            leading = term if term.is_current() else None
            with self._database.read() as connection:
                identity, rows = own.load(self._engine, connection), peers.listing(connection)
                leader, doors = (None if leading else site.find(connection, key) for key in (_LEADER, DOORS))
            known = {r.name: Peer(Card.model_validate(r.card), r.is_revoked, r.introduced_by) for r in rows}
            inner = self._take_over(leading) if leading and leading is not self._term else None
            places = {(host, port) for host, port in json.loads(doors or "[]")}
            self._loop.wait_for(self._apply(leading, identity, known, inner, leader, places))
            self._is_behind = False

    def close(self) -> None:
        async def close() -> None:
            await self._crew.dismiss()
            await self._deputy.close()
            if self._office:
                await self._office.close()

        self._loop.wait_for(close())

    def open_doors(self, job: Job) -> None:
        with self._database.read() as connection:
            confining.decide(self._engine, connection, job)
        passages.open_doors(self._doorways, self._engine.backend, job)

    def shut_doors(self, job: Job) -> None:
        """Before its tasks are told to stop, or the other sites would take their end for a good one."""
        if office := self._office:
            self._loop.wait_for(office.tunnel.shut(job.id))

    def store_counts(self) -> None:
        if office := self._office:
            self._loop.wait_for(office.meter.store())

    def notice(self, jobs: Sequence[Job]) -> None:
        """The reconciler's thread calls this with the federated jobs of each pass."""
        news = [(job, self._passage_of(job), self._doorways.hand_over(job.id)) for job in jobs]

        def tell() -> None:
            if self._office:
                self._office.courier.wake()
                for each in news:
                    self._office.notice(*each)

        self._loop.soon(tell)

    @contextmanager
    def asking(self, peer: str, request: object) -> Iterator[tuple[dict[str, Any], Iterator[bytes]]]:
        """The answer, and the bytes after it."""
        stream = self._loop.wait_for(self._open(peer))
        try:
            answer = self._loop.wait_for(asyncio.wait_for(stream.ask(request), 6 * handshake.PATIENCE))
            self._loop.soon(stream.widen)
            yield answer, iter(lambda: bytes(self._loop.wait_for(stream.read())), b"")
        finally:
            self._loop.soon(partial(stream.__exit__, None))

    def _passage_of(self, job: Job) -> Passage | None:
        if not job.has_live_attempt or job.request == "cancel":
            self._ports.pop(job.id, None)
            return None
        if self._ports.get(job.id, [0])[0] != job.attempt:
            with self._database.read() as connection:
                self._ports[job.id] = job.attempt, named_ports(connection, job)
        return passages.passage_of(self._engine.backend, job, self._ports[job.id][1])

    def _take_over(self, term: Term) -> socket.socket | None:
        """Returns the port on which the other replicas hand their callers on."""
        host = self._engine.options.host
        with ExitStack() as on_failure, self._database.write() as connection:
            term.fence(connection)
            peers.unlink_all(connection)
            if not self._database.is_shared:
                return None
            inner = on_failure.enter_context(listen(host, 0))
            if host in ("0.0.0.0", "::"):
                host = str(socket.getaddrinfo(socket.gethostname(), 0, inner.family)[0][4][0])
            site.change(connection, _LEADER, f"{host}:{inner.getsockname()[1]}")
            self._database.announce(connection, [PEERS_CHANGED])
            on_failure.pop_all()
        return inner

    async def _apply(
        self,
        term: Term | None,
        identity: Identity,
        known: Mapping[str, Peer],
        inner: socket.socket | None,
        leader: str | None,
        doors: Set[tuple[str, int]],
    ) -> None:
        self._own = identity
        if term is not self._term:
            former, self._office, self._term = self._office, None, term
            await self._stop_listening(_LEADER)
            if former:
                await former.close()
        # Between the two offices, since they and the deputy open the same ports.
        await self._deputy.update(identity, leader, doors, leads=term is not None)
        if term and not self._office:
            self._office = Office(self._engine, term)
        if self._office:
            self._office.update(identity, known)
        if inner:
            self._listening[_LEADER] = self._crew.start(accept_all(inner, self._answer))
        for place in self._listening.keys() - {_LEADER, identity.listen}:
            await self._stop_listening(place)
        self._listen()

    async def _stop_listening(self, place: str) -> None:
        if task := self._listening.pop(place, None):
            task.cancel()
            await asyncio.wait([task])

    def _listen(self) -> None:
        place, before, self.trouble = self._own.listen, self.trouble, None
        if place and place not in self._listening:
            try:
                self._listening[place] = self._crew.start(
                    accept_all(listen(*addresses.split(place)), self._answer)
                )
            except OSError as error:
                self.trouble = f"cannot listen on {place}: {handshake.explain(error)}"
                if self.trouble != before:
                    _log.warning("%s; trying again", self.trouble)

    def _answer(self, sock: socket.socket, address: str) -> None:
        if self._office:
            self._office.switchboard.answer(sock, address)
        else:
            self._deputy.hand_on(sock)

    async def _open(self, peer: str) -> Stream:
        if self._office:
            return (await self._office.switchboard.link_for_a_user(peer)).open()
        return await self._deputy.open({"kind": "relay", "to": peer})

    async def _keep_house(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY)
            self._deputy.ping()
            with suppress(RotaError):
                if self._needs_refreshing():
                    await asyncio.to_thread(self.refresh)
                elif self._needs_renewing():
                    await asyncio.to_thread(own.rotate, self._engine, Caller("rota"), own.Certificates())

    def _needs_refreshing(self) -> bool:
        """The store may have been away when it last tried."""
        term = self._engine.leadership.term
        return bool(self.trouble) or self._is_behind or (term.is_current() and term is not self._term)

    def _needs_renewing(self) -> bool:
        """New certificates break the tunnel's connections, so it waits for a quiet moment while it can."""
        left = self._own.card.expires_at - time.time()
        return (
            bool(self._office)
            and not self._own.is_brought
            and left < (86400 if self._ports else _RENEW_BEFORE)
        )
