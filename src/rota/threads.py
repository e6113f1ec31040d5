"""The server's lasting threads. One that fails is started again, and the health routes hear of it."""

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
_MENDED_AFTER = 15.0
"""What still fails does so again well within this time."""

_failures: dict[str, tuple[float, float, str]] = {}
"""By name: when it first and last failed in this spell, and the last error's type."""
_busy: dict[threading.Thread, float] = {}


class Ailment(NamedTuple):
    message: str
    is_lasting: bool
    """Whether the server had better be restarted."""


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
    """What is merely out of reach, such as the database, is no fault of this server's."""
    is_expected = isinstance(error, Unavailable)
    _log.error("the %s failed, and tries again: %s", name, error, exc_info=None if is_expected else error)
    if not is_expected:
        now = time.monotonic()
        first, last, _ = _failures.get(name, (now, now, ""))
        _failures[name] = first if now - last < _MENDED_AFTER else now, now, type(error).__name__


@contextmanager
def busy() -> Iterator[None]:
    """Marks a step of this thread that should end by itself."""
    _busy[thread := threading.current_thread()] = time.monotonic()
    try:
        yield
    finally:
        del _busy[thread]


def ailments() -> list[Ailment]:
    """The messages quote no error, since anyone may ask the health routes."""
    now = time.monotonic()
    failing = [
        Ailment(f"the {name} is failing with {error}", last - first >= FAILING_TOO_LONG)
        for name, (first, last, error) in _failures.copy().items()
        if now - last < _MENDED_AFTER
    ]
    stuck = [
        Ailment(f"the {thread.name} has been stuck in one step for {now - since:.0f} s", True)
        for thread, since in _busy.copy().items()
        if now - since >= BUSY_TOO_LONG
    ]
    return failing + stuck
