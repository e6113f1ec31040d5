"""Defines the API's types for disk usage. Sizes are in bytes."""

from typing_extensions import TypedDict

from rota.wire.jobs import JobState


class JobDiskUsage(TypedDict):
    """The disk space of one job, including its child jobs. Files shared with other jobs count in full."""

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
    """The size of the files that the job's tasks have written, and that are not stored as outputs yet."""
    logs: int
    total: int


class DiskUsage(TypedDict):
    jobs: list[JobDiskUsage]
    """The jobs that use the most space, largest first."""
    of_jobs: int
    """The size of all the jobs that the caller may see, listed or not. A shared file counts once."""
    removed: int
    """The part of `of_jobs` that only removed jobs hold."""
    other: int | None
    """The size of templates' code and of unused files. Only administrators get this and `database`."""
    database: int | None
    total: int


class Purged(TypedDict):
    id: str
    freed: int
    problem: str | None
    """The error, if the purge failed after the response had begun."""
