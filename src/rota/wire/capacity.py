"""Nodes, queues, and what has been used."""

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
    """Why nothing starts on it, that it is yet to be made, or that it keeps losing jobs."""
    exists: bool
    """False for one that an autoscaler can add."""
    is_drained: bool
    """By an administrator, or by Rota for losing jobs."""
    jobs: int
    queues: list[str]
    """Those that have it to themselves."""


class Holder(TypedDict):
    id: str
    name: str
    owner: str


class GpuHolding(TypedDict):
    """One task's or, with no queue, that of workloads which are not Rota's."""

    node: str
    gpu: float
    devices: list[int]
    """Empty on Kubernetes, which picks its own."""
    queue: str | None
    job: Holder | None
    """Null if the caller may not see it."""


class Status(TypedDict):
    version: str
    backend: str
    site: str | None
    """Its name among other sites, once it has one."""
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


class UsageLine(TypedDict):
    name: str | None
    gpu: list[float]
    """How many were held in each span, on average."""
    cpu: list[float]


class UsageSeries(TypedDict):
    ends: list[str]
    """Of spans of equal length."""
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
    """Null if it left that to its queue."""
    timeout: float | None
    grace: float
    submitted_at: str
    duration: float
    """Of all its attempts together."""
    roles: list[PastRole]
