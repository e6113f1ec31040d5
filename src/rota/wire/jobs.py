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
MAX_BULK_IDS = 50_000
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
    job: NotRequired[str]
    """A parent's failure names the job whose task it was, unless an earlier release stored it."""


class Approval(TypedDict):
    digest: str
    """The digest covers the spec, the code, the images and the inputs."""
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
    """The running time of the task's latest run."""


class Event(TypedDict):
    at: str
    kind: str
    message: str


class JobSummary(TypedDict):
    id: str
    name: str
    kind: JobKind
    parent: str | None
    """The id of the sweep, workflow or service that the job belongs to."""
    owner: str
    queue: str
    priority: int
    labels: dict[str, str]
    state: JobState
    reason: str
    reason_code: str
    """The reason as a stable code, for programs."""
    attempt: int
    exit_code: int | None
    submitted_at: str
    started_at: str | None
    ended_at: str | None
    duration: float | None
    """The running time of all attempts. A sweep, workflow or service counts from its start, except pauses."""


class ChildJob(JobSummary):
    """A job of a sweep or workflow."""

    params: dict[str, Any]
    score: float | None
    """The trial's score by its sweep's metric, or null if it has no finite one."""
    diverged: bool


class ServiceInfo(JobSummary):
    path: str
    """The path of the service's URL on the server."""
    replicas: int
    ready: int


class JobSite(TypedDict):
    name: str
    is_here: bool
    coordinates: bool
    state: JobState | None
    """The state is null until the site has answered."""
    code: str | None
    reason: str
    tasks: dict[str, TaskState]
    shares: list[Shared]
    bytes_sent: int
    """The bytes that this server has sent to that site through the tunnel."""
    bytes_received: int


class JobInfo(JobSummary):
    cluster: str | None
    """The cluster of the latest attempt, or null before the start and for a sweep, workflow or service."""
    project: str | None
    sites: list[JobSite]
    """The sites of a federated job."""
    jobs: list[ChildJob]
    """A workflow's jobs in file order, or up to 20,000 of a sweep's trials with the best first."""
    best: ChildJob | None
    params: dict[str, Any]
    timeout: float | None
    preemptible: bool
    preemptions: int
    approval: Approval | None
    values: dict[str, Any]
    spellings: dict[str, str]
    """The text that a task printed for a value, such as `0.950`, where JSON would spell it differently."""
    results: str | None
    failure: Failure | None
    warnings: list[str]
    code: str | None
    git: Git | None
    cloned_from: str | None
    reused_from: str | None
    """The id of the job that made the results, if a rerun or a fork reused them and this job never ran."""
    removed_at: str | None
    command: str | None
    """The command with its params filled in. Roles whose commands differ get a line each."""
    tasks: list[TaskInfo]
    events: list[Event]


class ChildEvent(Event):
    id: str
    name: str


class Timeline(TypedDict):
    events: list[ChildEvent]
    cursor: str
    more: bool
    done: bool


class SubmitResult(TypedDict):
    job: JobSummary
    created: bool
    warnings: list[str]
    commands: list[str | list[str]]


class Rendered(TypedDict):
    attempt: int
    rendering: dict[str, Any]
    statuses: dict[str, Any]
    """The last status of each task's pod."""


class Preview(TypedDict):
    rendering: dict[str, Any]
    warnings: list[str]


class CheckResult(TypedDict):
    problems: list[str]
    """Each problem begins with `FILENAME:LINE: ` where it has a line."""
    warnings: list[str]
    code: list[str]
    """The paths in the job file's `code` keys, as written."""
    inputs: list[str]
    """The folders and files in the job file's `inputs`, as written."""
    env_files: list[str]
    """The paths in the job file's `env_file` keys, as written."""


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
    """The reason as a stable code. An answer from another site may lack it."""
    notes: list[str]
    failure: Failure | None
    estimated_start: str | None


BulkAction = Literal["cancel", "pause", "resume", "remove", "restore"]


class BulkRefusal(TypedDict):
    id: str
    code: str
    message: str


class BulkResult(TypedDict):
    changed: list[str]
    unchanged: list[str]
    """The ids of the jobs that needed no change."""
    unmatched: list[str]
    """The ids of the jobs that no longer pass the filters, or that the caller cannot see."""
    refused: list[BulkRefusal]
