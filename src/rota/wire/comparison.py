from typing import Any, Literal

from typing_extensions import TypedDict

from rota.wire.jobs import JobSummary
from rota.wire.sites import Change

MAX_COMPARED = 50
Section = Literal["params", "command", "environment", "variables", "settings", "results", "metrics"]


class ComparedJob(JobSummary):
    label: str
    """The job's name, with as much of what differs as it takes to tell it from the others."""
    best_of: str | None
    """The id of the sweep that was asked for, if this trial stands for it."""


class ComparedRow(TypedDict):
    name: str
    differs: bool
    values: list[Any]
    """A value for each job, in order. A secret has a placeholder, and NaN and infinities are text."""
    texts: list[str | None]
    """The same values as people read them, with null where a job has none."""


class CodeDiff(TypedDict):
    before: str
    """The id of the first job that has stored code."""
    after: list[str]
    """The ids of the jobs that share this other version of the code."""
    changes: list[Change]
    omitted: int
    """This many more files differ."""


class Comparison(TypedDict):
    jobs: list[ComparedJob]
    params: list[ComparedRow]
    """The declared params, and the options of the command."""
    command: list[ComparedRow]
    environment: list[ComparedRow]
    """The image, setup, resources, inputs, working folder, git commit and version of the code."""
    variables: list[ComparedRow]
    settings: list[ComparedRow]
    """The owner, and the job file's other keys."""
    results: list[ComparedRow]
    metrics: list[ComparedRow]
    """The last value of each metric."""
    code: list[CodeDiff]
    notes: list[str]
    """Each sentence says what could not be compared."""
