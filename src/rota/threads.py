"""Runs the server's long-lived threads, restarts any that fails, and reports that to the health routes."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from rota.errors import Unavailable

_log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0
FAILING_TOO_LONG = 60.0
BUSY_TOO_LONG = 600.0
_RECOVERED_AFTER = 15.0
"""A thread that is still broken fails again well within this time."""

_failures: dict[str, tuple[float, float, str]] = {}
"""Maps a thread's name to the first and last time in its run of failures, and the last error's type."""
_busy: dict[threading.Thread, float] = {}


class ThreadProblem(NamedTuple):
    message: str
    is_lasting: bool
    """A lasting failure means that the server should be restarted."""


def keep_running(name: str, work: Callable[[], object]) -> threading.Thread:
    """Calls `work` on a new thread, and again after each error, until it returns."""

    def run() -> None:
        while True:
            try:
                work()
                return
            except BaseException as error:
                record_failure(name, error)
            time.sleep(RETRY_SECONDS)

    thread = threading.Thread(target=run, name=name, daemon=True)
    thread.start()
    return thread


def record_failure(name: str, error: BaseException) -> None:
    """Logs a thread's error. `Unavailable`, as from a database outage, does not make the server unhealthy."""
    is_expected = isinstance(error, Unavailable)
    _log.error("the %s failed, and tries again: %s", name, error, exc_info=None if is_expected else error)
    if not is_expected:
        now = time.monotonic()
        first, last, _ = _failures.get(name, (now, now, ""))
        _failures[name] = first if now - last < _RECOVERED_AFTER else now, now, type(error).__name__


@contextmanager
def busy() -> Iterator[None]:
    """Marks a step that should end by itself, so that the thread is reported as stuck if it does not."""
    _busy[thread := threading.current_thread()] = time.monotonic()
    try:
        yield
    finally:
        del _busy[thread]


def problems() -> list[ThreadProblem]:
    """Returns the failing and stuck threads. No error is quoted, since the health routes are public."""
    now = time.monotonic()
    failing = [
        ThreadProblem(f"the {name} is failing with {error}", last - first >= FAILING_TOO_LONG)
        for name, (first, last, error) in _failures.copy().items()
        if now - last < _RECOVERED_AFTER
    ]
    stuck = [
        ThreadProblem(f"the {thread.name} has been stuck in one step for {now - since:.0f} s", True)
        for thread, since in _busy.copy().items()
        if now - since >= BUSY_TOO_LONG
    ]
    return failing + stuck
