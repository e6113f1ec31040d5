"""What a backend observes about a task. A fact may be reported twice."""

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
    """Where the task is, and what holds it up, if anything does."""

    key: RunKey
    at: float
    obstacle: str = ""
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
    """The wall clock has passed this much more time than the run has run for, in all."""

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
    """It was still running when it was told to stop."""
    timed_out: bool = False
    """It was stopped for its timeout, which needs no server."""
    lost: str | None = None
    """What was lost, if the task did not end by any fault of its own."""
    out_of_memory: str | None = None
    cause: str | None = None
    """With `problem`: why it failed, where the backend knows better than its output."""
    problem: str | None = None
    status: dict[str, Any] | None = None
    tail: bytes = b""
    has_outputs: bool = False
    warning: str | None = None
    warnings: Sequence[str] = ()
    """These are about its files."""
    places: dict[str, list[Any]] | None = None
    """If it was confined, the fields of a Place for each path that it complained of."""
    is_cut_off: bool = False
    """Its end could not be confirmed, so it may still be writing."""


Fact = Started | Noticed | Reported | Skipped | Leaving | Ended
