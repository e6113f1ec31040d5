"""Confines a task in namespaces: files, processes and IPC of its own, and a network of its job's own."""

import os
import signal
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from rota.backends.local import processes
from rota.backends.local.conditions import Changes
from rota.backends.local.confinement import kernel, landlock, network, renames, root, seccomp
from rota.backends.local.confinement.calls import Call, answer_calls, pass_calls_on
from rota.backends.local.confinement.plan import Plan
from rota.backends.local.confinement.sandbox import Sandbox, opened
from rota.backends.local.confinement.view import View
from rota.backends.local.order import RUN_MARKER, Order
from rota.backends.local.spawning import become

_KINDS = ("user", "net", "ipc", "pid_for_children", "mnt")
_READY = b"\0"
_TICK = 0.02


class _Family(processes.Family):
    """The namespace's pid 1 adopts the task's orphans, and is no process of the task's."""

    init: int | None = None

    def pids(self) -> list[int]:
        return [pid for pid in super().pids() if pid != self.init]

    def kill(self) -> None:
        # The kernel then kills all in the namespace, however fast they fork.
        if self.init in processes.descendants():
            os.kill(self.init, signal.SIGKILL)
        super().kill()


class Namespaces(Sandbox):
    family: _Family

    def __init__(self, order: Order, plan: Plan) -> None:
        super().__init__(order, plan)
        self.family = _Family(order.env.get(RUN_MARKER))
        self._namespaces: dict[str, int] = {}
        self._to_init: socket.socket | None = None
        self._to_network: socket.socket | None = None
        self._own: list[str] = []
        self._handlers: Mapping[str, Callable[[Call], None]] = {}
        self._is_released = False

    def release(self) -> None:
        if self._is_released or self._to_init is None or (init := self.family.init) is None:
            return
        self._is_released = True
        with suppress(OSError):
            self._to_init.send(_READY)
            # The supervisor would otherwise take it for a process that the task left running.
            if not self.family.pids():
                os.waitpid(init, 0)

    def remove(self) -> None:
        for descriptor in self._namespaces.values():
            os.close(descriptor)
        for line in filter(None, (self._to_init, self._to_network)):
            line.close()
        super().remove()

    def _build(self, view: View) -> None:
        self._own = [*view.own, view.home, "/tmp", "/var/tmp", "/dev/shm"]
        folders = root.stand_ins(view, self._scratch) | {path: path for path in view.own}
        self._handlers = renames.Renames(view, folders).handlers
        if not self._plan.has_network:
            self._to_network, shared = network.join(self._plan.meeting_place, self._plan.doors)
            self._namespaces = dict(zip(_KINDS, shared, strict=False))
        to_init, from_supervisor = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with to_init:
            with from_supervisor:
                self.family.init, made = self._fork_within(
                    lambda: self._init(view, from_supervisor), makes=True
                )
            self._namespaces = (
                dict(zip(_KINDS[len(self._namespaces) :], made, strict=True)) | self._namespaces
            )
            if (said := to_init.recv(4096)) != _READY:
                raise OSError(0, said.decode(errors="replace") or "its first process died")
            self._to_init = to_init.dup()

    def _spawn(self, order: Order, changes: Changes, streams: Sequence[int | None], folder: str) -> int:
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                pid, _ = self._fork_within(
                    lambda: become(order, changes, opened(streams), folder, lambda: self._restrict(theirs))
                )
            answer_calls(ours, self._handlers)
        return pid

    def _stand_ins(self, view: View) -> dict[str, list[str]]:
        return super()._stand_ins(view) | {f"{self._scratch}/tmp": ["/tmp", "/var/tmp"]}

    def _fork_within(self, run: Callable[[], NoReturn], *, makes: bool = False) -> tuple[int, list[int]]:
        """Only a child can enter a pid namespace. Its parent ends at once, and the supervisor adopts it.

        It returns the child's pid and, if it `makes` the missing namespaces, their descriptors.
        """
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with ours:
            with theirs:
                if (parent := os.fork()) == 0:
                    try:
                        self._enter_and_fork(run, theirs, makes=makes)
                    except BaseException as error:
                        theirs.send(kernel.describe(error).encode(errors="replace"))
                    finally:
                        os._exit(0)
            said, made, *_ = socket.recv_fds(ours, 4096, len(_KINDS))
            os.waitpid(parent, 0)
            # The line closes once the child runs its program, and can be signalled as that.
            ours.recv(1)
        if not said.isdigit():
            raise OSError(0, said.decode() or "a process died")
        for each in made:
            os.set_inheritable(each, False)
        return int(said), made

    def _enter_and_fork(self, run: Callable[[], NoReturn], line: socket.socket, *, makes: bool) -> None:
        own = os.open("/proc/self/ns", os.O_PATH)
        for kind in filter(self._namespaces.__contains__, _KINDS):
            # With the network granted, the task stays on the machine's.
            if kind != "net" or not self._plan.has_network:
                kernel.join(self._namespaces[kind], kind)
        if makes:
            kernel.unshare(kernel.NEW_MOUNTS | kernel.NEW_PIDS | kernel.NEW_IPC)
        kernel.keep_memory_private()
        if (child := os.fork()) == 0:
            run()
        made = [os.open(kind, os.O_RDONLY, dir_fd=own) for kind in _KINDS if kind not in self._namespaces]
        socket.send_fds(line, [b"%d" % child], made)

    def _init(self, view: View, line: socket.socket) -> NoReturn:
        """It ends once it is released and alone. If the supervisor dies, it ends at once, with the task."""
        try:
            kernel.leave_the_supervisor([line.fileno()])
            processes.name_this_process(b"rota-init")
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            root.enter(view, self._scratch, has_network=self._plan.has_network)
            line.send(_READY)
            if line.recv(1):
                line.setblocking(False)
                while _has_company() and not _has_closed(line):
                    time.sleep(_TICK)
        except BaseException as error:
            line.send(kernel.describe(error).encode(errors="replace"))
        finally:
            os._exit(0)

    def _restrict(self, line: socket.socket) -> None:
        """Mounts stop neither a connection to a socket in a granted folder, nor one to an abstract socket."""
        kernel.drop_privileges()
        version, is_outside = landlock.version(), self._plan.has_network
        scopes = landlock.ABSTRACT_SOCKETS if is_outside and version >= landlock.WITH_SCOPES else 0
        handled = landlock.CONNECT | landlock.MOVE if version >= landlock.WITH_CONNECT else 0
        if handled or scopes:
            allowed = dict.fromkeys(self._own, handled) | {"/": landlock.MOVE}
            landlock.restrict(landlock.ruleset(handled, allowed, scopes))
        seccomp.install(seccomp.ALWAYS)
        # This needs Linux 5.19, and that no container's runtime listens already.
        with suppress(OSError):
            pass_calls_on(renames.RULES, line)


def _has_company() -> bool:
    return any(name.isdigit() and name != "1" for name in os.listdir("/proc"))


def _has_closed(line: socket.socket) -> bool:
    with suppress(BlockingIOError):
        return not line.recv(1)
    return False
