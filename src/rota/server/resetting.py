"""Undoes what a server in the background has inherited from the command that happened to start it."""

import os
import resource
import sys
from contextlib import suppress

import psutil

from rota.inherited import LIMITS, UNLIMITED, read_limit, set_limit

_USUAL_SOFT = {resource.RLIMIT_STACK: 8 * 1024**2, resource.RLIMIT_CORE: 0, resource.RLIMIT_NOFILE: 65536}
_USUAL_HARD = {
    **dict.fromkeys((resource.RLIMIT_FSIZE, resource.RLIMIT_CPU, resource.RLIMIT_AS), UNLIMITED),
    **dict.fromkeys((resource.RLIMIT_DATA, resource.RLIMIT_STACK), UNLIMITED),
    resource.RLIMIT_NOFILE: 65536,
}


def reset_process() -> None:
    """Resets limits and priorities as far as this user may. A less restricted client replaces the server."""
    os.umask(0o022)
    for kind in LIMITS:
        _reset_limit(kind)
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, 0, 0)
    if sys.platform == "linux":
        # The first process has the cores that the machine or the container is meant to use.
        with suppress(OSError):
            os.sched_setaffinity(0, os.sched_getaffinity(1))
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
        with suppress(OSError, psutil.Error):
            psutil.Process().ionice(psutil.IOPRIO_CLASS_NONE)
        with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
            score.write("0")


def _reset_limit(kind: int) -> None:
    hard = read_limit(kind)[1]
    for wanted in (max(hard, _USUAL_HARD.get(kind, 0)), hard):
        with suppress(OSError, ValueError):
            set_limit(kind, min(_USUAL_SOFT.get(kind, wanted), wanted), wanted)
            return
