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


class ErrorBody(TypedDict):
    code: str
    message: str
    details: dict[str, Any]
