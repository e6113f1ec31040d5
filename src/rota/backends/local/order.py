"""All that a supervisor needs to run a task. It holds secrets, so it only ever travels through a pipe."""

from typing import Any, NamedTuple

RUN_MARKER = "ROTA_RUN"
"""Every process of a task inherits this variable, which is how they are found if the supervisor dies."""


class Order(NamedTuple):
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
    """It is the job's task of the lowest rank."""
    storage: str
    folders: tuple[Any, ...] | None
    """The job's FolderPlan, unless it runs in the submitter's folder."""
    inputs: dict[str, str | None]
    """Trees to lay out, by their folders."""
    links: dict[str, str]
    """Where the inputs in the working folder lead, by their paths there."""
    leftovers: list[str]
    """Copies of inputs that a lost attempt may have left."""
    outputs: str
    checkpoints: str
    listings: dict[str, str]
    """The files that list the job's tasks, by their paths."""
    umask: int
    grace: float
    memory: int | None
    secrets: list[str]
    user: tuple[int, int, list[int]] | None
    """The uid, gid and groups to run as, if not the server's."""
    hold: float = 0
    """How long it stays after a failure."""
    confinement: tuple[Any, ...] | None = None
    """The Plan for confining it, if another site submitted it."""
    timeout: float | None = None
    spent: float = 0
    """The attempt's timeout, and how much of it had passed before this run."""
    may_stall: bool = False
