"""What the server tells a supervisor about confining a task."""

from typing import NamedTuple


class Plan(NamedTuple):
    """It holds plain values only, since it travels in an order."""

    method: str
    """Either `namespaces` or `landlock`."""
    read: list[str]
    write: list[str]
    """What the project binds and grants."""
    has_network: bool
    secrets: list[str]
    """Rota's own files and folders, which no grant opens."""
    variables: dict[str, str]
    """The PATH and HOME that programs are found with. A job's own could name any folder."""
    doors: list[int]
    """The tunnel's ports."""
    meeting_place: str
    """The path at which the supervisors of one attempt share their network. No task can reach it."""
    has_gpus: bool
    project: str = ""
    """Advice names it."""
