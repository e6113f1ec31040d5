"""A journal is a supervisor's record of one run, with a line of JSON for each thing that happened.

Its lock is held for the supervisor's whole life. Whoever locks it while it is empty owns the run, so a run
can be requested twice and still happen once. A line counts only when it is whole.

A server reads the journals of supervisors that an older Rota started: add fields, and never change one.
"""

import fcntl
import json
import os
from contextlib import suppress
from typing import Any

from rota.store.files.disk import open_descriptor


def claim(path: str, *, wait: bool) -> int | None:
    """Returns a locked descriptor to append to, or None if another process has claimed the run."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    try:
        if os.fstat(descriptor).st_size == 0:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            if os.fstat(descriptor).st_size == 0:
                return descriptor
    except BlockingIOError:
        pass
    os.close(descriptor)
    return None


def encode(kind: str, **fields: object) -> bytes:
    return json.dumps({"kind": kind, **fields}).encode() + b"\n"


def read(path: str, offset: int) -> tuple[list[bytes], bool]:
    """Returns the whole lines from `offset` on, and whether a supervisor was alive just before the read."""
    with suppress(FileNotFoundError), open_descriptor(path) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            alive = False
        except BlockingIOError:
            alive = True
        data = os.pread(descriptor, max(os.fstat(descriptor).st_size - offset, 0), offset)
        return [line + b"\n" for line in data.split(b"\n")[:-1]], alive
    return [], False


def holder(path: str) -> int | None:
    """Returns the supervisor's pid on its own host, while it lives and the run has not ended."""
    lines, alive = read(path, 0)
    records = _by_kind(lines)
    return records.get("claimed", {}).get("pid") if alive and "ended" not in records else None


def has_ended(path: str) -> bool:
    return "ended" in _by_kind(read(path, 0)[0])


def _by_kind(lines: list[bytes]) -> dict[str, dict[str, Any]]:
    records = {}
    for line in lines:
        with suppress(ValueError):
            record = json.loads(line)
            records[record["kind"]] = record
    return records


def poke(doorbell: str, path: str) -> None:
    """Tells the server, if one is listening, to read the journal at `path`. It also looks by itself."""
    with suppress(OSError), open_descriptor(doorbell, os.O_WRONLY | os.O_NONBLOCK) as descriptor:
        os.write(descriptor, short_name(path) + b"\n")


def short_name(path: str) -> bytes:
    """Returns the job, task and run of a path, which are short enough for an atomic write to a pipe."""
    return os.fsencode("/".join(path.split("/")[-3:]))
