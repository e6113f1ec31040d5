"""What can be read of a job's tasks: curves, logs, files and ports."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from rota.wire.jobs import JobState

STDIN_FILE = "stdin"
"""The one file in the tree of a job's piped input."""


class Series(TypedDict):
    name: str
    task: str
    attempt: int
    """The latest that gave it points."""
    count: int
    """Before it was thinned."""
    attempts: NotRequired[list[list[int]]]
    """If several gave it points: pairs of an attempt and its part of `count`, in the order of the points."""
    steps: list[float]
    values: list[float | Literal["NaN", "Infinity", "-Infinity"]]


class LogChunk(TypedDict):
    task: str
    attempt: int
    offset: int
    data: str
    """Base64."""


class LogPage(TypedDict):
    chunks: list[LogChunk]
    cursor: str
    more: bool
    """Whether more is stored already."""
    done: bool
    """Whether nothing more will ever come."""
    tasks: int
    """How many tasks the page covers."""
    state: JobState
    reason: str
    reason_code: NotRequired[str]
    """Another site may not give it."""


class FileInfo(TypedDict):
    path: str
    kind: Literal["file", "executable", "folder", "link"]
    size: int


class Download(TypedDict):
    path: str


class CodeInfo(TypedDict):
    digest: str
    files: int
    size: int


class PortInfo(TypedDict):
    task: str
    name: str | None
    """Null if the job does not declare it."""
    number: int


class PortLink(PortInfo):
    url: str
