"""Connects tasks to the declared ports of tasks at other sites, through local ports that stand for them."""

import asyncio
import random
import socket
import threading
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from rota.aio import TaskSet
from rota.backends.capabilities import PrivateNetwork
from rota.errors import Conflict
from rota.lifecycle.federated_model import JobId, Message, TunnelPort
from rota.peering.connections import PeerConnections
from rota.peering.multiplexer import Refusal, Stream
from rota.peering.pipe import Endpoint, Socket, accept_all, connect, listen, splice

# These ports lie above those that tasks are given, and below those of outgoing connections.
_FIRST, _LAST = 29_000, 32_700
_TIMEOUT = 120.0
"""A task that connects cannot be told that nothing listens yet, so the tunnel waits for it."""
_DRAIN_TIMEOUT = 30.0


class TunnelRequest(Message):
    job: JobId
    round: int
    role: str
    replica: int
    name: str
    offset: int


class TunnelPolicy(NamedTuple):
    """Decides which connections a running job may make and receive through the tunnel."""

    round: int
    sites: Collection[str]
    bind: str
    ports: Mapping[int, tuple[TunnelPort, int]]
    """Each local port maps to the range that it belongs to, and its offset in that range."""
    target: Callable[[TunnelRequest], tuple[str, int] | None]
    """The function returns a task's address, or None until it runs. An undeclared port raises Refusal."""
    is_task_address: Callable[[str], bool]
    """The function tests whether an address can belong to one of the job's tasks."""
    is_from_a_task: Callable[[socket.socket], bool]
    """The function checks that a task made the connection, as far as this machine can tell."""
    network: PrivateNetwork | None
    """If the tasks have a network of their own, the ports are opened there and not on the server's."""
    active_sites: Collection[str]
    """These sites, with this one, have not left the attempt."""


@dataclass
class _JobTunnel:
    policy: TunnelPolicy
    listeners: TaskSet = field(default_factory=TaskSet)
    connections: dict[str, TaskSet] = field(default_factory=dict)


class TunnelListeners:
    """Holds ports from the moment that they are chosen, so that nothing else binds one in between."""

    def __init__(self) -> None:
        self._bound: dict[str, dict[int, socket.socket]] = {}
        self._lock = threading.Lock()

    def bind(self, job_id: str, host: str, count: int) -> int:
        """Binds `count` consecutive ports, and returns the first."""
        cause = None
        for first in random.sample(range(_FIRST, _LAST - count), 200):
            ports = range(first, first + count)
            with ExitStack() as stack:
                try:
                    sockets = {port: stack.enter_context(listen(host, port)) for port in ports}
                except OSError as error:
                    cause = error.strerror
                    continue
                stack.pop_all()
            with self._lock:
                self._bound.setdefault(job_id, {}).update(sockets)
            return first
        raise Conflict(f"no port from {_FIRST} to {_LAST} can be opened for the tunnel: {cause}")

    def pop(self, job_id: str) -> dict[int, socket.socket]:
        with self._lock:
            return self._bound.pop(job_id, {})


class Tunnel:
    def __init__(self, connections: PeerConnections, count: Callable[[str, str, int, int], None]) -> None:
        """Makes a tunnel that reports a job's bytes to and from each peer to `count`."""
        self._connections, self._count = connections, count
        self._open: dict[str, _JobTunnel] = {}
        self._task_set = TaskSet()
        self._changed = asyncio.Event()

    def update(self, job_id: str, policy: TunnelPolicy | None, bound: dict[int, socket.socket]) -> None:
        """Opens, changes or closes a job's tunnel. Closing drains it, so a task's last bytes still arrive."""
        before = self._open.get(job_id)
        if before and (policy is None or policy.round != before.policy.round):
            del self._open[job_id]
            self._task_set.start(_close(before, _DRAIN_TIMEOUT))
        if policy and job_id in self._open:
            self._open[job_id].policy = policy
            for site, task_set in self._open[job_id].connections.items():
                if site not in policy.sites:
                    self._task_set.start(task_set.cancel_all())
        elif policy:
            opened = self._open[job_id] = _JobTunnel(policy)
            for port in policy.ports:
                opened.listeners.start(self._listen(job_id, opened, port, bound.pop(port, None)))
        for sock in bound.values():
            sock.close()
        self._changed.set()
        self._changed = asyncio.Event()

    async def close_job(self, job_id: str) -> None:
        if opened := self._open.pop(job_id, None):
            await _close(opened, 0)

    @property
    def listen_addresses(self) -> list[tuple[str, int]]:
        policies = (opened.policy for opened in self._open.values() if not opened.policy.network)
        return sorted((policy.bind, port) for policy in policies for port in policy.ports)

    async def close(self) -> None:
        for job_id in list(self._open):
            await self.close_job(job_id)
        await self._task_set.cancel_all()

    async def serve_inbound(
        self, peer: str, request: TunnelRequest, stream: Stream, may_start: Callable[[], Awaitable[bool]]
    ) -> None:
        """Connects a peer to a task here. It waits as long as `may_start` says that the job is starting."""
        async with asyncio.timeout(_TIMEOUT):
            while not ((opened := self._open.get(request.job)) and opened.policy.round == request.round):
                changed = self._changed
                if not await may_start():
                    raise ConnectionRefusedError
                await changed.wait()
        if peer not in opened.policy.sites:
            raise Refusal("not_in_job", f"it asked to connect to job {request.job}, in which it does not run")
        task_set = opened.connections.setdefault(peer, TaskSet())
        work = task_set.start(self._forward_to_task(opened, peer, request, stream))
        await asyncio.wait([work])
        if work.cancelled():
            raise ConnectionResetError
        if error := work.result():
            raise error

    async def serve_forwarded(self, port: int, address: str, stream: Stream) -> None:
        """Serves a task's connection that another replica accepted and forwarded."""
        for job_id, opened in self._open.items():
            if port in opened.policy.ports and (task_set := _task_set_for(opened, port, address)):
                stream.widen_window()
                work = task_set.start(self._forward_to_peer(job_id, opened, port, stream))
                await asyncio.wait([work])
                if not work.cancelled() and work.result():
                    return
                break
        raise ConnectionResetError

    async def _forward_to_task(
        self, opened: _JobTunnel, peer: str, request: TunnelRequest, stream: Stream
    ) -> Exception | None:
        try:
            sock = await asyncio.wait_for(self._connect_to_task(opened, request, stream), _TIMEOUT)
            with Socket(sock) as end:
                await stream.send({})
                stream.widen_window()
                await splice(end, stream, partial(self._count, request.job, peer))
        except (OSError, Refusal) as error:
            return error
        return None

    async def _connect_to_task(
        self, opened: _JobTunnel, request: TunnelRequest, stream: Stream
    ) -> socket.socket:
        pause = 0.01
        while self._open.get(request.job) is opened and not stream.is_broken:
            if target := opened.policy.target(request):
                network = opened.policy.network
                with suppress(OSError):
                    return await (network.connect(target[1]) if network else connect(*target))
            await asyncio.sleep(pause := min(pause * 1.5, 0.25))
        raise ConnectionRefusedError

    async def _listen(
        self, job_id: str, opened: _JobTunnel, port: int, listener: socket.socket | None
    ) -> None:
        policy = opened.policy

        def on_connection(sock: socket.socket, address: str = policy.bind) -> None:
            task_set = _task_set_for(opened, port, address)
            if task_set and (policy.network or policy.is_from_a_task(sock)):
                task_set.start(self._serve_outbound(job_id, opened, port, sock))
            else:
                sock.close()

        if policy.network:
            if listener:
                listener.close()
            return await policy.network.accept_all(port, on_connection)
        while listener is None:
            try:
                listener = listen(policy.bind, port)
            except OSError:
                await asyncio.sleep(1)
        return await accept_all(listener, on_connection)

    async def _serve_outbound(self, job_id: str, opened: _JobTunnel, port: int, sock: socket.socket) -> None:
        with suppress(OSError), Socket(sock) as end:
            if not await self._forward_to_peer(job_id, opened, port, end):
                raise ConnectionResetError

    async def _forward_to_peer(self, job_id: str, opened: _JobTunnel, port: int, end: Endpoint) -> bool:
        """Forwards a task's connection, and returns whether all of it went through."""
        remote, offset = opened.policy.ports[port]
        if remote.serves_site_list:
            with suppress(OSError):
                await end.write(f"{','.join(opened.policy.active_sites)}\n".encode())
                end.finish()
            return True
        target = remote.model_dump(exclude={"site", "port"})
        request = TunnelRequest(job=job_id, round=opened.policy.round, offset=offset, **target)
        with suppress(OSError, Refusal):
            link = await asyncio.wait_for(self._connections.wait_for_link(remote.site), _TIMEOUT)
            with link.open() as stream:
                await stream.ask({"kind": "tunnel", **request.model_dump()})
                stream.widen_window()
                await splice(end, stream, partial(self._count, job_id, remote.site))
            return True
        return False


def _task_set_for(opened: _JobTunnel, port: int, address: str) -> TaskSet | None:
    """Returns the task set that owns a new connection, or None if the address may not use that port."""
    remote, _ = opened.policy.ports[port]
    if not opened.policy.is_task_address(address):
        return None
    if remote.serves_site_list:
        return opened.listeners
    if remote.site not in opened.policy.sites:
        return None
    return opened.connections.setdefault(remote.site, TaskSet())


async def _close(opened: _JobTunnel, after: float) -> None:
    await opened.listeners.cancel_all()
    try:
        if after:
            draining = asyncio.gather(*(each.join() for each in opened.connections.values()))
            with suppress(TimeoutError):
                await asyncio.wait_for(draining, after)
    finally:
        for task_set in list(opened.connections.values()):
            await task_set.cancel_all()
