"""What the reconciler asks of a backend."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from rota.lifecycle.facts import Fact
from rota.lifecycle.model import Job
from rota.scheduler.resources import Node

Rendering = dict[str, Any]
"""What a backend made of an attempt. It is stored and shown to users, so it holds no secret."""


class Launch(NamedTuple):
    rendering: Rendering
    inherited: dict[str, str] | None
    """The submitter's environment."""
    secrets: dict[str, str]


class Backend(Protocol):
    name: str

    def open(self, report: Callable[[Sequence[Fact]], None]) -> None:
        """`report` may be called from any thread."""

    def close(self) -> None:
        """Leaves the tasks running."""

    def nodes(self) -> Sequence[Node]: ...

    def render(self, job: Job) -> Rendering:
        """Plans the attempt that has just been placed. It starts nothing, and may raise RotaError."""

    def sync(self, job: Job, launch: Callable[[], Launch]) -> None:
        """Makes what runs match the stored job: starts, adopts and stops tasks. Harmless to repeat."""
