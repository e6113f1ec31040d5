"""Jobs and their tasks."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

JobState = Literal[
    "waiting",
    "review",
    "queued",
    "starting",
    "running",
    "stopping",
    "paused",
    "succeeded",
    "failed",
    "cancelled",
    "skipped",
]
JobKind = Literal["job", "sweep", "trial", "workflow", "service", "replica"]
TaskState = Literal["starting", "running", "succeeded", "failed", "cancelled"]
Area = Literal["outputs", "code", "checkpoints", "inputs"]
Shared = Literal["messages", "logs", "metrics", "outputs"]
UMASK_VARIABLE = "ROTA_UMASK"
"""The submitter's umask travels with their environment, in octal."""
FINAL_STATES: frozenset[JobState] = frozenset({"succeeded", "failed", "cancelled", "skipped"})


class Git(TypedDict):
    commit: str
    branch: str | None
    dirty: bool


class Failure(TypedDict):
    task: str
    attempt: int
    exit_code: int | None
    signal: str | None
    cause: str | None
    summary: str
    last_lines: list[str]


class Approval(TypedDict):
    digest: str
    """Of the spec, the code, the images and the inputs."""
    why: str
    verdict: Literal["pending", "approved", "rejected"]
    reviewer: str | None
    note: str | None


class TaskInfo(TypedDict):
    name: str
    role: str
    index: int
    attempt: int
    state: TaskState
    reason: str
    exit_code: int | None
    signal: str | None
    restarts: int
    node: str
    pod: str | None
    gpus: list[int]
    pid: int | None
    started_at: str | None
    ended_at: str | None
    duration: float | None
    """How long its latest run has really run."""


class Event(TypedDict):
    at: str
    kind: str
    message: str


class JobSummary(TypedDict):
    id: str
    name: str
    kind: JobKind
    parent: str | None
    """The sweep or workflow that it belongs to."""
    owner: str
    queue: str
    priority: int
    labels: dict[str, str]
    state: JobState
    reason: str
    reason_code: str
    """The reason, for programs."""
    attempt: int
    exit_code: int | None
    submitted_at: str
    started_at: str | None
    ended_at: str | None
    duration: float | None
    """How long its attempts have really run. Of a group, the time from its start to its end."""


class Part(JobSummary):
    """A job of a sweep or workflow."""

    params: dict[str, Any]
    score: float | None
    """The last value of its sweep's metric, if that is finite."""
    diverged: bool


class ServiceInfo(JobSummary):
    path: str
    """Of its URL on the server."""
    replicas: int
    ready: int


class JobSite(TypedDict):
    name: str
    is_here: bool
    coordinates: bool
    state: JobState | None
    """Null until it has answered."""
    code: str | None
    reason: str
    tasks: dict[str, TaskState]
    shares: list[Shared]
    bytes_sent: int
    """From this site to that one, through the tunnel."""
    bytes_received: int


class JobInfo(JobSummary):
    project: str | None
    sites: list[JobSite]
    """Of a federated job."""
    jobs: list[Part]
    """A workflow's in file order, or up to 20,000 of a sweep's with the best first."""
    best: Part | None
    params: dict[str, Any]
    timeout: float | None
    preemptible: bool
    preemptions: int
    approval: Approval | None
    values: dict[str, Any]
    spellings: dict[str, str]
    """How a value was printed, where that is not how its number or bool is written."""
    results: str | None
    failure: Failure | None
    warnings: list[str]
    code: str | None
    git: Git | None
    cloned_from: str | None
    tasks: list[TaskInfo]
    events: list[Event]


class PartEvent(Event):
    id: str
    name: str


class Timeline(TypedDict):
    events: list[PartEvent]
    cursor: str
    more: bool
    done: bool


class Receipt(TypedDict):
    job: JobSummary
    created: bool
    warnings: list[str]
    commands: list[str | list[str]]


class JobPage(TypedDict):
    jobs: list[JobSummary]
    total: int | None
    """Null when thousands of jobs would have to be read for it, as for a common name or label."""
    next: str | None


class Rendered(TypedDict):
    attempt: int
    rendering: dict[str, Any]
    statuses: dict[str, Any]
    """The last status of each task's pod."""


class Preview(TypedDict):
    rendering: dict[str, Any]
    warnings: list[str]


class Findings(TypedDict):
    problems: list[str]
    """Each begins with `FILENAME:LINE: ` where it has a line."""
    warnings: list[str]
    code: list[str]
    """Each `code` as it is written."""
    inputs: list[str]
    """Each folder or file in `inputs`, as it is written."""
    env_files: list[str]
    """Each `env_file` as it is written."""


class JobRecord(TypedDict):
    filename: str
    source: str
    spec: dict[str, Any]
    workdir: str | None
    attempts: list[Rendered]


class Explanation(TypedDict):
    state: JobState
    reason: str
    reason_code: NotRequired[str]
    """Another site may not give it."""
    notes: list[str]
    failure: Failure | None
    estimated_start: str | None
