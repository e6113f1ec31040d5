"""Finds and kills what is left of a task whose supervisor died."""

import os
from contextlib import suppress
from typing import NamedTuple

import psutil

from rota.backends.local.launch_request import RUN_MARKER


class Session(NamedTuple):
    id: int
    seen_at: float
    """The task's supervisor was last known to be alive on this host at this time."""


def kill_orphans(marker: str, journal: str, session: Session | None) -> bool:
    sessions: set[int] = set()
    living: list[tuple[psutil.Process, int]] = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1:
                continue
            living.append((process, its_session := os.getsid(process.pid)))
            # A session that began later only has the same number.
            was_seen = session and its_session == session.id and process.create_time() <= session.seen_at
            if was_seen or _is_of_the_run(process.environ(), marker, journal):
                sessions.add(its_session)
    # A task starts a session of its own, so every session that holds one of its processes is wholly its own.
    orphans = {process for process, its_session in living if its_session in sessions}
    for process in list(orphans):
        with suppress(psutil.Error):
            orphans.update(process.children(recursive=True))
    killed = False
    for process in orphans:
        with suppress(psutil.Error):
            process.kill()
            killed = True
    return killed


def _is_of_the_run(variables: dict[str, str], marker: str, journal: str) -> bool:
    """A copy of a home has the same markers as its original, but journals of its own."""
    if variables.get(RUN_MARKER) != marker or "ROTA_OUTPUT_DIR" not in variables:
        return False
    theirs = os.path.join(os.path.dirname(variables["ROTA_OUTPUT_DIR"]), os.path.basename(journal))
    return not os.path.exists(theirs) or os.path.samefile(theirs, journal)
