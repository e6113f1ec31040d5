"""Finds and kills what is left of a task whose supervisor died."""

import os
from contextlib import suppress

import psutil

from rota.backends.local.order import RUN_MARKER


def kill_survivors(marker: str, session: int | None) -> bool:
    """Whether there were any. Give `session` only if it is known to have been the task's a moment ago."""
    sessions = {session} if session else set()
    living: list[tuple[psutil.Process, int]] = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1:
                continue
            living.append((process, os.getsid(process.pid)))
            if process.environ().get(RUN_MARKER) == marker:
                sessions.add(living[-1][1])
    # A task starts a session of its own, so every session that holds one of its processes is wholly its own.
    survivors = {process for process, its_session in living if its_session in sessions}
    for process in list(survivors):
        with suppress(psutil.Error):
            survivors.update(process.children(recursive=True))
    killed = False
    for process in survivors:
        with suppress(psutil.Error):
            process.kill()
            killed = True
    return killed
