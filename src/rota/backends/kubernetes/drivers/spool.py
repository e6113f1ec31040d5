"""Copies a pod's spool, the file that collects its task's output, into the task's log.

Masking is the same for the same bytes, so each byte of the spool has one place in the log. A new leader
goes on from the last mark, and what it or a stale leader writes a second time changes nothing.
"""

import threading
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field

from rota.backends.kubernetes.drivers.log_writer import LogWriter
from rota.backends.log_filter import ValueScanner
from rota.backends.masking import Masker
from rota.lifecycle.facts import MAX_VALUES
from rota.store.files.storage import Storage

_SAVE_EVERY = 4 * 1024**2


@dataclass
class SpoolPosition:
    log_start: int
    """The log before this offset is from earlier runs of the task."""
    written: int
    spooled: int = 0
    values: dict[str, str] = field(default_factory=dict)


class SpoolCopy:
    """Masks and appends the spool's bytes. Its methods block, and any thread may call them."""

    def __init__(
        self,
        storage: Storage,
        log: str,
        secrets: Iterable[str],
        mark: SpoolPosition,
        save_position: Callable[[object], None],
        *,
        is_timed: bool = False,
    ) -> None:
        self.mark = mark
        self._writer = LogWriter(storage, log, is_timed=is_timed)
        self._storage, self._log, self._save_position = storage, log, save_position
        self._masker, self._scanner = Masker(secrets), ValueScanner()
        self._saved_at = mark.spooled
        self._unwritten = b""
        self._lock = threading.Lock()

    def feed(self, offset: int, data: bytes) -> dict[str, str]:
        """Appends `data`, which lies at `offset` in the spool. Returns the `::value`s in it."""
        with self._lock:
            data = data[self.mark.spooled - offset :]
            is_due = self.mark.spooled >= self._saved_at + _SAVE_EVERY
            line_end = data.rfind(b"\n") + 1 if is_due else 0
            values = self._take(data[:line_end])
            if line_end and self._masker.is_idle:
                self._storage.sync_log(self._log)
                self._save_position(asdict(self.mark))
                self._saved_at = self.mark.spooled
            return values | self._take(data[line_end:])

    def finish(self, gap: str = "") -> None:
        """Ends the log. `gap` says why the end of the spool could not be read."""
        with self._lock:
            # What is held back after a break may be the first part of a secret.
            self._append(b"" if gap else self._masker.finish())
            self._keep({} if gap else self._scanner.finish())
            if gap:
                size = self._storage.log_size(self._log)
                is_mid_line = size > 0 and self._storage.read_log(self._log, size - 1, 1) != b"\n"
                # The dots keep a number that was cut off from being read as a whole one.
                cut = "…\n" if is_mid_line else ""
                line = f"{cut}[rota: gap: output may be missing here, because {gap}]\n"
                self._storage.write_log(self._log, size, line.encode())
            self._storage.sync_log(self._log)

    def _take(self, data: bytes) -> dict[str, str]:
        self._append(b"")
        self.mark.spooled += len(data)
        return self._append(self._masker.feed(data))

    def _append(self, masked: bytes) -> dict[str, str]:
        values = self._keep(self._scanner.feed(masked))
        self._unwritten += masked
        if self._unwritten:
            self._writer.write(self.mark.written, self._unwritten)
            self.mark.written, self._unwritten = self.mark.written + len(self._unwritten), b""
        return values

    def _keep(self, values: dict[str, str]) -> dict[str, str]:
        if values:
            self.mark.values = dict(list((self.mark.values | values).items())[:MAX_VALUES])
        return values
