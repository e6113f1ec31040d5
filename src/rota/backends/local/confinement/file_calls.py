"""Does for a task what Landlock cannot: it guards files' modes and times, and emulates /dev/shm."""

import errno
import os
import re
import stat
from contextlib import suppress

from rota.backends.local.confinement import kernel, seccomp
from rota.backends.local.confinement.calls import WORKING_FOLDER, Call, refusal
from rota.backends.local.confinement.view import View
from rota.store.files.disk import open_descriptor

_SHARED_MEMORY = re.compile(r"/dev/shm/+([^/]+)")
_THREAD_NAME = re.compile(r"/proc/(?:self|\d+)/task/\d+/comm")
_NO_FOLLOW = 0x100
_OPEN_FLAGS = (os.O_WRONLY, os.O_RDWR, os.O_NOFOLLOW)
_ATTRIBUTES = (0x40086602, 0x401C5820, 0x40806685, 0x40087602)
"""These ioctls change a file's flags, fs-verity and version, even through a descriptor that only reads."""
RULES = (
    seccomp.Rule("chmod fchmod fchmodat utimensat link linkat unlink unlinkat", seccomp.ASK),
    *(seccomp.Rule("open", seccomp.ASK, 1, flag, flag) for flag in _OPEN_FLAGS),
    *(seccomp.Rule("openat", seccomp.ASK, 2, flag, flag) for flag in _OPEN_FLAGS),
    seccomp.Rule("chown fchown lchown fchownat", seccomp.refuse(errno.EPERM)),
    seccomp.Rule("utime utimes futimesat", seccomp.refuse(errno.ENOSYS)),
    seccomp.Rule("setxattr lsetxattr fsetxattr", seccomp.refuse(errno.EOPNOTSUPP)),
    seccomp.Rule("removexattr lremovexattr fremovexattr", seccomp.refuse(errno.EOPNOTSUPP)),
    *(seccomp.Rule("ioctl", seccomp.refuse(errno.ENOTTY), 1, request) for request in _ATTRIBUTES),
)


class FileCalls:
    def __init__(self, view: View, shared_memory: str, owner: tuple[int, int]) -> None:
        """The task cannot open the folder `shared_memory` itself, so it holds only plain files."""
        self._view, self._shared_memory, self._owner = view, shared_memory, owner
        self.handlers = {
            **dict.fromkeys(("chmod", "fchmod", "fchmodat"), self._change_mode),
            **dict.fromkeys(("open", "openat"), self._open),
            **dict.fromkeys(("link", "linkat"), self._link),
            **dict.fromkeys(("unlink", "unlinkat"), self._unlink),
            "utimensat": self._change_times,
        }

    def _change_mode(self, call: Call) -> None:
        folder = WORKING_FOLDER if call.name == "chmod" else call.number(0)
        at = int(call.name == "fchmodat")
        with call.pinned(folder, "" if call.name == "fchmod" else _required(call.path(at))) as pin:
            # A setuid program in a granted folder would give whoever runs it the server's uid.
            kept = 0o3777 if stat.S_ISDIR(self._require_writable(pin).st_mode) else 0o1777
            os.chmod(pin, call.number(at + 1) & kept)
        call.succeed()

    def _change_times(self, call: Call) -> None:
        path = _required(call.path(1)) if call.arguments[1] else ""
        times = call.read(2, 32).ljust(32, b"\0") if call.arguments[2] else None
        with call.pinned(call.number(0), path, follows=not call.number(3) & _NO_FOLLOW) as pin:
            self._require_writable(pin)
            kernel.call("utimensat", WORKING_FOLDER, pin.encode(), times, 0)
        call.succeed()

    def _require_writable(self, pin: str) -> os.stat_result:
        path, status = os.readlink(pin), os.stat(pin)
        is_writable = path.startswith("/") and self._view.access_to(path) == "write"
        is_shared_memory = os.path.dirname(path) == self._shared_memory
        if status.st_uid != self._owner[0] or not (is_writable or is_shared_memory):
            raise refusal(errno.EPERM)
        return status

    def _open(self, call: Call) -> None:
        at = int(call.name == "openat")
        path, flags = _path_if_readable(call, at), call.number(at + 1)
        # CUDA does not start if it cannot name its threads.
        target = os.devnull if _THREAD_NAME.fullmatch(path) else self._in_shared_memory(path)
        if target is None:
            if flags & os.O_ACCMODE:
                self._note_a_write(path)
            return call.allow()
        with open_descriptor(target, flags | os.O_NOFOLLOW, 0o600) as opened:
            if target != os.devnull:
                os.fchown(opened, *self._owner)
            return call.give(opened, closes_on_exec=bool(flags & os.O_CLOEXEC))

    def _link(self, call: Call) -> None:
        indexes = (1, 3) if call.name == "linkat" else (0, 1)
        old, new = (self._in_shared_memory(_path_if_readable(call, index)) for index in indexes)
        if not (old and new):
            return call.allow()
        os.link(old, new)
        return call.succeed()

    def _unlink(self, call: Call) -> None:
        named = _path_if_readable(call, int(call.name == "unlinkat"))
        if (path := self._in_shared_memory(named)) is None:
            self._note_a_write(named)
            return call.allow()
        os.unlink(path)
        return call.succeed()

    def _note_a_write(self, path: str) -> None:
        """Landlock answers a write as it does a read, and the advice for the two differs."""
        if path.startswith("/") and self._view.access_to(path := os.path.normpath(path)) != "write":
            self._view.written.append(path)

    def _in_shared_memory(self, path: str) -> str | None:
        match = _SHARED_MEMORY.fullmatch(path)
        if match and match[1] not in (".", "..") and self._view.access_to(path) == "hidden":
            return f"{self._shared_memory}/{match[1]}"
        return None


def _path_if_readable(call: Call, index: int) -> str:
    """Returns "" on an error, which is safe since Landlock still checks an allowed call."""
    with suppress(OSError):
        return call.path(index)
    return ""


def _required(path: str) -> str:
    if not path:
        raise refusal(errno.ENOENT)
    return path
