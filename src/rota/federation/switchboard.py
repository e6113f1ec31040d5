"""Keeps a link with each peer, whichever side can dial, and hands on the requests that come over it."""

import asyncio
import random
import socket
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from rota.backends.loop import Crew
from rota.errors import RotaError
from rota.federation import handshake
from rota.federation.identity import Card, Identity, server_context
from rota.federation.link import SILENCE, Link, Refusal, Stream
from rota.federation.splicing import Socket, connect, splice
from rota.spec import addresses

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_MAX_STRANGERS, _MAX_FROM_ONE_ADDRESS = 512, 64
"""Callers that have yet to say who they are."""


class Peer(NamedTuple):
    card: Card
    is_revoked: bool = False
    via: str | None = None
    """The site that introduced it, which relays if the two cannot reach each other."""


class Office(Protocol):
    """What decides, and remembers."""

    async def receive_card(self, card: Card, invitation: object) -> None:
        """Raises Refusal unless it is a peer's, or invited. The switchboard is up to date afterwards."""

    async def serve(self, peer: str, request: dict[str, Any], stream: Stream) -> None: ...

    async def may_relay(self, one: str, other: str) -> bool: ...

    async def refused(self, who: str, subject: str, refusal: Refusal) -> None: ...

    def linked(self, peer: str, trouble: Exception | None) -> None: ...


class Switchboard:
    _own: Identity
    _context: ssl.SSLContext

    def __init__(self, office: Office, scratch: Path) -> None:
        self._office, self._scratch = office, scratch
        self._crew = Crew()
        self._peers: Mapping[str, Peer] = {}
        self._links: dict[str, list[Link]] = {}
        self._diallers: dict[str, asyncio.Task[None]] = {}
        self._strangers: list[str] = []
        self._changed = asyncio.Event()

    def update(self, own: Identity, peers: Mapping[str, Peer]) -> None:
        """A link that was made with a certificate which no longer holds is closed at once."""
        before, is_same = self._peers, getattr(self, "_own", None) == own
        if is_same and peers == before:
            return
        self._own, self._peers = own, peers
        trusted = [own.card.client, *(peer.card.client for peer in peers.values())]
        self._context = server_context(own.server, trusted, self._scratch)
        for name in {*before, *peers, own.card.name}:
            if is_same and before.get(name) == peers.get(name):
                continue
            for link in self._links.pop(name, []):
                self._crew.start(_hang_up(link, is_revoked=name in peers and peers[name].is_revoked))
            if name in peers and name not in self._diallers:
                self._diallers[name] = self._crew.keep_running("dialler", partial(self._keep_dialling, name))
        self._stir()

    async def close(self) -> None:
        await self._crew.dismiss()

    def link_to(self, peer: str) -> Link | None:
        return next(
            (link for link in reversed(self._links.get(peer, ())) if not link.is_closed.is_set()), None
        )

    async def until_linked(self, peer: str) -> Link:
        while (link := self.link_to(peer)) is None:
            await self._changed.wait()
        return link

    async def link_for_a_user(self, peer: str) -> Link:
        """It waits only as long as a link takes to be made again."""
        return await asyncio.wait_for(self.until_linked(peer), 2)

    def answer(self, sock: socket.socket, address: str) -> None:
        if len(self._strangers) >= _MAX_STRANGERS or self._strangers.count(address) >= _MAX_FROM_ONE_ADDRESS:
            sock.close()
        else:
            self._strangers.append(address)
            self._crew.start(self._answer(sock, address))

    def _stir(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def _answer(self, sock: socket.socket, address: str) -> None:
        link, name = Link(has_dialled=False), None
        try:
            async with asyncio.timeout(handshake.PATIENCE):
                await asyncio.get_running_loop().connect_accepted_socket(
                    lambda: link, sock, ssl=self._context
                )
                async with self._answering(await link.first_stream(), address, "link") as stream:
                    handshake.require_protocol(request := await stream.hear(handshake.MAX_GREETING_BYTES))
                    if link.certificate:
                        name = self._caller(link, request)
                        link.on_stream = partial(self._on_stream, name)
                        await stream.tell({})
                    else:
                        await self._in_the_lobby(stream, request)
        except Refusal as refusal:
            await self._office.refused(address, "link", refusal)
        except ssl.SSLError as error:
            await self._office.refused(address, "link", Refusal("certificate", handshake.explain(error)))
        except OSError:
            pass  # A port scan, or a load balancer's probe.
        finally:
            self._strangers.remove(address)
            if not name:
                link.close(gently=True)
        if name:
            await self._hold(name, link)

    async def _in_the_lobby(self, stream: Stream, request: dict[str, Any]) -> None:
        if request.get("kind") != "greet":
            raise Refusal("unknown", "a caller with no certificate asked for more than the lobby")
        await stream.tell({"card": self._own.card.model_dump()})
        answer = await stream.hear(handshake.MAX_GREETING_BYTES)
        await self._office.receive_card(handshake.card_in(answer), answer.get("invitation"))
        await stream.tell({})

    def _caller(self, link: Link, request: dict[str, Any]) -> str:
        name = str(request.get("site"))[:64]
        # Another replica of this site calls with the site's own certificate.
        peer = Peer(self._own.card) if name == self._own.card.name else self._peers.get(name)
        if peer is None or not peer.card.names(link.certificate, as_server=False):
            raise Refusal(
                "certificate", f"it claims to be {name}, with a certificate that is not that site's"
            )
        if peer.is_revoked:
            raise Refusal("revoked", f"{name} has been revoked")
        handshake.require_unexpired(peer.card)
        return name

    async def _hold(self, name: str, link: Link) -> None:
        links = self._links.setdefault(name, [])
        links.append(link)
        if name in self._peers:
            # A site dials only when it has no link, so its earlier one is dead, and would hold up letters.
            for earlier in links[:-1]:
                if earlier.has_dialled == link.has_dialled:
                    earlier.close()
            self._office.linked(name, None)
        self._stir()
        trouble: Exception = ConnectionResetError("the link was lost")
        try:
            while not link.is_closed.is_set():
                link.ping()
                handshake.require_unexpired(self._peers.get(name, Peer(self._own.card)).card)
                with suppress(TimeoutError):
                    await asyncio.wait_for(link.is_closed.wait(), SILENCE / 3)
        except Refusal as refusal:
            link.offence = trouble = refusal
        finally:
            link.close()
            links.remove(link)
        if name in self._peers and not self.link_to(name):
            self._office.linked(name, trouble)
        self._stir()
        if link.offence:
            await self._office.refused(name, "link", link.offence)

    async def _keep_dialling(self, name: str) -> None:
        pause = _FIRST_PAUSE
        while True:
            while self.link_to(name) or not self._ways_to(name):
                await self._changed.wait()
            # Or two sites that have just heard of each other would both dial, and too soon.
            await asyncio.sleep(pause * random.uniform(0.5, 1.5))
            pause, troubles = min(pause * 1.5, _LONGEST_PAUSE), []
            for dial in () if self.link_to(name) else self._ways_to(name):
                try:
                    link = await self._dial(name, dial)
                except (OSError, RotaError) as error:
                    troubles.append(error)
                    if isinstance(error, handshake.Distrust):
                        await self._office.refused(name, "link", error)
                else:
                    await self._hold(name, link)
                    pause, troubles = _FIRST_PAUSE, []
                    break
            if troubles and not self.link_to(name):
                self._office.linked(name, troubles[0])

    def _ways_to(self, name: str) -> list[handshake.Dial]:
        peer, ways = self._peers.get(name), list[handshake.Dial]()
        if peer and not peer.is_revoked:
            ways += [partial(connect, *addresses.split(peer.card.address))] if peer.card.address else []
            # If it can call here, it will.
            is_needed = peer.card.address or not self._own.card.address
            if is_needed and peer.via and self.link_to(peer.via):
                ways.append(partial(self._through, peer.via, name))
        return ways

    async def _dial(self, name: str, dial: handshake.Dial) -> Link:
        own, known = self._own, self._peers[name].card
        card = await handshake.greet(dial, own, known.key, known.address, self._scratch)
        if card != known:
            await self._office.receive_card(card, None)
        peer = self._peers[name]
        link = await handshake.call(dial, own, peer.card, self._scratch, partial(self._on_stream, name))
        if peer.is_revoked or (self._own, self._peers[name]) != (own, peer):
            link.close()
            raise ConnectionResetError("a certificate changed meanwhile")
        return link

    async def _through(self, via: str, name: str) -> socket.socket:
        """The two sites' own TLS runs inside it, so the one between them can read nothing."""
        stream = (await self.until_linked(via)).open()
        near, far = socket.socketpair()
        self._crew.start(_carry_over(stream, far, {"kind": "relay", "to": name}))
        return near

    def _on_stream(self, peer: str, stream: Stream) -> None:
        self._crew.start(self._serve(peer, stream))

    async def _serve(self, peer: str, stream: Stream) -> None:
        async with self._answering(stream, peer, "request"):
            request = await asyncio.wait_for(stream.hear(), 6 * SILENCE)
            is_replica = peer == self._own.card.name
            if not is_replica and self._peers[peer].is_revoked:
                raise Refusal("revoked", f"{peer} has been revoked")
            if request.get("kind") == "relay":
                await self._relay(peer, str(request.get("to"))[:64], stream, is_replica=is_replica)
            elif request.get("kind") == "relayed":
                near, far = socket.socketpair()
                self.answer(near, f"by way of {peer}")
                stream.widen()
                with Socket(far) as end:
                    await splice(end, stream)
            elif request.get("kind") == "revoked":
                self._office.linked(peer, Refusal("revoked"))
                await stream.tell({})
            else:
                await self._office.serve(peer, request, stream)

    async def _relay(self, peer: str, other: str, stream: Stream, *, is_replica: bool) -> None:
        if not (is_replica or await self._office.may_relay(peer, other)):
            raise Refusal(
                "not_in_project", f"it asked for a relay to {other}, with which it shares no project here"
            )
        if (link := await self.link_for_a_user(other) if is_replica else self.link_to(other)) is None:
            raise ConnectionResetError
        with link.open() as onward:
            if not is_replica:
                await onward.tell({"kind": "relayed"})
            stream.widen()
            onward.widen()
            await splice(stream, onward)

    @asynccontextmanager
    async def _answering(self, stream: Stream, who: str, subject: str) -> AsyncIterator[Stream]:
        with suppress(OSError), stream:
            try:
                yield stream
            except Refusal as refusal:
                await self._office.refused(who, subject, refusal)
                await stream.tell({"refused": refusal.reason})


async def _carry_over(stream: Stream, sock: socket.socket, request: object) -> None:
    with suppress(OSError), stream, Socket(sock) as end:
        await stream.tell(request)
        stream.widen()
        await splice(end, stream)


async def _hang_up(link: Link, *, is_revoked: bool) -> None:
    """A site that never dials could not otherwise learn that it is revoked."""
    try:
        if is_revoked:
            link.reset_streams()
            with suppress(OSError, Refusal), link.open() as stream:
                await asyncio.wait_for(stream.ask({"kind": "revoked"}), 1)
    finally:
        link.close()
