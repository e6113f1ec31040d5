"""Defines the core interface of a backend. The optional features are in `capabilities`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from rota.lifecycle.facts import Fact
from rota.lifecycle.model import Job
from rota.scheduler.resources import Node, ResourceRequest
from rota.spec.loading import LoadedJob
from rota.spec.models import NativeSpec
from rota.spec.yaml.problems import Problem
from rota.store.db.lease import LeaseTerm
from rota.wire import Check

Rendering = dict[str, Any]
"""A rendering is a backend's plan for an attempt. It is stored and shown to users, so it holds no secret."""

ReportFacts = Callable[[Sequence[Fact]], None]
"""A runner calls this from any thread. A call with no facts says that the nodes have changed."""

KEY_WAS_LOST = "key_was_lost"
"""A rendering has this key if its attempt's variables and secrets are gone, so no more tasks can start."""


class Launch(NamedTuple):
    rendering: Rendering
    inherited: dict[str, str] | None
    """The tasks inherit these variables from the submitter."""
    secrets: dict[str, str]
    """The secrets are the stored ones that the job names, and those that the backend made for the attempt."""


class Validation(NamedTuple):
    errors: Sequence[Problem] = ()
    warnings: Sequence[Problem] = ()


class Runner(Protocol):
    """Starts and stops tasks, for as long as this replica leads."""

    def render(self, job: Job) -> tuple[Rendering, dict[str, str]]:
        """Plans the attempt that has just been placed, and makes its own secrets. It may raise RotaError."""

    def sync(self, job: Job, launch: Callable[[], Launch]) -> None:
        """Starts, adopts and stops tasks until they match the stored job. It is harmless to repeat."""

    def flush(self) -> None:
        """Does the work that earlier calls of `sync` may have held back."""

    def recovered(self) -> None:
        """Signals that `sync` has seen every open job, so that any other running task is an orphan."""

    def last_output(self, job: Job) -> float:
        """Returns the latest time at which a task of the job may have printed."""

    def seen_running(self, job: Job) -> float | None:
        """Returns when the attempt was last known to run, or None while facts about it wait to be applied."""

    def close(self) -> None:
        """Stops the runner, and leaves the tasks running."""


class Backend(Protocol):
    """Every backend has these methods. Any replica of the server may call them."""

    name: str
    """The name is its cluster's, which each job that runs there records as `cluster`."""

    def validate(self, job: Job, loaded: LoadedJob) -> Validation:
        """Checks a submission against what this backend can run."""

    def needs(self, spec: NativeSpec) -> Mapping[str, ResourceRequest]:
        """Returns the resources that one task of each role takes."""

    def preview(self, job: Job) -> Rendering:
        """Returns the rendering that the job would get, and reserves nothing."""

    def lead(self, report: ReportFacts, term: LeaseTerm) -> Runner:
        """Returns the runner for one lease term. Only the leader calls this."""

    def diagnose(self) -> list[Check]:
        """Runs the backend's checks for `rota doctor`."""


class PlacedBackend(Backend, Protocol):
    """Rota's scheduler places this backend's tasks. One with a scheduler of its own is a plain `Backend`."""

    def nodes(self) -> Sequence[Node]:
        """Returns the cluster's nodes, or none while they are not known."""
