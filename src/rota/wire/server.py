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
    """The number of replicas that run this image."""


class VolumeInfo(TypedDict):
    name: str
    kind: str
    """The kind of volume: `claim`, `host_path`, `nfs` or `csi`."""
    source: str
    sub_path: str | None
    mount: str | None
    read_only: bool
    on_request: bool
    queues: list[str] | None
    """The queues that may use the volume, or null for all."""
    not_for: list[str]
    """The queues that may not use the volume, because they get no volumes at all."""
    has_checkpoints: bool


class ErrorBody(TypedDict):
    code: str
    message: str
    details: dict[str, Any]
