"""Copies a pod's spool into the task's log.

Masking is the same for the same bytes, so each byte of the spool has one place in the log. A new leader
goes on from the last mark, and what it or a stale leader writes a second time changes nothing.
"""

import threading
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field

from rota.backends.masking import Masker
from rota.backends.output import ValueScanner
from rota.lifecycle.facts import MAX_VALUES
from rota.store.storage import Storage

_MARK_EVERY = 4 * 1024**2


@dataclass
class Mark:
    log_start: int
    """Earlier runs of the task wrote what is before."""
    written: int
    spooled: int = 0
    values: dict[str, str] = field(default_factory=dict)


def gap_line(storage: Storage, log: str, why: str) -> bytes:
    size = storage.log_size(log)
    is_mid_line = size > 0 and storage.read_log(log, size - 1, 1) != b"\n"
    # The dots keep a number that was cut off from being read as a whole one.
    cut = "…\n" if is_mid_line else ""
    return f"{cut}[rota: gap: output may be missing here, because {why}]\n".encode()


class SpoolCopy:
    """Its methods block, and may be called from any thread."""

    def __init__(
        self,
        storage: Storage,
        log: str,
        secrets: Iterable[str],
        mark: Mark,
        keep_mark: Callable[[object], None],
    ) -> None:
        self.mark = mark
        self._storage, self._log, self._keep_mark = storage, log, keep_mark
        self._masker, self._scanner = Masker(secrets), ValueScanner()
        self._marked_at = mark.spooled
        self._unwritten = b""
        self._lock = threading.Lock()

    def feed(self, offset: int, data: bytes) -> dict[str, str]:
        """`offset` is where `data` lies in the spool. Returns the `::value`s in it."""
        with self._lock:
            data = data[self.mark.spooled - offset :]
            is_due = self.mark.spooled >= self._marked_at + _MARK_EVERY
            line_end = data.rfind(b"\n") + 1 if is_due else 0
            values = self._take(data[:line_end])
            if line_end and self._masker.is_idle:
                self._storage.sync_log(self._log)
                self._keep_mark(asdict(self.mark))
                self._marked_at = self.mark.spooled
            return values | self._take(data[line_end:])

    def finish(self, gap: str = "") -> None:
        """`gap` says why the end of the spool could not be read."""
        with self._lock:
            # What is held back after a break may be the first part of a secret.
            self._append(b"" if gap else self._masker.finish())
            self._keep({} if gap else self._scanner.finish())
            if gap:
                size = self._storage.log_size(self._log)
                self._storage.write_log(self._log, size, gap_line(self._storage, self._log, gap))
            self._storage.sync_log(self._log)

    def _take(self, data: bytes) -> dict[str, str]:
        self._append(b"")
        self.mark.spooled += len(data)
        return self._append(self._masker.feed(data))

    def _append(self, masked: bytes) -> dict[str, str]:
        values = self._keep(self._scanner.feed(masked))
        self._unwritten += masked
        if self._unwritten:
            self._storage.write_log(self._log, self.mark.written, self._unwritten)
            self.mark.written, self._unwritten = self.mark.written + len(self._unwritten), b""
        return values

    def _keep(self, values: dict[str, str]) -> dict[str, str]:
        if values:
            self.mark.values = dict(list((self.mark.values | values).items())[:MAX_VALUES])
        return values
