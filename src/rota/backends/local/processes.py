"""Finds the processes under a supervisor, and measures their memory."""

import ctypes
import os
import signal
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress

import psutil

from rota.backends.local.launch_request import RUN_MARKER

_PR_SET_NAME = 15
_PR_SET_CHILD_SUBREAPER = 36
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
_KERNEL_LISTS_CHILDREN = os.path.exists("/proc/thread-self/children")


def name_this_process(name: bytes) -> None:
    if _prctl:
        _prctl(_PR_SET_NAME, name, 0, 0, 0)


def adopt_orphans(adopts: bool = True) -> bool:
    """Keeps descendants under this process even if they daemonise. Returns False, except on Linux."""
    return _prctl is not None and _prctl(_PR_SET_CHILD_SUBREAPER, adopts, 0, 0, 0) == 0


def descendants() -> list[int]:
    if not _KERNEL_LISTS_CHILDREN:
        # This reads every process on the machine.
        return [process.pid for process in psutil.Process().children(recursive=True)]
    found = [os.getpid()]
    for pid in found:
        with suppress(OSError):
            for thread in os.listdir(f"/proc/{pid}/task"):
                with suppress(OSError), open(f"/proc/{pid}/task/{thread}/children", "rb") as listing:
                    found += map(int, listing.read().split())
    return found[1:]


class ProcessTree:
    """Tracks one task's processes. Without a subreaper, orphans are found by session or by marker."""

    def __init__(self, marker: str | None) -> None:
        self.leader: int | None = None
        self._marker = marker
        self._adopts_orphans = adopt_orphans()
        self._has_session = True
        """Once the leader's session is empty, an unrelated session may get its number."""
        self._is_member: dict[psutil.Process, bool] = {}

    def pids(self) -> list[int]:
        """Parents come before their children."""
        return descendants() if self._adopts_orphans else self._search()

    def has_orphans(self) -> bool:
        return not self._adopts_orphans and self.leader is not None and bool(self._search())

    def kill(self) -> None:
        pids = self.pids()
        # One call reaches the whole group, however fast it forks. An empty group's number may be reused.
        if self.leader is not None and any(_id_of(os.getpgid, pid) == self.leader for pid in pids):
            with suppress(OSError):
                os.killpg(self.leader, signal.SIGKILL)
        for pid in pids:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)

    def _search(self) -> list[int]:
        known, self._is_member = self._is_member, {}
        children: dict[int, list[psutil.Process]] = {}
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if process.status() != psutil.STATUS_ZOMBIE:
                    children.setdefault(process.ppid(), []).append(process)
                    self._is_member[process] = known[process] if process in known else self._belongs(process)
        members = {process.pid for process, is_member in self._is_member.items() if is_member}
        found = [
            process
            for parent, its in children.items()
            for process in its
            if parent == os.getpid() or (process.pid in members and parent not in members)
        ]
        for process in found:
            self._is_member[process] = True
            found += children.pop(process.pid, [])
        if self.leader is not None and all(_id_of(os.getsid, each.pid) != self.leader for each in found):
            self._has_session = False
        return list(dict.fromkeys(process.pid for process in found))

    def _belongs(self, process: psutil.Process) -> bool:
        if self._has_session and os.getsid(process.pid) == self.leader:
            return True
        with suppress(psutil.AccessDenied):
            return self._marker is not None and process.environ().get(RUN_MARKER) == self._marker
        return False


def _id_of(getter: Callable[[int], int], pid: int) -> int | None:
    with suppress(OSError):
        return getter(pid)
    return None


def memory_over(pids: list[int], limit: int) -> int | None:
    """Returns the memory that these processes use, if that is more than `limit`."""
    # Resident sizes are cheap to read, but count shared pages many times and mapped files in full.
    if sum(map(_resident, pids)) <= limit:
        return None
    used = sum(map(own_memory, pids))
    return used if used > limit else None


def kernel_oom_kills() -> int:
    return _sum_fields("/proc/vmstat", [b"oom_kill"]) or 0


def _resident(pid: int) -> int:
    try:
        return psutil.Process(pid).memory_info().rss
    except psutil.Error:
        return 0


def own_memory(pid: int) -> int:
    """Returns the process's share of the pages that no file backs, so that a sum counts each page once."""
    kibibytes = _sum_fields(f"/proc/{pid}/smaps_rollup", [b"Pss_Anon:", b"Pss_Shmem:"])
    return _resident(pid) if kibibytes is None else kibibytes * 1024


def _sum_fields(path: str, names: Iterable[bytes]) -> int | None:
    try:
        with open(path, "rb") as file:
            text = b"\n" + file.read()
        return sum(int(text.partition(b"\n" + name + b" ")[2].split(None, 1)[0]) for name in names)
    except (OSError, IndexError):
        return None
