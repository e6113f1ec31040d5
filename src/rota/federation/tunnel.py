"""Tasks reach another site's declared ports through doors: ports on this side that stand for them."""

import asyncio
import random
import socket
import threading
from collections.abc import Callable, Collection, Coroutine, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from rota.backends.loop import Crew
from rota.backends.protocol import PrivateNetwork
from rota.errors import Conflict
from rota.federation.link import Refusal, Stream
from rota.federation.splicing import End, Socket, accept_all, connect, listen, splice
from rota.federation.switchboard import Switchboard
from rota.lifecycle.federated.model import Door, JobId, Message

# Above the ports that tasks are given, and below those of outgoing connections.
_FIRST, _LAST = 29_000, 32_700
_PATIENCE = 120.0
"""A task that connects cannot be told that nothing listens yet, so the tunnel waits for it."""
_TIME_TO_DRAIN = 30.0


class Knock(Message):
    job: JobId
    round: int
    role: str
    replica: int
    name: str
    offset: int


class Passage(NamedTuple):
    """What a running part lets through."""

    round: int
    sites: Collection[str]
    bind: str
    doors: Mapping[int, tuple[Door, int]]
    """By port, each with its offset in a run of them."""
    target: Callable[[Knock], tuple[str, int] | None]
    """None while it is not up. It raises Refusal for what is no declared port of a live task."""
    is_its_own: Callable[[str], bool]
    """Whether a connection from this address can be a task's."""
    admits: Callable[[socket.socket], bool]
    """Whether it is, as far as this machine knows who made it."""
    network: PrivateNetwork | None
    """If the tasks have one, the doors are there, and not on the server's."""
    taking_part: Collection[str]
    """The sites that have not left the attempt, with this one."""


@dataclass
class _Open:
    passage: Passage
    doors: Crew = field(default_factory=Crew)
    connections: dict[str, Crew] = field(default_factory=dict)


class Doorways:
    """Ports are taken as they are chosen, so that nothing else gets one in between."""

    def __init__(self) -> None:
        self._taken: dict[str, dict[int, socket.socket]] = {}
        self._lock = threading.Lock()

    def take(self, job_id: str, host: str, count: int) -> int:
        """The first of `count` in a row."""
        trouble = None
        for first in random.sample(range(_FIRST, _LAST - count), 200):
            with ExitStack() as stack:
                try:
                    sockets = {
                        port: stack.enter_context(listen(host, port)) for port in range(first, first + count)
                    }
                except OSError as error:
                    trouble = error.strerror
                    continue
                stack.pop_all()
            with self._lock:
                self._taken.setdefault(job_id, {}).update(sockets)
            return first
        raise Conflict(f"no port from {_FIRST} to {_LAST} can be opened for the tunnel: {trouble}")

    def hand_over(self, job_id: str) -> dict[int, socket.socket]:
        with self._lock:
            return self._taken.pop(job_id, {})


class Tunnel:
    def __init__(self, switchboard: Switchboard, count: Callable[[str, str, int, int], None]) -> None:
        """`count` hears of a job's bytes to and from a peer."""
        self._switchboard, self._count = switchboard, count
        self._open: dict[str, _Open] = {}
        self._crew = Crew()
        self._changed = asyncio.Event()

    def keep(self, job_id: str, passage: Passage | None, taken: dict[int, socket.socket]) -> None:
        """What a task wrote just before it ended still arrives."""
        before = self._open.get(job_id)
        if before and (passage is None or passage.round != before.passage.round):
            del self._open[job_id]
            self._crew.start(_close(before, _TIME_TO_DRAIN))
        if passage and job_id in self._open:
            self._open[job_id].passage = passage
            for site, crew in self._open[job_id].connections.items():
                if site not in passage.sites:
                    self._crew.start(crew.dismiss())
        elif passage:
            opened = self._open[job_id] = _Open(passage)
            for port in passage.doors:
                opened.doors.start(self._keep_the_door(job_id, opened, port, taken.pop(port, None)))
        for sock in taken.values():
            sock.close()
        self._changed.set()
        self._changed = asyncio.Event()

    async def shut(self, job_id: str) -> None:
        if opened := self._open.pop(job_id, None):
            await _close(opened, 0)

    @property
    def doors(self) -> list[tuple[str, int]]:
        passages = (opened.passage for opened in self._open.values() if not opened.passage.network)
        return sorted((passage.bind, port) for passage in passages for port in passage.doors)

    async def close(self) -> None:
        for job_id in list(self._open):
            await self.shut(job_id)
        await self._crew.dismiss()

    async def let_in(
        self, peer: str, knock: Knock, stream: Stream, is_due: Callable[[], Coroutine[Any, Any, bool]]
    ) -> None:
        """`is_due` says whether the job may yet start here in that round."""
        async with asyncio.timeout(_PATIENCE):
            while not ((opened := self._open.get(knock.job)) and opened.passage.round == knock.round):
                changed = self._changed
                if not await is_due():
                    raise ConnectionRefusedError
                await changed.wait()
        if peer not in opened.passage.sites:
            raise Refusal("not_in_job", f"it knocked at job {knock.job}, in which it does not run")
        work = opened.connections.setdefault(peer, Crew()).start(self._lead_in(opened, peer, knock, stream))
        await asyncio.wait([work])
        if work.cancelled():
            raise ConnectionResetError
        if trouble := work.result():
            raise trouble

    async def let_out(self, port: int, address: str, stream: Stream) -> None:
        """A connection that came to another replica's door."""
        for job_id, opened in self._open.items():
            if port in opened.passage.doors and (crew := _crew_for(opened, port, address)):
                stream.widen()
                work = crew.start(self._carry_out(job_id, opened, port, stream))
                await asyncio.wait([work])
                if not work.cancelled() and work.result():
                    return
                break
        raise ConnectionResetError

    async def _lead_in(self, opened: _Open, peer: str, knock: Knock, stream: Stream) -> Exception | None:
        try:
            with Socket(await asyncio.wait_for(self._reach(opened, knock, stream), _PATIENCE)) as end:
                await stream.tell({})
                stream.widen()
                await splice(end, stream, partial(self._count, knock.job, peer))
        except (OSError, Refusal) as trouble:
            return trouble
        return None

    async def _reach(self, opened: _Open, knock: Knock, stream: Stream) -> socket.socket:
        pause = 0.01
        while self._open.get(knock.job) is opened and not stream.is_broken:
            if target := opened.passage.target(knock):
                network = opened.passage.network
                with suppress(OSError):
                    return await (network.connect(target[1]) if network else connect(*target))
            await asyncio.sleep(pause := min(pause * 1.5, 0.25))
        raise ConnectionRefusedError

    async def _keep_the_door(
        self, job_id: str, opened: _Open, port: int, listener: socket.socket | None
    ) -> None:
        passage = opened.passage

        def enter(sock: socket.socket, address: str = passage.bind) -> None:
            if (crew := _crew_for(opened, port, address)) and (passage.network or passage.admits(sock)):
                crew.start(self._lead_out(job_id, opened, port, sock))
            else:
                sock.close()

        if passage.network:
            if listener:
                listener.close()
            return await passage.network.accept_all(port, enter)
        while listener is None:
            try:
                listener = listen(passage.bind, port)
            except OSError:
                await asyncio.sleep(1)
        return await accept_all(listener, enter)

    async def _lead_out(self, job_id: str, opened: _Open, port: int, sock: socket.socket) -> None:
        with suppress(OSError), Socket(sock) as end:
            if not await self._carry_out(job_id, opened, port, end):
                raise ConnectionResetError

    async def _carry_out(self, job_id: str, opened: _Open, port: int, end: End) -> bool:
        """Whether all of it went through."""
        door, offset = opened.passage.doors[port]
        if door.tells_the_sites:
            with suppress(OSError):
                await end.write(f"{','.join(opened.passage.taking_part)}\n".encode())
                end.finish()
            return True
        knock = Knock(
            job=job_id, round=opened.passage.round, offset=offset, **door.model_dump(exclude={"site", "port"})
        )
        with suppress(OSError, Refusal):
            link = await asyncio.wait_for(self._switchboard.until_linked(door.site), _PATIENCE)
            with link.open() as stream:
                await stream.ask({"kind": "tunnel", **knock.model_dump()})
                stream.widen()
                await splice(end, stream, partial(self._count, job_id, door.site))
            return True
        return False


def _crew_for(opened: _Open, port: int, address: str) -> Crew | None:
    """None if that address may not go through that door."""
    door, _ = opened.passage.doors[port]
    if not opened.passage.is_its_own(address):
        return None
    if door.tells_the_sites:
        return opened.doors
    return opened.connections.setdefault(door.site, Crew()) if door.site in opened.passage.sites else None


async def _close(opened: _Open, after: float) -> None:
    await opened.doors.dismiss()
    try:
        if after:
            with suppress(TimeoutError):
                await asyncio.wait_for(
                    asyncio.gather(*(c.join() for c in opened.connections.values())), after
                )
    finally:
        for crew in list(opened.connections.values()):
            await crew.dismiss()
