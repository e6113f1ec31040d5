"""Runs federation for a site that has a name. Every replica listens for peers; only the leader has links."""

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

from rota.aio import Loop, TaskSet
from rota.control import confinement
from rota.control.context import PEERS_CHANGED, Context
from rota.control.federation.runtime import tunnel_rules
from rota.control.federation.runtime.leader_proxy import LeaderProxy
from rota.control.federation.runtime.peer_server import TUNNEL_ADDRESSES, PeerServer
from rota.control.federation.sites import own_site
from rota.control.identity.permissions import Caller
from rota.errors import RotaError
from rota.lifecycle.federated_model import FederationStatus, Message
from rota.lifecycle.model import Job
from rota.peering import handshake
from rota.peering.connections import Peer
from rota.peering.identity import Identity, SiteDescriptor
from rota.peering.multiplexer import Stream
from rota.peering.pipe import accept_all, listen
from rota.peering.tunnel import TunnelListeners, TunnelPolicy
from rota.spec import addresses
from rota.store import site
from rota.store.db.lease import LeaseTerm
from rota.store.federation import peers
from rota.store.jobs.renderings import named_ports

_log = logging.getLogger(__name__)

_LEADER = "leader's peer address"
_CHECK_INTERVAL = 5.0
_RENEW_BEFORE = 30 * 86400


class FederationService:
    """Owns the event loop of federation. Any other thread may call the public methods."""

    _own: Identity

    def __init__(self, context: Context) -> None:
        # The models are otherwise built on first use, which two threads must not do at once.
        for model in Message.__subclasses__():
            model.model_rebuild()
        FederationStatus.model_rebuild()
        self.listen_error: str | None = None
        self._context, self._database = context, context.stores.database
        self._loop, self._task_set = Loop("sites", uvloop.new_event_loop()), TaskSet()
        self._refreshing = threading.Lock()
        self._is_stale = True
        self._listeners = TunnelListeners()
        self._ports: dict[str, tuple[int, Sequence[Mapping[str, int]]]] = {}
        self._term: LeaseTerm | None = None
        self._server: PeerServer | None = None
        self._listening: dict[str, asyncio.Task[None]] = {}
        self._proxy = LeaderProxy(context.stores.scratch)
        self._loop.soon(lambda: self._task_set.keep_running("peer link maintenance", self._maintain))

    def refresh(self) -> None:
        """Reloads this site's identity and its peers, and returns once the links match them."""
        with self._refreshing:
            self._is_stale = True
            term = self._context.leadership.term
            leading = term if term.is_current() else None
            with self._database.read() as connection:
                identity, rows = own_site.load(self._context, connection), peers.listing(connection)
                leader, stored_addresses = (
                    None if leading else site.find(connection, key) for key in (_LEADER, TUNNEL_ADDRESSES)
                )
            known = {
                r.name: Peer(SiteDescriptor.model_validate(r.descriptor), r.is_revoked, r.introduced_by)
                for r in rows
            }
            replica_listener = self._take_over(leading) if leading and leading is not self._term else None
            tunnel_addresses = {(host, port) for host, port in json.loads(stored_addresses or "[]")}
            self._loop.wait_for(
                self._apply(leading, identity, known, replica_listener, leader, tunnel_addresses)
            )
            self._is_stale = False

    def close(self) -> None:
        async def close() -> None:
            await self._task_set.cancel_all()
            await self._proxy.close()
            if self._server:
                await self._server.close()

        self._loop.wait_for(close())

    def open_tunnel_ports(self, job: Job) -> None:
        with self._database.read() as connection:
            confinement.decide(self._context, connection, job)
        tunnel_rules.open_tunnel_ports(self._listeners, self._context.backends, job)

    def close_tunnel_ports(self, job: Job) -> None:
        """Closes a job's tunnel. Call it before its tasks stop, or peers would see a clean end of stream."""
        if server := self._server:
            self._loop.wait_for(server.tunnel.close_job(job.id))

    def flush_traffic(self) -> None:
        if server := self._server:
            self._loop.wait_for(server.meter.flush())

    def notice(self, jobs: Sequence[Job]) -> None:
        """Updates tunnels and wakes the outbox. The reconciler calls it with each pass's federated jobs."""
        updates = [(job, self._policy_of(job), self._listeners.pop(job.id)) for job in jobs]

        def notify() -> None:
            if self._server:
                self._server.sender.wake()
                for each in updates:
                    self._server.notice(*each)

        self._loop.soon(notify)

    @contextmanager
    def request(self, peer: str, body: object) -> Iterator[tuple[dict[str, Any], Iterator[bytes]]]:
        """Sends a request to a peer, and yields its answer and the bytes that follow it."""
        stream = self._loop.wait_for(self._open(peer))
        try:
            answer = self._loop.wait_for(asyncio.wait_for(stream.ask(body), 6 * handshake.TIMEOUT))
            self._loop.soon(stream.widen_window)
            yield answer, iter(lambda: bytes(self._loop.wait_for(stream.read())), b"")
        finally:
            self._loop.soon(partial(stream.__exit__, None))

    def _policy_of(self, job: Job) -> TunnelPolicy | None:
        if not job.has_live_attempt or job.desired == "cancel":
            self._ports.pop(job.id, None)
            return None
        if self._ports.get(job.id, [0])[0] != job.attempt:
            with self._database.read() as connection:
                self._ports[job.id] = job.attempt, named_ports(connection, job)
        return tunnel_rules.policy_of(self._context.backends, job, self._ports[job.id][1])

    def _take_over(self, term: LeaseTerm) -> socket.socket | None:
        """Starts a term as leader. Returns the socket to which other replicas forward peers, if any."""
        host = self._context.options.host
        with ExitStack() as on_failure, self._database.write() as connection:
            term.fence(connection)
            peers.unlink_all(connection)
            if not self._database.is_shared:
                return None
            replica_listener = on_failure.enter_context(listen(host, 0))
            if host in ("0.0.0.0", "::"):
                host = str(socket.getaddrinfo(socket.gethostname(), 0, replica_listener.family)[0][4][0])
            site.change(connection, _LEADER, f"{host}:{replica_listener.getsockname()[1]}")
            self._database.announce(connection, [PEERS_CHANGED])
            on_failure.pop_all()
        return replica_listener

    async def _apply(
        self,
        term: LeaseTerm | None,
        identity: Identity,
        known: Mapping[str, Peer],
        replica_listener: socket.socket | None,
        leader: str | None,
        tunnel_addresses: Set[tuple[str, int]],
    ) -> None:
        self._own = identity
        if term is not self._term:
            former, self._server, self._term = self._server, None, term
            await self._stop_listening(_LEADER)
            if former:
                await former.close()
        # The proxy and the servers bind the same ports, so it is updated between the old one and the new.
        await self._proxy.update(identity, leader, tunnel_addresses, is_leader=term is not None)
        if term and not self._server:
            self._server = PeerServer(self._context, term)
        if self._server:
            self._server.update(identity, known)
        if replica_listener:
            self._listening[_LEADER] = self._task_set.start(accept_all(replica_listener, self._accept))
        for address in self._listening.keys() - {_LEADER, identity.listen}:
            await self._stop_listening(address)
        self._listen()

    async def _stop_listening(self, address: str) -> None:
        if task := self._listening.pop(address, None):
            task.cancel()
            await asyncio.wait([task])

    def _listen(self) -> None:
        address, before, self.listen_error = self._own.listen, self.listen_error, None
        if address and address not in self._listening:
            try:
                listener = listen(*addresses.split(address))
                self._listening[address] = self._task_set.start(accept_all(listener, self._accept))
            except OSError as error:
                self.listen_error = f"cannot listen on {address}: {handshake.explain(error)}"
                if self.listen_error != before:
                    _log.warning("%s; trying again", self.listen_error)

    def _accept(self, sock: socket.socket, address: str) -> None:
        if self._server:
            self._server.connections.accept(sock, address)
        else:
            self._proxy.forward_peer(sock)

    async def _open(self, peer: str) -> Stream:
        if self._server:
            return (await self._server.connections.wait_briefly_for_link(peer)).open()
        return await self._proxy.open({"kind": "relay", "to": peer})

    async def _maintain(self) -> None:
        while True:
            await asyncio.sleep(_CHECK_INTERVAL)
            self._proxy.ping()
            with suppress(RotaError):
                if self._needs_refreshing():
                    await asyncio.to_thread(self.refresh)
                elif self._needs_renewing():
                    await asyncio.to_thread(
                        own_site.rotate, self._context, Caller("rota"), own_site.Certificates()
                    )

    def _needs_refreshing(self) -> bool:
        """Returns whether the last refresh failed or is out of date."""
        term = self._context.leadership.term
        return bool(self.listen_error) or self._is_stale or (term.is_current() and term is not self._term)

    def _needs_renewing(self) -> bool:
        """Returns whether to renew. Renewal breaks the tunnel's connections, so it prefers an idle time."""
        left = self._own.descriptor.expires_at - time.time()
        is_due = left < (86400 if self._ports else _RENEW_BEFORE)
        return is_due and bool(self._server) and not self._own.is_external
