"""Decides whether a file in the submitter's folder is this task's, since other jobs write there too.

The task's Pythons announce the files that they write. Other programs' files are known by a process id in
their name, by being open, or by there being no other job in the folder.

For the last, jobs register in one file of the storage. Each folder has a slot there. A job holds it locked
while it runs in or below that folder, and then writes the time in it.
"""

import fcntl
import os
import re
import struct
import time
import zlib
from contextlib import suppress
from typing import Literal

import psutil

from rota.backends.local.launch_request import LaunchRequest
from rota.backends.local.processes import ProcessTree
from rota.metrics.following import MAX_FILES

_SLOTS, _SLOT = 2**16, struct.Struct("d")
_LISTING_BYTES = 1024**2
Author = Literal["this task", "another", "unknown"]


class Authorship:
    def __init__(self, request: LaunchRequest, family: ProcessTree) -> None:
        """Only a job's first task takes the files that bear no sign of their writer."""
        self._family = family
        self._listing = f"{os.path.dirname(request.log)}/written-{request.restart}"
        request.env["ROTA_METRIC_FILES"] = self._listing
        self._announced: dict[str, None] = {}
        self._listed_bytes = 0
        self._pids: tuple[set[int], set[int]] = set(), set()
        self._register: int | None = None
        self._slots: list[int] = []
        if request.is_first:
            self._register = os.open(f"{request.storage}/folders-in-use", os.O_RDWR | os.O_CREAT, 0o600)
            names = os.fsencode(request.workdir).rstrip(b"/").split(b"/")
            for depth in range(len(names), 0, -1):
                self._slots.append(zlib.crc32(b"/".join(names[:depth])) % _SLOTS * _SLOT.size)
                fcntl.lockf(self._register, fcntl.LOCK_SH, 1, self._slots[-1])

    def announced(self) -> list[str]:
        """Returns the paths that the task's Pythons have opened for writing, wherever they are."""
        with suppress(OSError), open(self._listing, "rb") as file:
            file.seek(self._listed_bytes)
            *paths, _ = file.read(_LISTING_BYTES if len(self._announced) <= MAX_FILES else 0).split(b"\0")
            self._listed_bytes += sum(len(path) + 1 for path in paths)
            self._announced |= dict.fromkeys(map(os.fsdecode, paths))
        return list(self._announced)

    def note_processes(self) -> None:
        """A writer may have ended by the time that its file is found."""
        self._pids[1].update(self._family.pids())

    def forget_ended_processes(self) -> None:
        """Call this after each complete search. A process is remembered for two searches."""
        self._pids = self._pids[1], set()

    def author_of(self, path: str, changed_after: float) -> Author:
        if os.path.realpath(path) in map(os.path.realpath, self.announced()):
            return "this task"
        pids = self._family.pids()
        # PyTorch and TensorFlow put the host and the process id in an event file's name.
        host = re.escape(os.uname().nodename)
        if named := re.search(rf"\.tfevents\.\d+\.{host}\.(\d{{1,9}})\.\d", os.path.basename(path)):
            if (pid := int(named[1])) in (self._family.leader, *pids, *self._pids[0], *self._pids[1]):
                return "this task"
            if psutil.pid_exists(pid):
                return "another"
        if any(_has_open(pid, path) for pid in pids):
            return "this task"
        # A task that logs through Python is not likely to log in another way too.
        if self._register is None or self._announced:
            return "another"
        # The listing shows that the task runs a Python which would have announced the file.
        is_doubtful = os.path.exists(self._listing) or self._was_shared(self._register, changed_after)
        return "unknown" if is_doubtful else "this task"

    def close(self) -> None:
        if self._register is not None:
            with suppress(OSError):
                for slot in self._slots:
                    os.pwrite(self._register, _SLOT.pack(time.time()), slot)
            os.close(self._register)

    def _was_shared(self, register: int, since: float) -> bool:
        try:
            fcntl.lockf(register, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, self._slots[0])
        except OSError:
            return True
        fcntl.lockf(register, fcntl.LOCK_SH, 1, self._slots[0])
        written = os.pread(register, _SLOT.size, self._slots[0]).ljust(_SLOT.size, b"\0")
        return bool(_SLOT.unpack(written)[0] >= since)


def _has_open(pid: int, path: str) -> bool:
    with suppress(psutil.Error):
        files = psutil.Process(pid).open_files()
        return os.path.realpath(path) in (each.path for each in files if getattr(each, "mode", "w") != "r")
    return False
