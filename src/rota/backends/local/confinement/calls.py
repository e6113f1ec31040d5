"""Receives the system calls of a task that wait for its supervisor's answer, and answers them."""

import ctypes
import errno
import fcntl
import os
import select
import socket
import struct
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

from rota.backends.local.confinement import seccomp
from rota.store.files.disk import open_descriptor

_RECEIVE, _ANSWER, _IS_WAITING, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
_NOTICE = struct.Struct("QIIiIQ6Q")
_CONTINUE, _IN_PLACE, _AND_ANSWER = 1, 1, 2
_NAMES = {number: name for name, number in seccomp.NUMBERS.items()}
_MAX_PATH_BYTES = 4096
WORKING_FOLDER = -100


class Call:
    """Another thread of the task can change its memory and descriptors at any time.

    So a call whose safety depends on those never continues. The supervisor carries it out on a copy.
    """

    def __init__(self, listener: int) -> None:
        fcntl.ioctl(listener, _RECEIVE, notice := bytearray(_NOTICE.size))
        self._id, self.thread, _, number, _, _, *self.arguments = _NOTICE.unpack(notice)
        self._listener, self.name = listener, _NAMES[number]

    def number(self, index: int) -> int:
        return ctypes.c_int(self.arguments[index]).value

    def read(self, index: int, size: int) -> bytes:
        """Returns what an argument points to, as far as that is mapped."""
        with open(f"/proc/{self.thread}/mem", "rb", buffering=0) as memory:
            # The thread may have died, and its number gone to another.
            fcntl.ioctl(self._listener, _IS_WAITING, struct.pack("Q", self._id))
            return os.pread(memory.fileno(), size, self.arguments[index] & (2**63 - 1))

    def path(self, index: int) -> str:
        return os.fsdecode(self.read(index, _MAX_PATH_BYTES).partition(b"\0")[0])

    def descriptor(self, number: int) -> str:
        """Returns the path at which the supervisor finds a descriptor of the task's."""
        return f"/proc/{self.thread}/{'cwd' if number == WORKING_FOLDER else f'fd/{number}'}"

    @contextmanager
    def pinned(self, folder: int, path: str, *, follows: bool = True) -> Iterator[str]:
        """Yields a link to the file that the task means, which stays that file whatever the task does."""
        if path.startswith("/proc/self/"):
            path = path.replace("self", str(self.thread), 1)
        whole = os.path.join(self.descriptor(folder), path) if path else self.descriptor(folder)
        with open_descriptor(whole, os.O_PATH | (0 if follows or not path else os.O_NOFOLLOW)) as pin:
            yield f"/proc/self/fd/{pin}"

    def allow(self) -> None:
        self._answer(0, _CONTINUE)

    def succeed(self) -> None:
        self._answer(0)

    def fail(self, code: int | None) -> None:
        self._answer(code or errno.EPERM)

    def give(self, descriptor: int, *, closes_on_exec: bool) -> None:
        self._add(_AND_ANSWER, descriptor, 0, os.O_CLOEXEC if closes_on_exec else 0)

    def replace(self, number: int, descriptor: int) -> None:
        self._add(_IN_PLACE, descriptor, number, os.O_CLOEXEC)

    def _add(self, *fields: int) -> None:
        fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, struct.pack("QIIII", self._id, *fields))

    def _answer(self, code: int, flags: int = 0) -> None:
        with suppress(OSError):
            fcntl.ioctl(self._listener, _ANSWER, struct.pack("QqiI", self._id, 0, -code, flags))


def forward_calls(rules: Iterable[seccomp.Rule], channel: socket.socket) -> None:
    listener = seccomp.install(rules, listens=True)
    socket.send_fds(channel, [b"!"], [listener])
    os.close(listener)


def answer_calls(channel: socket.socket, handlers: Mapping[str, Callable[[Call], None]]) -> None:
    """Receives the listener, if one comes, and starts a thread that answers its calls."""
    for listener in socket.recv_fds(channel, 1, 1)[1]:
        os.set_inheritable(listener, False)
        threading.Thread(target=_answer_all, args=(listener, handlers), daemon=True).start()


def _answer_all(listener: int, handlers: Mapping[str, Callable[[Call], None]]) -> None:
    """Answers until the last process under the filter ends. If this thread fails, so do their calls."""
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    try:
        while waiting.poll()[0][1] & select.POLLIN:
            # The caller may have been killed meanwhile.
            with suppress(FileNotFoundError, InterruptedError):
                call = Call(listener)
                try:
                    handlers[call.name](call)
                except OSError as error:
                    call.fail(error.errno)
    finally:
        os.close(listener)


def refusal(code: int) -> OSError:
    return OSError(code, os.strerror(code))
