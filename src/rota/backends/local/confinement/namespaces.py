"""Confines a task in namespaces: files, processes and IPC of its own, and a network of its job's own."""

import os
import signal
import socket
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import NoReturn

from rota.backends.local import processes
from rota.backends.local.conditions import Changes
from rota.backends.local.confinement import kernel, landlock, network, renames, root, seccomp
from rota.backends.local.confinement.calls import Call, answer_calls, forward_calls
from rota.backends.local.confinement.plan import Plan
from rota.backends.local.confinement.sandbox import Sandbox, Streams, opened
from rota.backends.local.confinement.view import View
from rota.backends.local.launch_request import RUN_MARKER, LaunchRequest
from rota.backends.local.spawn import become

_KINDS = ("user", "net", "ipc", "pid_for_children", "mnt")
_READY = b"\0"
_TICK = 0.02


class _ProcessTree(processes.ProcessTree):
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
    family: _ProcessTree

    def __init__(self, request: LaunchRequest, plan: Plan) -> None:
        super().__init__(request, plan)
        self.family = _ProcessTree(request.env.get(RUN_MARKER))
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
            # The supervisor would otherwise take pid 1 for a process that the task left running.
            if not self.family.pids():
                os.waitpid(init, 0)

    def remove(self) -> None:
        for descriptor in self._namespaces.values():
            os.close(descriptor)
        for channel in filter(None, (self._to_init, self._to_network)):
            channel.close()
        super().remove()

    def _build(self, view: View) -> None:
        self._own = [*view.own, view.home, "/tmp", "/var/tmp", "/dev/shm"]
        folders = root.private_folders(view, self._scratch) | {path: path for path in view.own}
        self._handlers = renames.Renames(view, folders).handlers
        if not self._plan.has_network:
            self._to_network, shared = network.join(self._plan.network_path, self._plan.tunnel_ports)
            self._namespaces = dict(zip(_KINDS, shared, strict=False))
        to_init, from_supervisor = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with to_init:
            with from_supervisor:
                init = partial(self._init, view, from_supervisor)
                self.family.init, made = self._fork_within(init, makes=True)
            missing = _KINDS[len(self._namespaces) :]
            self._namespaces |= dict(zip(missing, made, strict=True))
            if (reply := to_init.recv(4096)) != _READY:
                raise OSError(0, reply.decode(errors="replace") or "its first process died")
            self._to_init = to_init.dup()

    def _spawn(self, request: LaunchRequest, changes: Changes, streams: Streams, folder: str) -> int:
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                confine = partial(self._restrict, theirs)
                pid, _ = self._fork_within(lambda: become(request, changes, opened(streams), folder, confine))
            answer_calls(ours, self._handlers)
        return pid

    def _private_folders(self, view: View) -> dict[str, list[str]]:
        return super()._private_folders(view) | {f"{self._scratch}/tmp": ["/tmp", "/var/tmp"]}

    def _fork_within(self, run: Callable[[], NoReturn], *, makes: bool = False) -> tuple[int, list[int]]:
        """Only a child can enter a pid namespace. Its parent ends at once, and the supervisor adopts it.

        Returns the child's pid and, if it `makes` the missing namespaces, their descriptors.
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
            reply, made, *_ = socket.recv_fds(ours, 4096, len(_KINDS))
            os.waitpid(parent, 0)
            # The channel closes once the child runs its program, and can be signalled as that.
            ours.recv(1)
        if not reply.isdigit():
            raise OSError(0, reply.decode() or "a process died")
        for each in made:
            os.set_inheritable(each, False)
        return int(reply), made

    def _enter_and_fork(self, run: Callable[[], NoReturn], channel: socket.socket, *, makes: bool) -> None:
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
        socket.send_fds(channel, [b"%d" % child], made)

    def _init(self, view: View, channel: socket.socket) -> NoReturn:
        """Runs as pid 1 until it is released and alone. It ends, with the task, if the supervisor dies."""
        try:
            kernel.leave_the_supervisor([channel.fileno()])
            processes.name_this_process(b"rota-init")
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            root.enter(view, self._scratch, has_network=self._plan.has_network)
            channel.send(_READY)
            if channel.recv(1):
                channel.setblocking(False)
                while _has_other_processes() and not _has_closed(channel):
                    time.sleep(_TICK)
        except BaseException as error:
            channel.send(kernel.describe(error).encode(errors="replace"))
        finally:
            os._exit(0)

    def _restrict(self, channel: socket.socket) -> None:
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
            forward_calls(renames.RULES, channel)


def _has_other_processes() -> bool:
    return any(name.isdigit() and name != "1" for name in os.listdir("/proc"))


def _has_closed(channel: socket.socket) -> bool:
    with suppress(BlockingIOError):
        return not channel.recv(1)
    return False
