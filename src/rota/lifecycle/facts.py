"""Defines the facts that a backend observes about a task. A fact may be reported twice."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rota.lifecycle.model import RunKey

MAX_VALUES = 1000


@dataclass(frozen=True)
class Started:
    key: RunKey
    at: float
    pid: int | None = None


@dataclass(frozen=True)
class Noticed:
    key: RunKey
    at: float
    blocked_by: str = ""
    node: str | None = None
    pod: str | None = None


@dataclass(frozen=True)
class Reported:
    """The task printed `::value` lines."""

    key: RunKey
    at: float
    values: dict[str, str]


@dataclass(frozen=True)
class Skipped:
    """In all, the wall clock has advanced this many seconds more than the task has run."""

    key: RunKey
    at: float
    seconds: float


@dataclass(frozen=True)
class Leaving:
    """The task is being ended from outside, and still has its grace."""

    key: RunKey
    at: float
    why: str


@dataclass(frozen=True)
class Ended:
    """Every process of the task is gone, and its log is whole."""

    key: RunKey
    at: float
    exit_code: int | None = None
    signal: str | None = None
    stopped: bool = False
    """The task was still running when it was asked to stop."""
    timed_out: bool = False
    """The task was stopped for its timeout, which needs no server."""
    lost: str | None = None
    """If the task ended by no fault of its own, the text names what was lost."""
    out_of_memory: str | None = None
    cause: str | None = None
    """`cause` and `problem` say why the task failed, where the backend knows better than its output."""
    problem: str | None = None
    status: dict[str, Any] | None = None
    tail: bytes = b""
    has_outputs: bool = False
    warning: str | None = None
    warnings: Sequence[str] = ()
    places: dict[str, list[Any]] | None = None
    """Each path that a confined task complained of maps to the fields of a `PathInfo`."""
    is_cut_off: bool = False
    """The end could not be confirmed, so the task may still be writing."""


Fact = Started | Noticed | Reported | Skipped | Leaving | Ended
