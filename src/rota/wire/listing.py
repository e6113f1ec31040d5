from typing_extensions import TypedDict

from rota.wire.jobs import JobSummary


class JobPage(TypedDict):
    jobs: list[JobSummary]
    total: int | None
    """The total is null if counting would read thousands of jobs, as for a common name or label."""
    next: str | None
