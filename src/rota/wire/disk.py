"""What takes the space. Sizes are in bytes."""

from typing_extensions import TypedDict

from rota.wire.jobs import JobState


class JobDiskUsage(TypedDict):
    """A workflow or sweep includes its jobs. Files that it shares with other jobs count in full."""

    id: str
    name: str
    owner: str
    state: JobState
    removed: bool
    outputs: int
    code: int
    inputs: int
    checkpoints: int
    working_files: int
    """What its tasks have written that is not stored as outputs yet."""
    logs: int
    total: int


class DiskUsage(TypedDict):
    jobs: list[JobDiskUsage]
    """The largest come first."""
    of_jobs: int
    """All the jobs that the caller may see, listed or not. A file that several have counts once."""
    removed: int
    """The part of that which only removed jobs hold."""
    other: int | None
    """Templates' code, and files that no job has. Only administrators get this and the next."""
    database: int | None
    total: int


class Purged(TypedDict):
    id: str
    freed: int
    problem: str | None
    """Why a purge failed after its answer had begun."""
