"""Reads what stopping a process depends on: its parent, its pipes, and whether it handles SIGTERM."""

import os
import signal
import stat
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import psutil

_HAS_PROC = os.path.exists("/proc/self/stat")
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
_SHELLS = ("sh", "bash", "dash", "ash", "zsh", "ksh", "ksh93", "mksh", "busybox")
_FILTERS = ("tee", "cat", "grep", "sed", "awk", "ts", "gzip", "logger")


class Process(NamedTuple):
    pid: int
    started: int
    parent: int
    name: str
    is_shell: bool
    handles_sigterm: bool
    cpu_seconds: float
    reads: str | None
    """The process has this pipe as its standard input."""
    writes: tuple[str, ...]
    """The process has these pipes as its standard output and error."""

    @property
    def key(self) -> tuple[int, int]:
        """A pid alone may be given to another process later."""
        return self.pid, self.started

    def waits_for_a_child(self) -> bool:
        with suppress(OSError), open(f"/proc/{self.pid}/wchan", "rb") as file:
            return file.read() == b"do_wait"
        return False


def inspect(pids: Iterable[int]) -> list[Process]:
    found = []
    for pid in pids:
        with suppress(OSError, IndexError, psutil.Error):
            if process := _from_proc(pid) if _HAS_PROC else _guessed(pid):
                found.append(process)
    return found


def _from_proc(pid: int) -> Process | None:
    with open(f"/proc/{pid}/stat", "rb") as file:
        start, _, rest = file.read().rpartition(b") ")
    # With three places in front, the fields have the numbers that proc(5) gives them.
    fields = [b"", b"", b"", *rest.split()]
    if fields[3] in (b"Z", b"X") and int(fields[20]) <= 1:
        return None
    return Process(
        pid=pid,
        started=int(fields[22]),
        parent=int(fields[4]),
        name=os.fsdecode(start.partition(b"(")[2]),
        is_shell=os.path.basename(_link(f"/proc/{pid}/exe")).removesuffix(" (deleted)") in _SHELLS,
        handles_sigterm=bool(int(fields[34]) >> (signal.SIGTERM - 1) & 1),
        cpu_seconds=(int(fields[14]) + int(fields[15])) / _TICKS_PER_SECOND,
        reads=_pipe(pid, 0),
        writes=tuple(filter(None, (_pipe(pid, 1), _pipe(pid, 2)))),
    )


def _guessed(pid: int) -> Process | None:
    """Guesses where there is no /proc: every program handles SIGTERM, except the usual filters."""
    process = psutil.Process(pid)
    if process.status() == psutil.STATUS_ZOMBIE:
        return None
    name = process.name()
    is_filter = name in _FILTERS
    return Process(
        pid=pid,
        started=round(process.create_time() * 1000),
        parent=process.ppid(),
        name=name,
        is_shell=os.path.basename(process.exe()) in _SHELLS,
        handles_sigterm=not is_filter,
        cpu_seconds=sum(process.cpu_times()[:2]),
        reads="any" if is_filter else None,
        writes=() if is_filter else ("any",),
    )


def _pipe(pid: int, descriptor: int) -> str | None:
    with suppress(OSError):
        status = os.stat(f"/proc/{pid}/fd/{descriptor}")
        if stat.S_ISFIFO(status.st_mode):
            return f"{status.st_dev}:{status.st_ino}"
    return None


def _link(path: str) -> str:
    with suppress(OSError):
        return os.readlink(path)
    return ""
