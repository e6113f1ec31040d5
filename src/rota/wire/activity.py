from typing_extensions import TypedDict

from rota.wire.capacity import GpuAllocation, NodeInfo, QueueInfo
from rota.wire.jobs import JobState, JobSummary


class GpuActivity(GpuAllocation):
    utilisation: float | None
    """The mean over these GPUs in per cent, or null without a recent sample that the caller may see."""
    memory: int | None


class RunningJob(JobSummary):
    """What a job uses is null until its tasks have been sampled."""

    gpu: float
    """The number of GPUs that it holds."""
    cpu: float | None
    memory: int | None
    gpu_utilisation: float | None
    gpu_memory: int | None
    last_line: str | None
    """The last line that its first task printed, or null if there is none or no time to read it."""


class WaitingJobs(TypedDict):
    """The jobs of one owner and queue that are in one state."""

    state: JobState
    owner: str
    queue: str
    count: int
    reasons: list[str]
    """The reasons why the oldest of them wait."""


class Activity(TypedDict):
    """`gpus`, `running` and `waiting` are cut at the request's limit, and `totals` has their full lengths."""

    nodes: list[NodeInfo]
    queues: list[QueueInfo]
    gpus: list[GpuActivity]
    running: list[RunningJob]
    """The caller's own jobs come first, and then those with the most GPUs."""
    waiting: list[WaitingJobs]
    totals: dict[str, int]
