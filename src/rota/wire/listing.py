from typing import Any, Literal

from typing_extensions import TypedDict

from rota.wire.jobs import JobSummary


class ListedJob(JobSummary):
    command: str | None
    """The command has its params filled in, and is cut after 10,000 characters. A workflow has none."""
    params: dict[str, Any]
    options: dict[str, Any]
    """The options of the command, such as `--lr 0.01`, and the plain values in the job file's `env`."""
    detail: str | None
    """This line is for people. It has the params that differ among the page's like jobs, or the command."""
    metrics: dict[str, float | Literal["NaN", "Infinity", "-Infinity"]]
    """The last value of each metric that the request named, if the job has reported it."""


class JobPage(TypedDict):
    jobs: list[ListedJob]
    total: int | None
    """The total is null if counting would read thousands of jobs, as for a common name or label."""
    next: str | None
    is_reading_metrics: bool
    """The metrics of some jobs that pass the filters are still being read, so ask again."""
