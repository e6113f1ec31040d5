"""Forwards peers, tasks' tunnel connections and its own requests from a follower replica to the leader."""

import asyncio
import socket
from collections.abc import Set
from contextlib import suppress
from functools import partial
from pathlib import Path

from rota.aio import TaskSet
from rota.errors import RotaError
from rota.peering import handshake
from rota.peering.identity import Identity
from rota.peering.multiplexer import MuxConnection, Stream
from rota.peering.pipe import Socket, accept_all, connect, listen, splice
from rota.spec import addresses


class LeaderProxy:
    _own: Identity

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._leader: str | None = None
        self._is_leader = False
        self._updated = asyncio.Event()
        self._link: MuxConnection | None = None
        self._connecting = asyncio.Lock()
        self._connections = TaskSet()
        self._listeners: dict[tuple[str, int], TaskSet] = {}

    async def update(
        self, own: Identity, leader: str | None, tunnel_addresses: Set[tuple[str, int]], *, is_leader: bool
    ) -> None:
        """Follows a change of leader or of ports. `leader` is None on the leader, or if there was none."""
        self._own, self._is_leader, former, self._leader = own, is_leader, self._leader, leader
        for address in self._listeners.keys() - tunnel_addresses:
            await self._listeners.pop(address).cancel_all()
        if former and leader != former:
            # A former leader that is frozen or cut off closes nothing itself.
            await self._disconnect()
        self._updated.set()
        for address in tunnel_addresses - self._listeners.keys():
            # Binding fails only for an address at which tasks do not reach this replica.
            with suppress(OSError):
                listener, self._listeners[address] = listen(*address), TaskSet()
                on_connection = partial(self._on_task_connection, address[1])
                self._listeners[address].start(accept_all(listener, on_connection))

    async def close(self) -> None:
        while self._listeners:
            await self._listeners.popitem()[1].cancel_all()
        await self._disconnect()

    def ping(self) -> None:
        if self._link:
            self._link.ping()

    def forward_peer(self, sock: socket.socket) -> None:
        self._connections.start(self._forward_peer(sock))

    async def open(self, request: object) -> Stream:
        async with self._connecting:
            if self._link is None or self._link.is_closed.is_set():
                own = self._own
                self._link = await handshake.connect(
                    self._dial, own, own.descriptor, self._scratch, lambda _: None
                )
        stream = self._link.open()
        await stream.send(request)
        return stream

    def _on_task_connection(self, port: int, sock: socket.socket, address: str) -> None:
        self._connections.start(self._forward_task(sock, {"kind": "door", "port": port, "address": address}))

    async def _forward_task(self, sock: socket.socket, request: object) -> None:
        with suppress(OSError, RotaError), Socket(sock) as task, await self.open(request) as stream:
            stream.widen_window()
            await splice(task, stream)

    async def _forward_peer(self, sock: socket.socket) -> None:
        with suppress(OSError), Socket(sock) as caller, Socket(await self._dial()) as leader:
            await splice(caller, leader)

    async def _dial(self) -> socket.socket:
        async with asyncio.timeout(handshake.TIMEOUT):
            # A site that was named through this replica has its port open before the leader has heard of it.
            while self._leader is None:
                if self._is_leader:
                    raise ConnectionRefusedError
                self._updated.clear()
                await self._updated.wait()
            return await connect(*addresses.split(self._leader))

    async def _disconnect(self) -> None:
        await self._connections.cancel_all()
        if self._link:
            self._link.close()
