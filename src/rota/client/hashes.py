"""Hashes a folder's files, and remembers the hashes so that large unchanged files are read only once."""

import hashlib
import json
import os
import time
from contextlib import suppress
from pathlib import Path

from rota.client.partial import write_private
from rota.errors import Unavailable
from rota.home import Home
from rota.snapshot.tree import Entry

_WORTH_KEEPING_BYTES = 32 * 1024**2
_SETTLED_NANOSECONDS = 3 * 10**9
"""Some disks count time in steps of two seconds, so a newer file could change again and keep its times."""
_KEPT_SECONDS = 30 * 24 * 3600


def hashed(root: Path, entries: list[Entry], home: Home) -> list[Entry]:
    """Returns the entries with the SHA-256 of each file, whose path starts at `root`."""
    if sum(entry.size for entry in entries) < _WORTH_KEEPING_BYTES:
        return [_with_hash(root, entry, {}, {}) for entry in entries]
    # A single file is known by its own name, so that its neighbours do not replace its record.
    name = root / entries[0].path if len(entries) == 1 else root
    record = home.path / "hashes" / hashlib.sha256(os.fsencode(name)).hexdigest()
    known: dict[str, str] = {}
    with suppress(OSError, ValueError):
        known = json.loads(record.read_bytes())
    found: dict[str, str] = {}
    entries = [_with_hash(root, entry, known, found) for entry in entries]
    # The record only saves time, so a home that cannot be written is no error.
    with suppress(OSError, Unavailable):
        if found == known:
            os.utime(record)
        else:
            home.create()
            _save(record, found)
    return entries


def _with_hash(root: Path, entry: Entry, known: dict[str, str], found: dict[str, str]) -> Entry:
    if not entry.is_file:
        return entry
    path, now = os.path.join(root, entry.path), time.time_ns()
    status = os.stat(path)
    # No program can set a file's ctime, so a change that restores the mtime is noticed too.
    stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {entry.path}"
    if (content := known.get(stamp)) is None:
        with open(path, "rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
    if now - max(status.st_ctime_ns, status.st_mtime_ns) > _SETTLED_NANOSECONDS:
        found[stamp] = content
    return entry._replace(content=content, size=status.st_size)


def _save(record: Path, hashes: dict[str, str]) -> None:
    record.parent.mkdir(exist_ok=True)
    for other in record.parent.iterdir():
        if other.stat().st_mtime < time.time() - _KEPT_SECONDS:
            other.unlink()
    write_private(record, json.dumps(hashes))
