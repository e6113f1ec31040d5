"""Serves peers' requests on the leader, and runs federation's background work on the service's loop."""

import asyncio
import json
import logging
import socket
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from pydantic import ValidationError

from rota.aio import TaskSet
from rota.control.context import PEERS_CHANGED, Context
from rota.control.events import ANYTHING
from rota.control.federation import departures
from rota.control.federation.jobs import code_transfer, sharing, unapproved
from rota.control.federation.projects import nonmembers
from rota.control.federation.runtime.inbox import Batch, MessageReceiver
from rota.control.federation.runtime.outbox import OutboxSender
from rota.control.federation.runtime.traffic import TrafficMeter
from rota.control.federation.sites import pairing
from rota.control.federation.sites.refusals import RefusalLog
from rota.control.rate_limits import Rate
from rota.errors import RateLimited, RotaError, Unavailable
from rota.lifecycle.federated.messages import federation_of
from rota.lifecycle.model import Job
from rota.peering import handshake
from rota.peering.connections import Peer, PeerConnections
from rota.peering.identity import Identity, SiteDescriptor
from rota.peering.multiplexer import Refusal, Stream
from rota.peering.tunnel import Tunnel, TunnelPolicy, TunnelRequest
from rota.store import site
from rota.store.db.lease import LeaseTerm
from rota.store.federation import peers, projects
from rota.store.jobs import queries
from rota.store.jobs.unit_of_work import job_transaction, load_jobs

_log = logging.getLogger(__name__)

TUNNEL_ADDRESSES = "tunnel's open ports"
_RETRY_SECONDS = 1.0
_DEFERRED_INTERVAL = 60.0
_CLEANUP_INTERVAL, _MIN_CLEANUP_INTERVAL = 60.0, 0.2
_MAX_REQUESTS_PER_MINUTE = 30_000
"""The limit is for each peer, and counts every message. A peer that sends more is made to wait."""
_MAX_TRANSFERS = 2


class _LinkStatus(NamedTuple):
    error: str | None = None
    has_revoked_us: bool = False


class PeerServer:
    def __init__(self, context: Context, term: LeaseTerm) -> None:
        self._context, self._database, self._term = context, context.stores.database, term
        self.connections = PeerConnections(self, context.stores.scratch)
        self.sender = OutboxSender(self._database, self.connections)
        self._receiver, self.meter = MessageReceiver(context), TrafficMeter(self._database)
        self.tunnel = Tunnel(self.connections, self.meter.count)
        self._refusals, self._offers_changed = RefusalLog(self._database), asyncio.Event()
        self._task_set = TaskSet()
        self._rate = Rate(_MAX_REQUESTS_PER_MINUTE, "requests")
        self._receiving: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._fetching: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._transfers: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_MAX_TRANSFERS))
        self._fetches: dict[str, asyncio.Task[None]] = {}
        self._link_statuses: dict[str, _LinkStatus] = {}
        self._links_changed = asyncio.Event()
        self._jobs_changed = asyncio.Event()
        self._updated = asyncio.Event()
        self._own_name: str | None = None
        self._task_set.keep_running("tunnel traffic meter", self.meter.run)
        self._task_set.keep_running("peer link status", self._store_links)
        self._task_set.keep_running("deferred peer messages", self._retry_deferred)
        self._task_set.keep_running("offer cleanup", self._clean_up_offers)
        self._task_set.keep_running("refusal log", self._flush_refusals)
        if self._database.is_shared:
            self._task_set.keep_running("tunnel addresses", self._store_tunnel_addresses)

    def update(self, own: Identity, known: Mapping[str, Peer]) -> None:
        self._own_name = own.descriptor.name
        self.connections.update(own, known)
        for name in known:
            self.sender.add_peer(name)
        self.sender.wake()
        self._updated.set()

    def notice(self, job: Job, policy: TunnelPolicy | None, sockets: dict[int, socket.socket]) -> None:
        federation, status = federation_of(job)
        if not (federation.is_coordinator or job.attempt) and (job.is_final or job.is_approved):
            self._offers_changed.set()
        self.tunnel.update(job.id, policy, sockets)
        self._jobs_changed.set()
        if job.is_final and job.attempt:
            self.meter.log_soon()
        if status.has_code or job.is_ending:
            if fetch := self._fetches.pop(job.id, None):
                fetch.cancel()
        elif job.id not in self._fetches:
            self._fetches[job.id] = self._task_set.keep_running("code transfer", lambda: self._fetch(job))

    async def close(self) -> None:
        for part in (self.tunnel, self.sender, self.connections):
            await part.close()
        await self._task_set.cancel_all()
        self.meter.log_soon()
        await self.meter.flush()
        with suppress(RotaError):
            await asyncio.to_thread(self._refusals.flush)

    async def receive_descriptor(self, descriptor: SiteDescriptor, invitation: object) -> None:
        await asyncio.to_thread(pairing.receive_descriptor, self._context, descriptor, invitation)

    async def on_refusal(self, who: str, subject: str, refusal: Refusal) -> None:
        with suppress(Unavailable):
            await asyncio.to_thread(self._refusals.add, who, subject, refusal)

    def on_link_change(self, peer: str, error: Exception | None) -> None:
        status = _LinkStatus()
        if error:
            status = _LinkStatus(handshake.explain(error), handshake.is_revocation(error))
        if self._link_statuses.get(peer) != status:
            self._link_statuses[peer] = status
            self._links_changed.set()

    async def may_relay(self, one: str, other: str) -> bool:
        def share_a_project() -> bool:
            with self._database.read() as connection:
                if any({one, other} <= set(each.partners) for each in projects.listing(connection)):
                    return True
                # Sites that were introduced go on dialling each other after one has left.
                if nonmembers.ever_shared_a_project(connection, one, other):
                    raise ConnectionResetError
                return False

        return await asyncio.to_thread(share_a_project)

    async def serve(self, peer: str, request: dict[str, Any], stream: Stream) -> None:
        """Serves one request. A `post` carries stored messages, which go to the inbox."""
        kind = request.get("kind")
        try:
            if kind == "post":
                batch = Batch.model_validate(request)
                async with self._receiving[peer]:
                    await self._throttle(peer, 1 + len(batch.messages))
                    await stream.send(await asyncio.to_thread(self._receiver.receive, peer, batch))
                if any(message.topic.startswith("offer/") for message in batch.messages):
                    # A refused offer leaves a report to send, but no job whose pass would wake the sender.
                    self.sender.wake()
            elif kind == "tunnel":
                wanted = TunnelRequest.model_validate(request)
                may_start = partial(asyncio.to_thread, self._may_start, peer, wanted)
                await self.tunnel.serve_inbound(peer, wanted, stream, may_start)
            elif kind == "door" and peer == self._own_name:
                await self.tunnel.serve_forwarded(request["port"], request["address"], stream)
            elif kind == "code":
                async with self._transfers[peer]:
                    await self._throttle(peer, 10)
                    job_id = ascii(request.get("job"))[1:-1][:64]
                    await code_transfer.send(self._context, peer, job_id, stream)
            elif kind == "read":
                async with self._transfers[peer]:
                    await self._throttle(peer, 10)
                    read = sharing.ReadRequest.model_validate(request)
                    await sharing.serve(self._context, peer, read, stream)
            else:
                raise Refusal("malformed", f"this site serves no requests of the kind {kind!a:.40}")
        except ValidationError:
            raise Refusal("malformed", f"its {kind} request is not laid out as the protocol says") from None
        except Unavailable as error:
            raise ConnectionResetError from error

    async def _throttle(self, peer: str, count: int) -> None:
        while True:
            try:
                return self._rate.spend(peer, count)
            except RateLimited as error:
                await asyncio.sleep(error.details["retry_after"])

    def _may_start(self, peer: str, request: TunnelRequest) -> bool:
        """Returns whether the job is about to start here. The peer may have got the order a moment sooner."""
        with self._database.read() as connection:
            job = next(iter(load_jobs(connection, [request.job])), None)
        if not (job and job.federation_spec and peer in job.federation_spec.terms.sites):
            raise Refusal("not_in_job", f"it asked to connect to job {request.job}, in which it has no part")
        _, status = federation_of(job)
        return status.round == request.round and status.stage in ("reserved", "started") and not job.is_ending

    async def _fetch(self, job: Job) -> None:
        coordinator = federation_of(job)[0].coordinator
        while True:
            try:
                # Fetches take turns, since the jobs of a workflow mostly share their code.
                async with self._fetching[coordinator]:
                    link = await self.connections.wait_for_link(coordinator)
                    return await code_transfer.fetch(self._context, link, job)
            except (OSError, Unavailable) as error:
                _log.info("cannot fetch the code of job %s yet: %s", job.id, error)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _retry_deferred(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._updated.wait(), _DEFERRED_INTERVAL)
            self._updated.clear()
            with suppress(RotaError):
                await asyncio.to_thread(self._receiver.retry_deferred)

    async def _clean_up_offers(self) -> None:
        await asyncio.to_thread(unapproved.index_older_offers, self._context)
        while True:
            self._offers_changed.clear()
            await asyncio.to_thread(unapproved.clean_up, self._context, time.time())
            await asyncio.sleep(_MIN_CLEANUP_INTERVAL)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._offers_changed.wait(), _CLEANUP_INTERVAL)

    async def _flush_refusals(self) -> None:
        while True:
            await asyncio.to_thread(self._refusals.flush)
            await asyncio.sleep(_CLEANUP_INTERVAL)

    async def _store_tunnel_addresses(self) -> None:
        """Publishes the tunnel's ports for the other replicas to open, since a task may connect to any."""

        def store(addresses: list[tuple[str, int]]) -> None:
            with self._database.write() as connection:
                self._term.fence(connection)
                site.change(connection, TUNNEL_ADDRESSES, json.dumps(addresses))
                self._database.announce(connection, [PEERS_CHANGED])

        stored = None
        while await self._jobs_changed.wait():
            self._jobs_changed.clear()
            try:
                if (addresses := self.tunnel.listen_addresses) != stored:
                    await asyncio.to_thread(store, addresses)
                    stored = addresses
            except Exception:
                self._jobs_changed.set()
                raise

    async def _store_links(self) -> None:
        """Stores the links' status, from which the reconciler and other replicas learn who is reachable."""
        stored: dict[str, _LinkStatus] = {}
        while await self._links_changed.wait():
            self._links_changed.clear()
            changed = {peer: link for peer, link in self._link_statuses.items() if stored.get(peer) != link}
            try:
                await asyncio.to_thread(self._store, changed)
                stored |= changed
            except Exception:
                self._links_changed.set()
                raise

    def _store(self, links: Mapping[str, _LinkStatus]) -> None:
        with job_transaction(self._database) as changes:
            # A former leader that wakes up finds its links lost, which says nothing of the new one's.
            self._term.fence(changes.connection)
            for peer, (error, has_revoked_us) in links.items():
                peers.change(changes.connection, peer, is_linked=error is None, link_error=error)
                if has_revoked_us:
                    departures.apply_to_jobs(changes, peer, None, "revoked", f"{peer} revoked this site")
            open_jobs = queries.open_federated(changes.connection)
        self._context.changed([*open_jobs, *changes.changed])
        self._context.changes.publish([ANYTHING])
