"""Serves `rota exec` in the supervisor. A command is its child, so it counts and ends with the task.

The server sends a line of JSON with three descriptors, and gets the exit code back as a line.
"""

import json
import os
import signal
import socket
from contextlib import suppress

from rota.backends.local.conditions import Changes
from rota.backends.local.confinement.sandbox import Sandbox
from rota.backends.local.launch_request import LaunchRequest
from rota.backends.local.spawn import become

_TIMEOUT = 2.0


def socket_path(journal: str) -> str:
    return f"{journal}.door"


class ExecServer:
    def __init__(self, request: LaunchRequest, changes: Changes, sandbox: Sandbox | None) -> None:
        self._request, self._changes, self._sandbox = request, changes, sandbox
        self._callers: dict[int, socket.socket] = {}
        self._listener: socket.socket | None = None
        self.was_used = False

    def listen(self) -> None:
        folder, name = os.path.split(socket_path(self._request.journal))
        # Some file systems hold no sockets, and the task must run all the same.
        with suppress(OSError):
            # The socket's whole path may be too long to bind.
            os.chdir(folder)
            listener = socket.socket(socket.AF_UNIX)
            listener.bind(name)
            os.chmod(name, 0o600)
            listener.listen()
            self._listener = listener
        with suppress(OSError):
            os.chdir(self._request.workdir)

    @property
    def descriptors(self) -> list[int]:
        return [each.fileno() for each in (self._listener, *self._callers.values()) if each]

    def poll(self, ready: list[int]) -> None:
        for pid, caller in list(self._callers.items()):
            if caller.fileno() in ready:
                _hang_up(pid)
                self._callers.pop(pid).close()
        if self._listener and self._listener.fileno() in ready:
            with suppress(OSError, ValueError):
                self._start_command(self._listener.accept()[0])

    def ended(self, pid: int, exit_code: int) -> None:
        if caller := self._callers.pop(pid, None):
            with caller, suppress(OSError):
                caller.sendall(b"%d\n" % exit_code)

    def close(self) -> None:
        """Hangs up on every command, since a shell outlasts SIGTERM."""
        for pid in self._callers:
            _hang_up(pid)
        if self._sandbox:
            self._sandbox.release()
        if self._listener:
            self._listener.close()
            self._listener = None
            with suppress(OSError):
                os.unlink(socket_path(self._request.journal))

    def _start_command(self, caller: socket.socket) -> None:
        self.was_used = True
        caller.settimeout(_TIMEOUT)
        descriptors = socket.recv_fds(caller, 1, 3)[1]
        try:
            for each in descriptors:
                os.set_inheritable(each, False)
            with caller.makefile("rb") as lines:
                message = json.loads(lines.readline())
            request = self._request._replace(argv=message["argv"], env=self._request.env | message["env"])
            if self._sandbox:
                pid = self._sandbox.spawn(request, self._changes, descriptors, message["folder"])
            elif (pid := os.fork()) == 0:
                become(request, self._changes, descriptors, folder=message["folder"])
            self._callers[pid] = caller
        finally:
            for each in descriptors:
                os.close(each)


def _hang_up(pid: int) -> None:
    with suppress(OSError):
        os.killpg(pid, signal.SIGHUP)
