"""Gives a task its submitter's soft limits, niceness and cores, within what the server has."""

import json
import os
import resource
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import NamedTuple

from rota.inherited import LIMITS, Conditions, read_limit, set_limit

_HARMLESS = (
    *(resource.RLIMIT_FSIZE, resource.RLIMIT_NOFILE, resource.RLIMIT_NPROC),
    *(resource.RLIMIT_STACK, resource.RLIMIT_MEMLOCK, resource.RLIMIT_CORE),
)
"""A supervisor can have any value of these limits while it starts a task."""
_SHELL_DEFAULT = (resource.RLIMIT_NOFILE, 1024)
"""Shells start with this limit, which is too low for data loaders, so tasks keep the server's instead."""


class Changes(NamedTuple):
    limits: tuple[tuple[int, int, int, int], ...] = ()
    """Each item is a kind of limit, the task's soft limit, and the supervisor's soft and hard ones."""
    niceness: int | None = None
    cores: frozenset[int] | None = None

    @property
    def need_a_fork(self) -> bool:
        """Returns whether the supervisor could not apply the changes and then undo them."""
        is_harmless = all(kind in _HARMLESS for kind, *_ in self.limits)
        return not is_harmless or self.niceness is not None or self.cores is not None

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        self._set_limits()
        try:
            yield
        finally:
            for kind, _, soft, hard in self.limits:
                set_limit(kind, soft, hard)

    def apply(self) -> None:
        if self.niceness is not None:
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, 0, self.niceness)
        if self.cores is not None:
            with suppress(OSError):
                os.sched_setaffinity(0, self.cores)
        self._set_limits()

    def _set_limits(self) -> None:
        for kind, wanted, _, hard in self.limits:
            with suppress(OSError, ValueError):
                set_limit(kind, wanted, hard)


@lru_cache(maxsize=16)
def changes_for(written: str | None) -> Changes:
    """`written` comes from a request, so it may hold anything."""
    with suppress(ValueError, TypeError, OverflowError, RecursionError):
        if written:
            return _compare(Conditions(*json.loads(written)))
    return Changes()


def _compare(wanted: Conditions) -> Changes:
    own = Conditions.of_this_process()
    limits = []
    for kind, asked in zip(LIMITS, wanted.limits, strict=False):
        soft, hard = read_limit(kind)
        if (kind, asked) == _SHELL_DEFAULT:
            continue
        if (possible := min(max(int(asked), 0), hard)) != soft:
            limits.append((kind, possible, soft, hard))
    niceness = min(int(wanted.niceness), 19)
    cores = frozenset(own.cores).intersection(map(int, wanted.cores))
    return Changes(
        tuple(limits),
        niceness if niceness > own.niceness else None,
        cores if 0 < len(cores) < len(own.cores) else None,
    )


def reset_signals() -> None:
    """A process hands down the signals that it blocks or ignores. Python ignores two for its own sake."""
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
