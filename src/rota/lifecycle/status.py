"""Defines the state that is particular to each kind of job. A federated job also has a `FederationStatus`.

A status is changed in place. A list or mapping on it must be replaced, not edited, for the store to notice.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Protocol, Self, TypedDict

from rota.lifecycle.early_stopping import Rung
from rota.lifecycle.reasons import Code
from rota.wire import JobKind


class _HasStatus(Protocol):
    @property
    def status(self) -> "JobStatus": ...


@dataclass
class JobStatus:
    kind: ClassVar[JobKind] = "job"

    spellings: dict[str, str] = field(default_factory=dict)
    """A `::value` keeps its text here if its number would be printed differently, as `0.950` would."""
    idle_gpus: str | None = None
    """The text is the latest warning that a task leaves its GPUs idle."""
    ran_as: str | None = None
    ran_at: Sequence[str] | None = None
    """A reused job keeps the id and the sites that its results were made under."""

    @classmethod
    def of(cls, job: _HasStatus) -> Self:
        """Returns the status of a job that is known to be of this kind."""
        assert isinstance(job.status, cls)
        return job.status

    @property
    def best_trial(self) -> "BestTrial | None":
        """Returns the trial whose results stand for this job's. Only a sweep has one."""
        return None


@dataclass
class ParentStatus(JobStatus):
    """A parent has no tasks of its own, only child jobs."""

    total: int = 0
    made: int = 0


@dataclass
class CountingStatus(ParentStatus):
    """Counts how a sweep's or a workflow's children have ended."""

    child_noun: ClassVar[str]

    outcomes: dict[str, int] = field(default_factory=dict)
    """The children are counted by final state, or under `stopped early`."""

    @property
    def ended(self) -> int:
        return sum(self.outcomes.values())

    @property
    def failed(self) -> int:
        return self.outcomes.get("failed", 0)


@dataclass
class WorkflowStatus(CountingStatus):
    kind = "workflow"
    child_noun = "jobs"

    in_part: int = 0
    """This many federated jobs succeeded without some of their sites."""
    blamed: Sequence[str] = ()
    """These texts describe the first jobs that failed or were cancelled."""


class BestTrial(TypedDict):
    id: str
    number: int
    score: float
    params: dict[str, Any]


@dataclass
class SweepStatus(CountingStatus):
    kind = "sweep"
    child_noun = "trials"

    best: BestTrial | None = None
    first_failure: str = ""
    first_ended: int = 0
    """This many of the first trials have ended. They show whether the metric is reported at all."""
    has_metric: bool = False
    silent: int = 0
    """This many trials succeeded without reporting the metric."""
    names: Sequence[str] = ()
    """A silent trial reported these names instead."""
    diverged: int = 0
    """This many of the trials that have ended diverged, whatever their states."""

    @property
    def best_trial(self) -> BestTrial | None:
        return self.best


@dataclass
class TrialStatus(JobStatus):
    kind = "trial"

    number: int = 0
    params: dict[str, Any] = field(default_factory=dict)
    metric: str | None = None
    rungs: Sequence[Rung] = ()
    reach: Sequence[Any] | None = None
    """The reach is the last step of the trial's curve, and the number of points."""
    behind_at: float | None = None
    """The trial fell behind the others at this step."""
    stopped_early: bool = False
    diverged: bool = False


@dataclass
class ServiceStatus(ParentStatus):
    kind = "service"

    is_proven: bool = False
    """A replica of this version has been ready."""
    false_starts: int = 0
    """This many replicas in a row ended without becoming ready."""
    resumes_at: float = 0
    """No replica is made before this time."""
    verdict: Literal["succeeded", "failed"] | None = None
    """The service ends in this state once its replicas have drained."""
    room: int | None = None
    """This many replicas fit during an update. It is None until one has had to wait."""
    handed_back_at: float | None = None
    """A rollback to the former version began at this time."""


class ServedAs(TypedDict):
    name: str
    port: str
    ready: str | None
    replicas: int


@dataclass
class ReplicaStatus(JobStatus):
    kind = "replica"

    service: ServedAs | None = None
    drain: float = 0
    ready_in: int | None = None
    """This attempt last passed the readiness check. A failed check clears it."""
    unready_at: float = 0
    was_ready: bool = False
    stop_at: float | None = None
    """A draining replica is stopped at this time, for the reason in `why` and `why_code`."""
    why: str = ""
    why_code: Code = "unknown"


_KINDS = (JobStatus, WorkflowStatus, SweepStatus, TrialStatus, ServiceStatus, ReplicaStatus)
KINDS_WITH_TASKS = tuple(each.kind for each in _KINDS if not issubclass(each, ParentStatus))
_BY_KIND = {each.kind: each for each in _KINDS}
_DEFAULTS = {each.kind: vars(each()) for each in _KINDS}


def dump(status: JobStatus) -> dict[str, Any]:
    """Returns the status as JSON values, without its defaults."""
    defaults = _DEFAULTS[status.kind]
    stored = {name: value for name, value in vars(status).items() if value != defaults[name]}
    return stored if status.kind == "job" else stored | {"kind": status.kind}


def parse(stored: Mapping[str, Any]) -> JobStatus:
    fields = dict(stored)
    return _BY_KIND[fields.pop("kind", "job")](**fields)
