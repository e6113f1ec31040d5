"""Confines a task where namespaces are forbidden, as in a container or on Ubuntu 24.04.

Landlock guards the files. A seccomp filter passes what Landlock does not cover to a thread of the supervisor.
Only the rights of Landlock's version 3 are used, so that it works alike on every kernel from Linux 6.2 on.
"""

import os
import socket
from collections.abc import Callable
from contextlib import suppress

from rota.backends.local.conditions import Changes
from rota.backends.local.confinement import file_calls, kernel, landlock, process_calls, seccomp, socket_calls
from rota.backends.local.confinement.calls import Call, answer_calls, forward_calls
from rota.backends.local.confinement.plan import Plan
from rota.backends.local.confinement.sandbox import OUTSIDE, Sandbox, Streams, opened
from rota.backends.local.confinement.view import View, is_within
from rota.backends.local.launch_request import LaunchRequest
from rota.backends.local.spawn import become

_RIGHTS = {"read": landlock.READ, "write": landlock.WRITE, "list": landlock.LIST}
_RULES = (*seccomp.ALWAYS, *socket_calls.RULES, *file_calls.RULES, *process_calls.RULES)


class Landlocked(Sandbox):
    def __init__(self, request: LaunchRequest, plan: Plan) -> None:
        super().__init__(request, plan)
        self._outside = f"/dev/shm/rota-{os.urandom(8).hex()}"
        """This folder holds the task's shared memory, and a short name for its temporary folder."""
        self._rules = -1
        self._variables: dict[str, str] = {}
        self._handlers: dict[str, Callable[[Call], None]] = {}

    def _build(self, view: View) -> None:
        if (version := landlock.version()) < landlock.WITH_TRUNCATE:
            why = "it needs Linux 6.2 or later" if version else "the kernel has it turned off, or lacks it"
            raise OSError(0, why)
        socket_calls.require_support()
        temporary, home = f"{self._scratch}/tmp", f"{self._scratch}/home"
        view.rules.update({temporary: "write", home: "write", "/proc": "read"})
        allowed = dict.fromkeys(view.devices, landlock.WRITE)
        hidden = [path for path, access in view.rules.items() if access == "hidden"]
        for path, access in view.rules.items():
            if access != "hidden":
                _allow(allowed, path, _RIGHTS[access], hidden)
        self._rules = landlock.ruleset(landlock.FILES, allowed)
        os.symlink(self._outside, f"{self._scratch}/{OUTSIDE}")
        os.mkdir(self._outside)
        os.chmod(self._outside, 0o711)
        os.mkdir(memory := os.path.realpath(f"{self._outside}/memory"), 0o700)
        # Programs make sockets in TMPDIR, and the path of one has room for about 100 bytes.
        os.symlink(temporary, f"{self._outside}/tmp")
        self._variables = {
            "TMPDIR": f"{self._outside}/tmp",
            "HOME": home,
            "PYTHONUSERBASE": f"{view.home}/.local",
            # NCCL would otherwise pass memory between GPUs' processes by datagrams.
            "NCCL_CUMEM_ENABLE": "0",
            "NCCL_CUMEM_HOST_ENABLE": "0",
            **({} if self._plan.has_network else {"NCCL_SOCKET_IFNAME": "lo"}),
        }
        owner = self._request.user[:2] if self._request.user else (os.geteuid(), os.getegid())
        self._handlers = {
            **socket_calls.SocketCalls(self._plan, [*view.own, self._scratch]).handlers,
            **file_calls.FileCalls(view, memory, owner).handlers,
            **process_calls.HANDLERS,
        }

    def _spawn(self, request: LaunchRequest, changes: Changes, streams: Streams, folder: str) -> int:
        request = request._replace(env=request.env | self._variables)
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                if (pid := os.fork()) == 0:
                    become(request, changes, opened(streams), folder, lambda: self._restrict(theirs))
            answer_calls(ours, self._handlers)
            # The channel closes once the child runs its program, and can be signalled as that.
            ours.recv(1)
        return pid

    def _restrict(self, channel: socket.socket) -> None:
        kernel.drop_privileges()
        landlock.restrict(self._rules)
        forward_calls(_RULES, channel)


def _allow(allowed: dict[str, int], path: str, rights: int, hidden: list[str]) -> None:
    """Landlock has no exceptions, so a folder with something hidden in it is allowed entry by entry."""
    beneath = [each for each in hidden if is_within(each, path)]
    allowed[path] = allowed.get(path, 0) | (landlock.LIST if beneath else rights)
    with suppress(OSError):
        for name in os.listdir(path) if beneath else ():
            if (entry := f"{path}/{name}") not in beneath and not os.path.islink(entry):
                _allow(allowed, entry, rights, beneath)
