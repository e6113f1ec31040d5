"""Keeps the network namespace that the tasks of one attempt share. It has only a loopback interface.

A small process holds it for as long as any of their supervisors lives. It also makes sockets there for the
server, so the tunnel needs no port on the machine's own network. Each request is one message on a Unix
socket, and its answer carries descriptors.
"""

import fcntl
import os
import select
import socket
import struct
import time
from contextlib import suppress
from typing import NoReturn

from rota.backends.local import processes
from rota.backends.local.confinement import kernel
from rota.store.files.disk import open_descriptor

JOIN, SOCKET = b"join", b"socket"
"""Any other request is the number of a port of the tunnel, whose listener it asks for."""
_SET_FLAGS, _UP = 0x8914, 1
_DRAIN_TIMEOUT = 30.0
"""The server has this long to take a connection that a task made just before it ended."""


def new_channel() -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def join(path: str, ports: list[int]) -> tuple[socket.socket, list[int]]:
    """Returns a channel that keeps the network alive, and its user and network namespaces."""
    with open_descriptor(os.path.dirname(path)) as folder:
        # The whole path may be too long for a socket's address.
        address = f"/proc/self/fd/{folder}/{os.path.basename(path)}"
        fcntl.flock(folder, fcntl.LOCK_EX)
        with suppress(FileNotFoundError, ConnectionError):
            return _ask_to_join(address)
        with suppress(FileNotFoundError):
            os.unlink(address)
        with new_channel() as server:
            server.bind(address)
            server.listen(socket.SOMAXCONN)
            _start(server, path, ports)
        return _ask_to_join(address)


def _ask_to_join(address: str) -> tuple[socket.socket, list[int]]:
    with new_channel() as channel:
        channel.connect(address)
        channel.send(JOIN)
        reply, namespaces, *_ = socket.recv_fds(channel, 4096, 2)
        if not namespaces:
            raise OSError(0, reply.decode()) if reply else ConnectionResetError()
        for each in namespaces:
            os.set_inheritable(each, False)
        return channel.dup(), namespaces


def _start(server: socket.socket, path: str, ports: list[int]) -> None:
    """Starts the holder. It may outlive this task, so it must not be among the supervisor's children."""
    processes.adopt_orphans(False)
    try:
        if (child := os.fork()) == 0:
            try:
                if os.fork() == 0:
                    _hold(server, path, ports)
            finally:
                os._exit(0)
        os.waitpid(child, 0)
    finally:
        processes.adopt_orphans()


def _hold(server: socket.socket, path: str, ports: list[int]) -> NoReturn:
    kernel.leave_the_supervisor([server.fileno()])
    processes.name_this_process(b"rota-network")
    try:
        holder = _Holder(server, ports)
    except OSError as error:
        server.settimeout(_DRAIN_TIMEOUT)
        channel = server.accept()[0]
        channel.recv(16)
        channel.send(kernel.describe(error).encode())
    else:
        holder.serve()
    finally:
        # Callers learn of the end only afterwards, so this never removes a successor's socket.
        os.unlink(path)
    os._exit(0)


class _Holder:
    def __init__(self, server: socket.socket, ports: list[int]) -> None:
        kernel.unshare(kernel.NEW_NETWORK)
        with socket.socket() as probe:
            fcntl.ioctl(probe, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        self._namespaces = [os.open(f"/proc/self/ns/{kind}", os.O_RDONLY) for kind in ("user", "net")]
        self._listeners = {b"%d" % port: socket.create_server(("127.0.0.1", port)) for port in ports}
        self._server, self._waiting = server, select.poll()
        self._channels: dict[int, socket.socket] = {}
        self._supervisors: set[int] = set()
        self._left_at: float | None = None

    def serve(self) -> None:
        self._waiting.register(self._server, select.POLLIN)
        began = time.monotonic()
        while self._supervisors or self._is_awaited(began):
            for descriptor, _ in self._waiting.poll(None if self._supervisors else 100):
                if descriptor in self._channels:
                    self._answer(self._channels[descriptor])
                    continue
                with suppress(OSError):
                    channel = self._server.accept()[0]
                    self._channels[channel.fileno()] = channel
                    self._waiting.register(channel, select.POLLIN)

    def _is_awaited(self, began: float) -> bool:
        """Returns whether the first supervisor has yet to join, or the server to accept a connection."""
        pending = select.poll()
        for listener in self._listeners.values():
            pending.register(listener, select.POLLIN)
        is_due = time.monotonic() < (self._left_at or began) + _DRAIN_TIMEOUT
        return is_due and (self._left_at is None or bool(pending.poll(0)))

    def _answer(self, channel: socket.socket) -> None:
        with suppress(OSError):
            request = channel.recv(16)
            if request == JOIN:
                self._supervisors.add(channel.fileno())
                socket.send_fds(channel, [request], self._namespaces)
                return
            if request == SOCKET or request in self._listeners:
                with socket.socket() if request == SOCKET else self._listeners[request].dup() as made:
                    socket.send_fds(channel, [request], [made.fileno()])
                return
        if channel.fileno() in self._supervisors:
            self._supervisors.remove(channel.fileno())
            self._left_at = time.monotonic()
        self._waiting.unregister(channel)
        self._channels.pop(channel.fileno()).close()
