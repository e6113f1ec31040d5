from typing import Literal, NotRequired

from typing_extensions import TypedDict

from rota.wire.jobs import JobState

STDIN_FILE = "stdin"
"""The tree of a job's piped input has only this file."""


class Series(TypedDict):
    name: str
    task: str
    attempt: int
    """The latest attempt that added points."""
    count: int
    """The number of points before downsampling."""
    attempts: NotRequired[list[list[int]]]
    """An `[attempt, number of points]` pair for each attempt, in order, if several added points."""
    steps: list[float]
    values: list[float | Literal["NaN", "Infinity", "-Infinity"]]


class LogChunk(TypedDict):
    task: str
    attempt: int
    offset: int
    data: str
    """The log's bytes, in Base64."""


class LogPage(TypedDict):
    chunks: list[LogChunk]
    cursor: str
    more: bool
    """True if another page can be read at once."""
    done: bool
    """True if the log will never grow again."""
    tasks: int
    """The number of tasks that the page covers."""
    state: JobState
    reason: str
    reason_code: NotRequired[str]
    """The reason as a stable code. An answer from another site may lack it."""


class FileInfo(TypedDict):
    path: str
    kind: Literal["file", "executable", "folder", "link"]
    size: int


class ListedFile(FileInfo):
    modified_at: str | None
    """The time at which a task last wrote the file. Code has none."""


class Download(TypedDict):
    path: str


class CodeInfo(TypedDict):
    digest: str
    files: int
    size: int


class PortInfo(TypedDict):
    task: str
    name: str | None
    """The name is null if the job does not declare the port."""
    number: int


class PortLink(PortInfo):
    url: str
