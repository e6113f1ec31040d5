"""The network namespace that the tasks of one attempt share. It has only a loopback interface.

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

JOIN, SOCKET = b"join", b"socket"
"""Any other request is the number of a port of the tunnel, whose listener it asks for."""
_SET_FLAGS, _UP = 0x8914, 1
_TIME_TO_DRAIN = 30.0
"""The server has this long to take a connection that a task made just before it ended."""


def new_line() -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def join(path: str, doors: list[int]) -> tuple[socket.socket, list[int]]:
    """Returns a line that keeps the network alive, and its user and network namespaces."""
    folder = os.open(os.path.dirname(path), os.O_RDONLY)
    # The whole path may be too long for a socket's address.
    address = f"/proc/self/fd/{folder}/{os.path.basename(path)}"
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        with suppress(FileNotFoundError, ConnectionError):
            return _ask_to_join(address)
        with suppress(FileNotFoundError):
            os.unlink(address)
        with new_line() as entrance:
            entrance.bind(address)
            entrance.listen(socket.SOMAXCONN)
            _start(entrance, path, doors)
        return _ask_to_join(address)
    finally:
        os.close(folder)


def _ask_to_join(address: str) -> tuple[socket.socket, list[int]]:
    with new_line() as line:
        line.connect(address)
        line.send(JOIN)
        said, namespaces, *_ = socket.recv_fds(line, 4096, 2)
        if not namespaces:
            raise OSError(0, said.decode()) if said else ConnectionResetError()
        for each in namespaces:
            os.set_inheritable(each, False)
        return line.dup(), namespaces


def _start(entrance: socket.socket, path: str, doors: list[int]) -> None:
    """It may outlive this task, so it must not be among the supervisor's children."""
    kernel.adopt_orphans(False)
    try:
        if (child := os.fork()) == 0:
            try:
                if os.fork() == 0:
                    _hold(entrance, path, doors)
            finally:
                os._exit(0)
        os.waitpid(child, 0)
    finally:
        kernel.adopt_orphans(True)


def _hold(entrance: socket.socket, path: str, doors: list[int]) -> NoReturn:
    kernel.leave_the_supervisor([entrance.fileno()])
    processes.name_this_process(b"rota-network")
    try:
        holder = _Holder(entrance, doors)
    except OSError as error:
        entrance.settimeout(_TIME_TO_DRAIN)
        line = entrance.accept()[0]
        line.recv(16)
        line.send(kernel.describe(error).encode())
    else:
        holder.serve()
    finally:
        # Callers learn of the end only afterwards, so this never removes a successor's socket.
        os.unlink(path)
    os._exit(0)


class _Holder:
    def __init__(self, entrance: socket.socket, doors: list[int]) -> None:
        kernel.unshare(kernel.NEW_NETWORK)
        with socket.socket() as probe:
            fcntl.ioctl(probe, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        self._namespaces = [os.open(f"/proc/self/ns/{kind}", os.O_RDONLY) for kind in ("user", "net")]
        self._doors = {b"%d" % port: socket.create_server(("127.0.0.1", port)) for port in doors}
        self._entrance, self._waiting = entrance, select.poll()
        self._lines: dict[int, socket.socket] = {}
        self._supervisors: set[int] = set()
        self._left_at: float | None = None

    def serve(self) -> None:
        self._waiting.register(self._entrance, select.POLLIN)
        began = time.monotonic()
        while self._supervisors or self._is_awaited(began):
            for descriptor, _ in self._waiting.poll(None if self._supervisors else 100):
                if descriptor in self._lines:
                    self._answer(self._lines[descriptor])
                    continue
                with suppress(OSError):
                    line = self._entrance.accept()[0]
                    self._lines[line.fileno()] = line
                    self._waiting.register(line, select.POLLIN)

    def _is_awaited(self, began: float) -> bool:
        """Whether its first supervisor has yet to join, or the server has yet to take a connection."""
        doors = select.poll()
        for door in self._doors.values():
            doors.register(door, select.POLLIN)
        is_due = time.monotonic() < (self._left_at or began) + _TIME_TO_DRAIN
        return is_due and (self._left_at is None or bool(doors.poll(0)))

    def _answer(self, line: socket.socket) -> None:
        with suppress(OSError):
            asked = line.recv(16)
            if asked == JOIN:
                self._supervisors.add(line.fileno())
                socket.send_fds(line, [asked], self._namespaces)
                return
            if asked == SOCKET or asked in self._doors:
                with socket.socket() if asked == SOCKET else self._doors[asked].dup() as made:
                    socket.send_fds(line, [asked], [made.fileno()])
                return
        if line.fileno() in self._supervisors:
            self._supervisors.remove(line.fileno())
            self._left_at = time.monotonic()
        self._waiting.unregister(line)
        self._lines.pop(line.fileno()).close()
