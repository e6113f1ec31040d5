"""Stored job files."""

from typing import Any

from typing_extensions import TypedDict


class TemplateInfo(TypedDict):
    name: str
    version: int
    owner: str
    created_at: str
    description: str | None
    params: dict[str, dict[str, Any]]
    """Each one's `default`, which is null if it must be given, and what `param_types` says of it."""


class TemplateDetails(TemplateInfo):
    source: str
