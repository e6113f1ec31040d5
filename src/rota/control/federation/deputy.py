"""A replica that does not lead hands peers, tasks and its own requests on to the one that does."""

import asyncio
import socket
from collections.abc import Set
from contextlib import suppress
from functools import partial
from pathlib import Path

from rota.backends.loop import Crew
from rota.errors import RotaError
from rota.federation import handshake
from rota.federation.identity import Identity
from rota.federation.link import Link, Stream
from rota.federation.splicing import Socket, accept_all, connect, listen, splice
from rota.spec import addresses


class Deputy:
    _own: Identity

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._leader: str | None = None
        self._leads = False
        self._updated = asyncio.Event()
        self._link: Link | None = None
        self._calling = asyncio.Lock()
        self._connections = Crew()
        self._doors: dict[tuple[str, int], Crew] = {}

    async def update(
        self, own: Identity, leader: str | None, doors: Set[tuple[str, int]], *, leads: bool
    ) -> None:
        """With no `leader`, this replica `leads`, or there has been none."""
        self._own, self._leads, former, self._leader = own, leads, self._leader, leader
        for place in self._doors.keys() - doors:
            await self._doors.pop(place).dismiss()
        if former and leader != former:
            # One that was frozen or cut off closes nothing itself.
            await self._hang_up()
        self._updated.set()
        for place in doors - self._doors.keys():
            # It is taken, or not this replica's address, only where tasks do not come here for it.
            with suppress(OSError):
                listener, self._doors[place] = listen(*place), Crew()
                self._doors[place].start(accept_all(listener, partial(self._enter, place[1])))

    async def close(self) -> None:
        while self._doors:
            await self._doors.popitem()[1].dismiss()
        await self._hang_up()

    def ping(self) -> None:
        if self._link:
            self._link.ping()

    def hand_on(self, sock: socket.socket) -> None:
        self._connections.start(self._hand_on(sock))

    async def open(self, request: object) -> Stream:
        async with self._calling:
            if self._link is None or self._link.is_closed.is_set():
                own = self._own
                self._link = await handshake.call(self._dial, own, own.card, self._scratch, lambda _: None)
        stream = self._link.open()
        await stream.tell(request)
        return stream

    def _enter(self, port: int, sock: socket.socket, address: str) -> None:
        self._connections.start(self._lead_out(sock, {"kind": "door", "port": port, "address": address}))

    async def _lead_out(self, sock: socket.socket, request: object) -> None:
        with suppress(OSError, RotaError), Socket(sock) as task, await self.open(request) as stream:
            stream.widen()
            await splice(task, stream)

    async def _hand_on(self, sock: socket.socket) -> None:
        with suppress(OSError), Socket(sock) as caller, Socket(await self._dial()) as leader:
            await splice(caller, leader)

    async def _dial(self) -> socket.socket:
        async with asyncio.timeout(handshake.PATIENCE):
            # A site that was named through this replica has its port open before the leader has heard of it.
            while self._leader is None:
                if self._leads:
                    raise ConnectionRefusedError
                self._updated.clear()
                await self._updated.wait()
            return await connect(*addresses.split(self._leader))

    async def _hang_up(self) -> None:
        await self._connections.dismiss()
        if self._link:
            self._link.close()
