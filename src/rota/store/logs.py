"""Reads task logs. They are files that only grow, so a position in one is a byte offset."""

import os
from pathlib import Path

_BLOCK = 256 * 1024


def size_of(log: Path) -> int:
    try:
        return log.stat().st_size
    except FileNotFoundError:
        return 0


def last_written(log: Path) -> float:
    try:
        return log.stat().st_mtime
    except FileNotFoundError:
        return 0


def read(log: Path, offset: int, limit: int) -> bytes:
    try:
        with log.open("rb", buffering=0) as file:
            return os.pread(file.fileno(), limit, offset)
    except FileNotFoundError:
        return b""


def tail_offset(log: Path, lines: int) -> int:
    """Where the last `lines` lines start. It reads backwards, so the size of the log does not matter."""
    end = size_of(log)
    if lines == 0:
        return end
    end -= 1  # A final newline ends the last line; it starts no new one.
    while end > 0:
        start = max(0, end - _BLOCK)
        block = read(log, start, end - start)
        found = block.count(b"\n")
        if found >= lines:
            return start + len(block.rsplit(b"\n", lines)[0]) + 1
        lines, end = lines - found, start
    return 0
