"""Tells a host whether a process on another still lives, by a file that the process keeps changing."""

import os
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

INTERVAL = 2.0
SILENCE = 8.0
"""A server that has not beaten for this long counts as dead."""
_TICK = 0.2


def beat(path: Path) -> None:
    """Writes in place, since another host may remember for a while which file a name leads to."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb", buffering=0) as file:
        file.write(os.urandom(8).hex().encode())
        os.fsync(file.fileno())


def is_recent(path: Path) -> bool:
    """Answers at once, but trusts the hosts' clocks."""
    return (state := _state(path)) is not None and abs(time.time() - state[0]) < SILENCE


def first_to_beat(paths: Collection[str | Path], seconds: float = SILENCE) -> str | Path | None:
    """Watches for `seconds`. It counts its looks, so time in which the disk hangs is not silence."""
    before = {path: _state(path) for path in paths}
    for _ in range(round(seconds / _TICK) if paths else 0):
        time.sleep(_TICK)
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
