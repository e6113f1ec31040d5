from typing import Any, Literal

from typing_extensions import TypedDict

QueueRole = Literal["viewer", "member", "reviewer", "admin"]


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
    """A note on the node, such as why it takes no jobs, or that jobs keep being lost on it."""
    exists: bool
    """This is false for a node that an autoscaler can still add."""
    is_drained: bool
    """True if an administrator has drained the node, or Rota has quarantined it for losing jobs."""
    jobs: int
    queues: list[str]
    """The queues for which this node is reserved."""


class JobRef(TypedDict):
    id: str
    name: str
    owner: str


class GpuAllocation(TypedDict):
    """The GPUs that one task holds. With no queue, they are held by workloads that are not Rota's."""

    node: str
    gpu: float
    devices: list[int]
    """The indexes of the GPUs on the node. The list is empty on Kubernetes, which picks them itself."""
    queue: str | None
    job: JobRef | None
    """The job is null if the caller may not see it."""


class Status(TypedDict):
    version: str
    backend: str
    runs_tasks_itself: bool
    """True if tasks are processes on the server's own machine."""
    site: str | None
    """The name by which other sites know this server, or null if it has none."""
    user: str
    leads: bool
    """True if the replica that answered is the leader, which schedules the jobs."""
    nodes: list[NodeInfo]


class Member(TypedDict):
    name: str
    """A user, or `org:NAME` for a whole organisation."""
    role: QueueRole
    from_sign_in: bool
    """True if the role comes from the user's groups at the identity provider."""


class QueueInfo(TypedDict):
    name: str
    settings: dict[str, Any]
    guarantee: dict[str, float]
    """Amounts by `gpu`, `cpu`, `memory` (bytes), `gpu:MODEL` or device, as in the next three fields."""
    ceiling: dict[str, float]
    used: dict[str, float]
    borrowed: dict[str, float]
    recent_usage: float
    """The fraction of the cluster that the queue has held, with older usage counting less."""
    running: int
    waiting: int
    in_review: int
    my_roles: list[QueueRole]
    members: list[Member] | None
    """The list is null unless the caller has a role in the queue."""


class QueueChange(TypedDict):
    settings: dict[str, Any]
    warnings: list[str]


class UsageRow(TypedDict):
    """One row of a usage report. `user`, `queue` and `organisation` are null unless it is grouped by them."""

    user: str | None
    queue: str | None
    organisation: str | None
    gpu_hours: float
    cpu_hours: float
    attempts: int


class UsageLine(TypedDict):
    name: str | None
    gpu: list[float]
    """The average number of GPUs held in each interval."""
    cpu: list[float]


class UsageSeries(TypedDict):
    ends: list[str]
    """The end of each interval. All intervals are equally long."""
    lines: list[UsageLine]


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
    """This is null if the job left the choice to its queue."""
    timeout: float | None
    grace: float
    submitted_at: str
    duration: float
    """The total running time of all the job's attempts."""
    roles: list[PastRole]
