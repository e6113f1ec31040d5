"""Finds the supervisors that are running in a storage folder, whatever a database says."""

import os
import re
from contextlib import suppress
from pathlib import Path

import psutil

from rota.backends.local import journal

_LAUNCHER = "rota.backends.local.launcher"
"""Supervisors are forks of the launcher, and keep its command line."""


def running_in(root: Path) -> dict[int, str]:
    journals = re.compile(rf"{re.escape(os.path.realpath(root))}/jobs/[^/]+/([^/]+)/[^/]+/run-\d+")
    found = {}
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if _LAUNCHER in (process := psutil.Process(pid)).cmdline():
                for file in process.open_files():
                    if (match := journals.fullmatch(file.path)) and journal.holder(file.path) == pid:
                        found[pid] = match[1]
    return found
