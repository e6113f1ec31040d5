"""The server itself, and its errors."""

from typing import Any, Literal

from typing_extensions import TypedDict

MAX_JSON_BYTES = 16 * 1024**2


class Check(TypedDict):
    name: str
    result: Literal["ok", "warning", "problem"]
    message: str


class ServerImage(TypedDict):
    image: str
    replicas: int
    updated: int
    """How many of the replicas run that image."""


class VolumeInfo(TypedDict):
    name: str
    kind: str
    """`claim`, `host_path`, `nfs` or `csi`."""
    source: str
    sub_path: str | None
    mount: str | None
    read_only: bool
    on_request: bool
    queues: list[str] | None
    """Null for all."""
    not_for: list[str]
    """The queues that have no volumes."""
    has_checkpoints: bool


class ErrorBody(TypedDict):
    code: str
    message: str
    details: dict[str, Any]
