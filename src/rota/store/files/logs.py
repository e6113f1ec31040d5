"""Finds the end of a task's log. A log only grows, so a position in one is a byte offset."""

from rota.store.files.storage import Storage

_BLOCK = 256 * 1024


def tail_offset(storage: Storage, log: str, lines: int, max_bytes: int | None = None) -> int:
    """Returns where the last `lines` lines start. It reads backwards, so the log's size does not matter."""
    end = storage.log_size(log)
    earliest = 0 if max_bytes is None else max(0, end - max_bytes)
    if lines == 0:
        return end
    end -= 1  # A final newline ends the last line; it starts no new one.
    while end > earliest:
        start = max(earliest, end - _BLOCK)
        block = storage.read_log(log, start, end - start)
        found = block.count(b"\n")
        if found >= lines:
            return start + len(block.rsplit(b"\n", lines)[0]) + 1
        lines, end = lines - found, start
    return earliest
