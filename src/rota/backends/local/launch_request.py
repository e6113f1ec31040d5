"""A launch request has all that a supervisor needs. It holds secrets, so it only travels through pipes."""

from typing import Any, NamedTuple

RUN_MARKER = "ROTA_RUN"
"""Every process of a task inherits this variable, which is how they are found if the supervisor dies."""


class LaunchRequest(NamedTuple):
    journal: str
    doorbell: str
    log: str
    argv: list[str]
    env: dict[str, str]
    workdir: str
    task: str
    attempt: int
    restart: int
    is_first: bool
    """The task has the lowest rank in its job."""
    storage: str
    folders: tuple[Any, ...] | None
    """The tuple is the job's FolderPlan, or None if the job runs in the submitter's folder."""
    inputs: dict[str, str | None]
    """Each of these folders is filled with a tree."""
    links: dict[str, str]
    """Each of these paths in the working folder becomes a link to an input."""
    leftovers: list[str]
    """A lost attempt may have left copies of inputs in these folders."""
    outputs: str
    checkpoints: str
    listings: dict[str, str]
    """These files list the job's tasks. The keys are their paths."""
    umask: int
    grace: float
    memory: int | None
    secrets: list[str]
    user: tuple[int, int, list[int]] | None
    """The task runs with this uid, gid and groups, or else with the server's."""
    hold: float = 0
    """A task that fails is kept for this many seconds, for debugging."""
    confinement: tuple[Any, ...] | None = None
    """A task that another site submitted is confined by this Plan."""
    timeout: float | None = None
    spent: float = 0
    """This much of the attempt's timeout had passed before this run."""
    may_stall: bool = False
    times: str | None = None
    """If the job has several tasks, this file records when the log was written."""
