"""Detects whether a process on another host is alive, through a file that the process keeps changing."""

import os
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

INTERVAL = 2.0
SILENCE = 8.0
"""A server with no heartbeat for this many seconds counts as dead."""
_POLL_INTERVAL = 0.2


def beat(path: Path) -> None:
    """Changes the file in place, since another host may cache which inode its name refers to."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb", buffering=0) as file:
        file.write(os.urandom(8).hex().encode())
        os.fsync(file.fileno())


def is_recent(path: Path) -> bool:
    """Checks the file's modification time. This answers at once, but trusts the hosts' clocks."""
    return (state := _state(path)) is not None and abs(time.time() - state[0]) < SILENCE


def first_to_beat(paths: Collection[str | Path], seconds: float = SILENCE) -> str | Path | None:
    """Returns the first path that changes within `seconds`, or None.

    It counts polls rather than time, so that a disk that hangs does not look like a dead process.
    """
    before = {path: _state(path) for path in paths}
    for _ in range(round(seconds / _POLL_INTERVAL) if paths else 0):
        time.sleep(_POLL_INTERVAL)
        for path, state in before.items():
            if _state(path) != state:
                return path
    return None


def _state(path: str | Path) -> tuple[float, int, bytes] | None:
    # Opening a file makes NFS ask its server, where `stat` may answer from a cache.
    with suppress(FileNotFoundError), open(path, "rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        return status.st_mtime, status.st_size, file.read(16)
    return None
