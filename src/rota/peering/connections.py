"""Keeps a link with each peer, whichever side can dial, and passes its requests to a `PeerHandler`."""

import asyncio
import random
import socket
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from rota.aio import TaskSet
from rota.errors import RotaError
from rota.peering import handshake
from rota.peering.identity import Identity, SiteDescriptor, server_context
from rota.peering.multiplexer import IDLE_TIMEOUT, MuxConnection, Refusal, Stream
from rota.peering.pipe import Socket, connect, splice
from rota.spec import addresses

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_MAX_UNIDENTIFIED, _MAX_FROM_ONE_ADDRESS = 512, 64
"""The limits are on callers that have not yet said who they are."""


class Peer(NamedTuple):
    descriptor: SiteDescriptor
    is_revoked: bool = False
    via: str | None = None
    """This site introduced the peer, and relays if the two cannot reach each other."""


class PeerHandler(Protocol):
    """Authorises and serves peers, and stores what happens. `control.federation` implements it."""

    async def receive_descriptor(self, descriptor: SiteDescriptor, invitation: object) -> None:
        """Raises Refusal unless the site is a peer or is invited. Calls `update` before it returns."""

    async def serve(self, peer: str, request: dict[str, Any], stream: Stream) -> None: ...

    async def may_relay(self, one: str, other: str) -> bool: ...

    async def on_refusal(self, who: str, subject: str, refusal: Refusal) -> None: ...

    def on_link_change(self, peer: str, error: Exception | None) -> None: ...


class PeerConnections:
    _own: Identity
    _context: ssl.SSLContext

    def __init__(self, handler: PeerHandler, scratch: Path) -> None:
        self._handler, self._scratch = handler, scratch
        self._task_set = TaskSet()
        self._peers: Mapping[str, Peer] = {}
        self._links: dict[str, list[MuxConnection]] = {}
        self._diallers: dict[str, asyncio.Task[None]] = {}
        self._unidentified: list[str] = []
        self._changed = asyncio.Event()

    def update(self, own: Identity, peers: Mapping[str, Peer]) -> None:
        """Takes the current identity and peers, and closes at once any link whose certificate has changed."""
        before, is_same = self._peers, getattr(self, "_own", None) == own
        if is_same and peers == before:
            return
        self._own, self._peers = own, peers
        trusted = [own.descriptor.client, *(peer.descriptor.client for peer in peers.values())]
        self._context = server_context(own.server, trusted, self._scratch)
        for name in {*before, *peers, own.descriptor.name}:
            if is_same and before.get(name) == peers.get(name):
                continue
            for link in self._links.pop(name, []):
                self._task_set.start(_disconnect(link, is_revoked=name in peers and peers[name].is_revoked))
            if name in peers and name not in self._diallers:
                dial = partial(self._keep_dialling, name)
                self._diallers[name] = self._task_set.keep_running("dialler", dial)
        self._notify()

    async def close(self) -> None:
        await self._task_set.cancel_all()

    def link_to(self, peer: str) -> MuxConnection | None:
        newest_first = reversed(self._links.get(peer, ()))
        return next((link for link in newest_first if not link.is_closed.is_set()), None)

    async def wait_for_link(self, peer: str) -> MuxConnection:
        while (link := self.link_to(peer)) is None:
            await self._changed.wait()
        return link

    async def wait_briefly_for_link(self, peer: str) -> MuxConnection:
        """Waits only as long as a reconnection takes, since a user is waiting."""
        return await asyncio.wait_for(self.wait_for_link(peer), 2)

    def accept(self, sock: socket.socket, address: str) -> None:
        callers = self._unidentified
        if len(callers) >= _MAX_UNIDENTIFIED or callers.count(address) >= _MAX_FROM_ONE_ADDRESS:
            sock.close()
        else:
            self._unidentified.append(address)
            self._task_set.start(self._accept(sock, address))

    def _notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def _accept(self, sock: socket.socket, address: str) -> None:
        link, name = MuxConnection(has_dialled=False), None
        try:
            async with asyncio.timeout(handshake.TIMEOUT):
                await asyncio.get_running_loop().connect_accepted_socket(
                    lambda: link, sock, ssl=self._context
                )
                async with self._reporting_refusals(await link.first_stream(), address, "link") as stream:
                    handshake.require_protocol(request := await stream.receive(handshake.MAX_GREETING_BYTES))
                    if link.certificate:
                        name = self._authenticate(link, request)
                        link.on_stream = partial(self._on_stream, name)
                        await stream.send({})
                    else:
                        await self._exchange_descriptors(stream, request)
        except Refusal as refusal:
            await self._handler.on_refusal(address, "link", refusal)
        except ssl.SSLError as error:
            await self._handler.on_refusal(address, "link", Refusal("certificate", handshake.explain(error)))
        except OSError:
            pass  # The caller is a port scan, or a load balancer's probe.
        finally:
            self._unidentified.remove(address)
            if not name:
                link.close(gently=True)
        if name:
            await self._keep_alive(name, link)

    async def _exchange_descriptors(self, stream: Stream, request: dict[str, Any]) -> None:
        if request.get("kind") != "greet":
            raise Refusal(
                "unknown", "a caller with no certificate asked for more than this site's descriptor"
            )
        await stream.send({"card": self._own.descriptor.model_dump()})
        answer = await stream.receive(handshake.MAX_GREETING_BYTES)
        await self._handler.receive_descriptor(handshake.descriptor_in(answer), answer.get("invitation"))
        await stream.send({})

    def _authenticate(self, link: MuxConnection, request: dict[str, Any]) -> str:
        name = str(request.get("site"))[:64]
        # Another replica of this site calls with the site's own certificate.
        peer = Peer(self._own.descriptor) if name == self._own.descriptor.name else self._peers.get(name)
        if peer is None or not peer.descriptor.has_certificate(link.certificate, as_server=False):
            raise Refusal(
                "certificate", f"it claims to be {name}, with a certificate that is not that site's"
            )
        if peer.is_revoked:
            raise Refusal("revoked", f"{name} has been revoked")
        handshake.require_unexpired(peer.descriptor)
        return name

    async def _keep_alive(self, name: str, link: MuxConnection) -> None:
        links = self._links.setdefault(name, [])
        links.append(link)
        if name in self._peers:
            # A site dials only when it has no link, so its earlier one is dead and would hold up messages.
            for earlier in links[:-1]:
                if earlier.has_dialled == link.has_dialled:
                    earlier.close()
            self._handler.on_link_change(name, None)
        self._notify()
        error: Exception = ConnectionResetError("the link was lost")
        try:
            while not link.is_closed.is_set():
                link.ping()
                handshake.require_unexpired(self._peers.get(name, Peer(self._own.descriptor)).descriptor)
                with suppress(TimeoutError):
                    await asyncio.wait_for(link.is_closed.wait(), IDLE_TIMEOUT / 3)
        except Refusal as refusal:
            link.violation = error = refusal
        finally:
            link.close()
            links.remove(link)
        if name in self._peers and not self.link_to(name):
            self._handler.on_link_change(name, error)
        self._notify()
        if link.violation:
            await self._handler.on_refusal(name, "link", link.violation)

    async def _keep_dialling(self, name: str) -> None:
        pause = _FIRST_PAUSE
        while True:
            while self.link_to(name) or not self._routes_to(name):
                await self._changed.wait()
            # The jitter keeps two sites that have just heard of each other from dialling at once.
            await asyncio.sleep(pause * random.uniform(0.5, 1.5))
            pause, errors = min(pause * 1.5, _LONGEST_PAUSE), []
            for dial in () if self.link_to(name) else self._routes_to(name):
                try:
                    link = await self._dial(name, dial)
                except (OSError, RotaError) as error:
                    errors.append(error)
                    if isinstance(error, handshake.UntrustedPeer):
                        await self._handler.on_refusal(name, "link", error)
                else:
                    await self._keep_alive(name, link)
                    pause, errors = _FIRST_PAUSE, []
                    break
            if errors and not self.link_to(name):
                self._handler.on_link_change(name, errors[0])

    def _routes_to(self, name: str) -> list[handshake.Dial]:
        peer, routes = self._peers.get(name), list[handshake.Dial]()
        if peer and not peer.is_revoked:
            if peer.descriptor.address:
                routes.append(partial(connect, *addresses.split(peer.descriptor.address)))
            # No relay is needed for a peer that can dial this site.
            is_needed = peer.descriptor.address or not self._own.descriptor.address
            if is_needed and peer.via and self.link_to(peer.via):
                routes.append(partial(self._dial_through, peer.via, name))
        return routes

    async def _dial(self, name: str, dial: handshake.Dial) -> MuxConnection:
        own, known = self._own, self._peers[name].descriptor
        descriptor = await handshake.exchange_descriptors(dial, own, known.key, known.address, self._scratch)
        if descriptor != known:
            await self._handler.receive_descriptor(descriptor, None)
        peer = self._peers[name]
        link = await handshake.connect(
            dial, own, peer.descriptor, self._scratch, partial(self._on_stream, name)
        )
        if peer.is_revoked or (self._own, self._peers[name]) != (own, peer):
            link.close()
            raise ConnectionResetError("a certificate changed meanwhile")
        return link

    async def _dial_through(self, via: str, name: str) -> socket.socket:
        """Returns a socket that `via` relays. The two sites' own TLS runs in it, so `via` reads nothing."""
        stream = (await self.wait_for_link(via)).open()
        near, far = socket.socketpair()
        self._task_set.start(_forward(stream, far, {"kind": "relay", "to": name}))
        return near

    def _on_stream(self, peer: str, stream: Stream) -> None:
        self._task_set.start(self._serve(peer, stream))

    async def _serve(self, peer: str, stream: Stream) -> None:
        async with self._reporting_refusals(stream, peer, "request"):
            request = await asyncio.wait_for(stream.receive(), 6 * IDLE_TIMEOUT)
            is_replica = peer == self._own.descriptor.name
            if not is_replica and self._peers[peer].is_revoked:
                raise Refusal("revoked", f"{peer} has been revoked")
            if request.get("kind") == "relay":
                await self._relay(peer, str(request.get("to"))[:64], stream, is_replica=is_replica)
            elif request.get("kind") == "relayed":
                near, far = socket.socketpair()
                self.accept(near, f"by way of {peer}")
                stream.widen_window()
                with Socket(far) as end:
                    await splice(end, stream)
            elif request.get("kind") == "revoked":
                self._handler.on_link_change(peer, Refusal("revoked"))
                await stream.send({})
            else:
                await self._handler.serve(peer, request, stream)

    async def _relay(self, peer: str, other: str, stream: Stream, *, is_replica: bool) -> None:
        if not (is_replica or await self._handler.may_relay(peer, other)):
            raise Refusal(
                "not_in_project", f"it asked for a relay to {other}, with which it shares no project here"
            )
        if (link := await self.wait_briefly_for_link(other) if is_replica else self.link_to(other)) is None:
            raise ConnectionResetError
        with link.open() as onward:
            if not is_replica:
                await onward.send({"kind": "relayed"})
            stream.widen_window()
            onward.widen_window()
            await splice(stream, onward)

    @asynccontextmanager
    async def _reporting_refusals(self, stream: Stream, who: str, subject: str) -> AsyncIterator[Stream]:
        with suppress(OSError), stream:
            try:
                yield stream
            except Refusal as refusal:
                await self._handler.on_refusal(who, subject, refusal)
                await stream.send({"refused": refusal.reason})


async def _forward(stream: Stream, sock: socket.socket, request: object) -> None:
    with suppress(OSError), stream, Socket(sock) as end:
        await stream.send(request)
        stream.widen_window()
        await splice(end, stream)


async def _disconnect(link: MuxConnection, *, is_revoked: bool) -> None:
    """Closes a link. A revoked peer is told first, since one that never dials could not learn of it."""
    try:
        if is_revoked:
            link.reset_streams()
            with suppress(OSError, Refusal), link.open() as stream:
                await asyncio.wait_for(stream.ask({"kind": "revoked"}), 1)
    finally:
        link.close()
