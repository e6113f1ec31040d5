"""The processes under a supervisor, and the memory that they use."""

import ctypes
import os
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress

import psutil

_PR_SET_NAME = 15
_PR_SET_CHILD_SUBREAPER = 36
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
ADOPTS_ORPHANS = _prctl is not None
_KERNEL_LISTS_CHILDREN = os.path.exists("/proc/thread-self/children")


def name_this_process(name: bytes) -> None:
    if _prctl:
        _prctl(_PR_SET_NAME, name, 0, 0, 0)


def adopt_orphans() -> None:
    """Descendants then stay under this process even if they daemonise. Only Linux can."""
    if _prctl:
        _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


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


def signal_all(group: int | None, number: signal.Signals) -> None:
    """Signals each descendant once: `group` as a whole, and those that left it one by one."""
    pids = descendants()
    if group is not None:
        with suppress(OSError):
            os.killpg(group, number)
    for pid in pids:
        with suppress(OSError):
            if os.getpgid(pid) != group:
                os.kill(pid, number)


def memory_over(limit: int) -> int | None:
    """What the descendants use, if that is more than `limit`."""
    pids = descendants()
    # Resident sizes are cheap to read, but count shared pages many times and mapped files in full.
    if sum(map(_resident, pids)) <= limit:
        return None
    used = sum(map(_own_memory, pids))
    return used if used > limit else None


def kernel_oom_kills() -> int:
    return _sum_fields("/proc/vmstat", [b"oom_kill"]) or 0


def _resident(pid: int) -> int:
    try:
        return psutil.Process(pid).memory_info().rss
    except psutil.Error:
        return 0


def _own_memory(pid: int) -> int:
    kibibytes = _sum_fields(f"/proc/{pid}/smaps_rollup", [b"Pss_Anon:", b"Pss_Shmem:"])
    return _resident(pid) if kibibytes is None else kibibytes * 1024


def _sum_fields(path: str, names: Iterable[bytes]) -> int | None:
    try:
        with open(path, "rb") as file:
            text = b"\n" + file.read()
        return sum(int(text.partition(b"\n" + name + b" ")[2].split(None, 1)[0]) for name in names)
    except (OSError, IndexError):
        return None
