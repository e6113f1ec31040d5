"""The JSON that the API returns. The server declares these types, and the SDK hands them on.

Times are ISO 8601 in UTC, and durations are seconds.
"""

from typing import Any, Literal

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
QueueRole = Literal["viewer", "member", "reviewer", "admin"]
Area = Literal["outputs", "code", "checkpoints"]

Access = Literal["private", "peer_readable", "peer_writable"]
Shared = Literal["messages", "logs", "metrics", "outputs"]
Standing = Literal["invited", "joined", "left", "removed"]
ChangeKind = Literal["spec", "added", "changed", "removed"]

UMASK_VARIABLE = "ROTA_UMASK"
"""The submitter's umask travels with their environment, in octal."""
MAX_JSON_BYTES = 16 * 1024**2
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
    """Of the spec, the code and the images."""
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
    attempt: int
    exit_code: int | None
    submitted_at: str
    started_at: str | None
    ended_at: str | None
    duration: float | None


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


class Series(TypedDict):
    name: str
    task: str
    attempt: int
    count: int
    """Before it was thinned."""
    steps: list[float]
    values: list[float | Literal["NaN", "Infinity", "-Infinity"]]


class TemplateInfo(TypedDict):
    name: str
    version: int
    owner: str
    created_at: str
    description: str | None
    params: dict[str, dict[str, Any]]
    """Each one's `default`, which is null if it must be given, and what `param_types` says of it."""


class TemplateDetails(TemplateInfo):
    source: str


class Receipt(TypedDict):
    job: JobSummary
    created: bool
    warnings: list[str]
    commands: list[str | list[str]]


class JobPage(TypedDict):
    jobs: list[JobSummary]
    total: int
    next: str | None


class Rendered(TypedDict):
    attempt: int
    rendering: dict[str, Any]
    statuses: dict[str, Any]
    """The last status of each task's pod."""


class Preview(TypedDict):
    rendering: dict[str, Any]
    warnings: list[str]


class JobRecord(TypedDict):
    filename: str
    source: str
    spec: dict[str, Any]
    workdir: str | None
    attempts: list[Rendered]


class Explanation(TypedDict):
    state: JobState
    reason: str
    notes: list[str]
    failure: Failure | None
    estimated_start: str | None


class LogChunk(TypedDict):
    task: str
    attempt: int
    offset: int
    data: str
    """Base64."""


class LogPage(TypedDict):
    chunks: list[LogChunk]
    cursor: str
    more: bool
    """Whether more is stored already."""
    done: bool
    """Whether nothing more will ever come."""
    tasks: int
    """How many tasks the page covers."""
    state: JobState
    reason: str


class FileInfo(TypedDict):
    path: str
    kind: Literal["file", "executable", "folder", "link"]
    size: int


class CodeInfo(TypedDict):
    digest: str
    files: int
    size: int


class SecretInfo(TypedDict):
    name: str
    updated_at: str


class NodeInfo(TypedDict):
    name: str
    cpu: float
    memory: int
    gpu: int
    gpu_model: str
    cpu_used: float
    memory_used: int
    gpu_used: float
    note: str
    """Why nothing starts on it, that it is yet to be made, or that it keeps losing jobs."""
    jobs: int
    queues: list[str]
    """Those that have it to themselves."""


class Status(TypedDict):
    version: str
    backend: str
    user: str
    leads: bool
    """Whether the replica that answered is the one that schedules."""
    nodes: list[NodeInfo]


class Member(TypedDict):
    name: str
    """A user, or `org:NAME` for all of an organisation."""
    role: QueueRole
    from_sign_in: bool
    """Whether it follows from the user's groups at the identity provider."""


class QueueInfo(TypedDict):
    name: str
    settings: dict[str, Any]
    guarantee: dict[str, float]
    """By `gpu`, `cpu`, `memory` in bytes, `gpu:MODEL`, or a device's name. So are the next three."""
    ceiling: dict[str, float]
    used: dict[str, float]
    borrowed: dict[str, float]
    recent_usage: float
    """The part of the cluster that it has held, with the past counting for ever less."""
    running: int
    waiting: int
    in_review: int
    my_roles: list[QueueRole]
    members: list[Member] | None
    """Only for those who have a role in it."""


class QueueChange(TypedDict):
    settings: dict[str, Any]
    warnings: list[str]


class UsageRow(TypedDict):
    """Of the user, queue and organisation, those that were not asked for are null."""

    user: str | None
    queue: str | None
    organisation: str | None
    gpu_hours: float
    cpu_hours: float
    attempts: int


class PastRole(TypedDict):
    replicas: int
    cpu: float
    memory: int
    gpu: float
    gpu_model: list[str]


class PastJob(TypedDict):
    id: str
    queue: str
    user: str
    priority: int
    preemptible: bool | None
    """Null if it left that to its queue."""
    timeout: float | None
    grace: float
    submitted_at: str
    duration: float
    """Of all its attempts together."""
    roles: list[PastRole]


class UserInfo(TypedDict):
    name: str
    organisation: str | None
    is_admin: bool
    is_disabled: bool
    unix_user: str | None
    sign_in: list[Literal["password", "sso", "owner's token"]]
    roles: dict[str, list[QueueRole]]
    """By queue."""


class OrganisationInfo(TypedDict):
    name: str
    description: str | None
    users: int


class TokenInfo(TypedDict):
    id: str
    user: str
    name: str
    created_at: str
    expires_at: str


class NewToken(TokenInfo):
    token: str
    """It is shown this once."""


class SignInWays(TypedDict):
    password: bool
    sso: bool


class SignInStart(TypedDict):
    url: str
    ticket: str


class AuditEntry(TypedDict):
    at: str
    user: str
    action: str
    target: str
    detail: str
    allowed: bool
    address: str


class AuditPage(TypedDict):
    entries: list[AuditEntry]
    next: str | None


class PortInfo(TypedDict):
    task: str
    name: str | None
    """Null if the job does not declare it."""
    number: int


class PortLink(PortInfo):
    url: str


class SiteInfo(TypedDict):
    name: str
    domain: str
    listen: str | None
    address: str | None
    """Null if it only dials out."""
    fingerprint: str
    """Of its key."""
    expires_at: str
    """Of its certificate."""
    trouble: str | None


class PeerInfo(TypedDict):
    name: str
    domain: str
    address: str | None
    fingerprint: str
    expires_at: str
    introduced_by: str | None
    state: Literal["linked", "away", "revoked"]
    trouble: str | None
    unconfirmed: int
    """Letters to it."""
    record_head: str | None
    """The latest hash of its record that this site has witnessed."""


class NewInvitation(TypedDict):
    invitation: str
    expires_at: str


class RecordEntry(TypedDict):
    seq: int
    at: str
    action: str
    peer: str
    subject: str
    detail: str
    hash: str


class RecordPage(TypedDict):
    entries: list[RecordEntry]
    next: str | None


class RecordCheck(TypedDict):
    entries: int
    head: str | None
    witnesses: list[str]
    problems: list[str]


class VariableInfo(TypedDict):
    value: Any
    access: Access
    bounds: dict[str, Any]


class ProjectSite(TypedDict):
    name: str | None
    """Null for this site while it has none."""
    is_here: bool
    standing: Standing
    is_linked: bool
    variables: dict[str, VariableInfo]
    """Of another site, those that it shares."""


class StandingApproval(TypedDict):
    digest: str
    job: str
    name: str
    reviewer: str
    at: str


class ProjectInfo(TypedDict):
    name: str
    description: str | None
    host: str | None
    standing: Standing
    queue: str
    unix_user: str | None
    members: list[str]
    shares: list[Shared]
    secrets: list[str]
    sites: list[ProjectSite]
    approvals: list[StandingApproval]


class OpenValue(TypedDict):
    value: Any
    bounds: dict[str, Any]


class Change(TypedDict):
    path: str
    kind: ChangeKind
    lines: list[str]
    """A unified diff."""


class Dossier(TypedDict):
    job: JobSummary
    approval: Approval
    covered: str
    """As YAML: the spec, with this site's values and the terms between the sites."""
    free: dict[str, OpenValue]
    """The references that may change under a standing approval."""
    files: list[FileInfo]
    since: str | None
    """The approved job that it is compared with. With none, every file is new."""
    changes: list[Change]
    warnings: list[str]


class Check(TypedDict):
    name: str
    result: Literal["ok", "warning", "problem"]
    message: str


class ServerImage(TypedDict):
    image: str
    replicas: int
    updated: int
    """How many of the replicas run that image."""


class ErrorBody(TypedDict):
    code: str
    message: str
    details: dict[str, Any]
