"""The supervisor's side of `rota exec`. A visitor is its child, so it counts with the task and ends with it.

The server sends a line of JSON with three descriptors, and gets the exit code back as a line.
"""

import json
import os
import signal
import socket
from contextlib import suppress

from rota.backends.local.conditions import Changes
from rota.backends.local.confinement.sandbox import Sandbox
from rota.backends.local.order import Order
from rota.backends.local.spawning import become

_PATIENCE = 2.0


def door_of(journal: str) -> str:
    return f"{journal}.door"


class Visitors:
    def __init__(self, order: Order, changes: Changes, sandbox: Sandbox | None) -> None:
        self._sandbox = sandbox
        self._order = order
        self._changes = changes
        self._callers: dict[int, socket.socket] = {}
        self._door: socket.socket | None = None
        self.has_had_any = False

    def open_the_door(self) -> None:
        """It changes the working folder, since a socket's whole path may be too long to bind."""
        folder, name = os.path.split(door_of(self._order.journal))
        # Some file systems hold no sockets, and the task must run all the same.
        with suppress(OSError):
            os.chdir(folder)
            door = socket.socket(socket.AF_UNIX)
            door.bind(name)
            os.chmod(name, 0o600)
            door.listen()
            self._door = door

    @property
    def descriptors(self) -> list[int]:
        return [each.fileno() for each in (self._door, *self._callers.values()) if each]

    def attend(self, ready: list[int]) -> None:
        for pid, caller in list(self._callers.items()):
            if caller.fileno() in ready:
                _hang_up(pid)
                self._callers.pop(pid).close()
        if self._door and self._door.fileno() in ready:
            with suppress(OSError, ValueError):
                self._let_in(self._door.accept()[0])

    def ended(self, pid: int, exit_code: int) -> None:
        if caller := self._callers.pop(pid, None):
            with caller, suppress(OSError):
                caller.sendall(b"%d\n" % exit_code)

    def close(self) -> None:
        """A shell outlasts SIGTERM, but not this."""
        for pid in self._callers:
            _hang_up(pid)
        if self._sandbox:
            self._sandbox.release()
        if self._door:
            self._door.close()
            self._door = None
            with suppress(OSError):
                os.unlink(door_of(self._order.journal))

    def _let_in(self, caller: socket.socket) -> None:
        self.has_had_any = True
        caller.settimeout(_PATIENCE)
        descriptors = socket.recv_fds(caller, 1, 3)[1]
        try:
            for each in descriptors:
                os.set_inheritable(each, False)
            with caller.makefile("rb") as lines:
                asked = json.loads(lines.readline())
            order = self._order._replace(argv=asked["argv"], env=self._order.env | asked["env"])
            if self._sandbox:
                pid = self._sandbox.spawn(order, self._changes, descriptors, asked["folder"])
            elif (pid := os.fork()) == 0:
                become(order, self._changes, descriptors, folder=asked["folder"])
            self._callers[pid] = caller
        finally:
            for each in descriptors:
                os.close(each)


def _hang_up(pid: int) -> None:
    with suppress(OSError):
        os.killpg(pid, signal.SIGHUP)
