"""Starts the server for a task that finds none. One that the task started itself would end with the task.

The request is a bare signal, so a task cannot choose what is run outside it.
"""

import ctypes
import os
import shlex
import signal
import sys
import time
from contextlib import suppress

from rota.inherited import START_REQUEST

_CLONE_PARENT = 0x8000
_STACK_BYTES = 256 * 1024
_MIN_INTERVAL = 1.0


class ServerStarter:
    def __init__(self) -> None:
        self._is_asked = False
        self._next_at = 0.0
        self._mounts: int | None = None

    def listen(self, *, may_get_own_mounts: bool) -> None:
        if may_get_own_mounts:
            with suppress(OSError):
                self._mounts = os.open("/proc/self/ns/mnt", os.O_RDONLY)
        signal.signal(START_REQUEST, lambda *_: setattr(self, "_is_asked", True))

    def close(self) -> None:
        if self._mounts is not None:
            os.close(self._mounts)

    def poll(self, *, has_own_mounts: bool) -> None:
        if not self._is_asked or time.monotonic() < self._next_at:
            return
        self._is_asked, self._next_at = False, time.monotonic() + _MIN_INTERVAL
        # This process's variables are the last server's, but for the PATH that it has taken from the task.
        command = ["/usr/bin/env", f"PATH={os.environ.get('PATH', os.defpath)}"]
        command += [sys.executable, "-P", "-m", "rota.server.starting"]
        if has_own_mounts:
            command += ["--mounts", f"/proc/{os.getpid()}/fd/{self._mounts}"]
        _run_outside(f"cd / && {shlex.join(command)} &")


def _run_outside(script: str) -> None:
    """On Linux every descendant stays under a supervisor, so the shell is run by a sibling."""
    if sys.platform != "linux":
        os.system(script)
        return
    libc, stack = ctypes.PyDLL(None), ctypes.create_string_buffer(_STACK_BYTES)
    top = ctypes.c_void_p((ctypes.addressof(stack) + _STACK_BYTES) & ~15)
    libc.clone(libc.system, top, _CLONE_PARENT | signal.SIGCHLD, os.fsencode(script))
