"""Writes a run's log, journal and points. On a full disk it keeps the rest, and tries again."""

import os
import time
from contextlib import suppress

from rota.backends.local import journal
from rota.backends.local.launch_request import LaunchRequest
from rota.backends.log_filter import ValueScanner
from rota.backends.masking import Masker
from rota.store.files.log_times import Stamper

_VALUES_EVERY = 0.5
_TIMES_EVERY = 0.02
_MAX_PENDING_VALUES = 1000


class _Appender:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.unwritten = b""

    def write(self, data: bytes = b"") -> bool:
        self.unwritten += data
        try:
            while self.unwritten:
                self.unwritten = self.unwritten[os.write(self.descriptor, self.unwritten) :]
        except OSError:
            return False
        return True


def _open(path: str) -> int:
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)


class Recorder:
    def __init__(self, request: LaunchRequest, journal_descriptor: int) -> None:
        self._request = request
        self._journal = _Appender(journal_descriptor)
        self._log = _Appender(_open(request.log))
        self._points: _Appender | None = None
        self._times: _Appender | None = None
        self._stamper = Stamper(_TIMES_EVERY)
        self._masker = Masker(request.secrets)
        self._scanner = ValueScanner()
        self._values: dict[str, str] = {}
        self._values_written = 0.0
        self.log_start = self.log_size()

    @property
    def is_behind(self) -> bool:
        points = self._points and self._points.unwritten
        return bool(self._log.unwritten or self._journal.unwritten or points)

    @property
    def has_work(self) -> bool:
        return self.is_behind or bool(self._values)

    def log_size(self) -> int:
        return os.fstat(self._log.descriptor).st_size

    def record(self, kind: str, *, poke: bool = True, **fields: object) -> bool:
        return self._write_journal(journal.encode(kind, **fields), poke=poke)

    def beat(self, now: float) -> None:
        """Sets the journal's time, which then says when the task last ran, even after a power cut."""
        with suppress(OSError):
            if not self._journal.unwritten:
                os.utime(self._journal.descriptor, (now, now))
            # A task that waits for room on the disk has printed, and has not stalled.
            if self._log.unwritten:
                os.utime(self._log.descriptor, (now, now))

    def output(self, data: bytes) -> None:
        self._append(self._masker.feed(data))

    def points(self, lines: bytes) -> None:
        if lines:
            self._points = self._points or _Appender(_open(f"{os.path.dirname(self._request.log)}/points"))
            self._points.write(lines)

    def catch_up(self) -> None:
        self._log.write()
        if self._points:
            self._points.write()
        if self._journal.unwritten:
            self._write_journal(b"")
        elif self._values and time.monotonic() >= self._values_written + _VALUES_EVERY:
            self._record_values()

    def finish_log(self) -> None:
        self._append(self._masker.finish())
        self._values |= self._scanner.finish()
        if self._values:
            self._record_values()
        self.wait_until_written()
        if self.log_size() > self.log_start:
            os.fsync(self._log.descriptor)
        if self._points:
            os.fsync(self._points.descriptor)
            os.close(self._points.descriptor)
            self._points = None

    def close(self) -> None:
        os.close(self._log.descriptor)
        if self._times:
            os.close(self._times.descriptor)
        os.close(self._journal.descriptor)

    def wait_until_written(self) -> None:
        while self.is_behind:
            time.sleep(_VALUES_EVERY)
            self.catch_up()

    def _append(self, data: bytes) -> None:
        if data and self._request.times:
            self._stamp(self._request.times)
        self._log.write(data)
        values = self._scanner.feed(data)
        if len(self._values) < _MAX_PENDING_VALUES:
            self._values |= values

    def _stamp(self, path: str) -> None:
        """The log matters more than its times, so nothing waits for them on a full disk."""
        if record := self._stamper.record(self.log_size() + len(self._log.unwritten), time.time()):
            with suppress(OSError):
                self._times = self._times or _Appender(_open(path))
                self._times.write(record)

    def _record_values(self) -> None:
        values, self._values, self._values_written = self._values, {}, time.monotonic()
        self.record("values", at=time.time(), values=values)

    def _write_journal(self, data: bytes, *, poke: bool = True) -> bool:
        written = self._journal.write(data)
        if written and poke:
            journal.poke(self._request.doorbell, self._request.journal)
        return written
