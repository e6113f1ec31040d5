from typing import Any

from typing_extensions import TypedDict


class TemplateInfo(TypedDict):
    name: str
    version: int
    owner: str
    created_at: str
    description: str | None
    params: dict[str, dict[str, Any]]
    """Each param's entry in `param_types`, plus its `default`, which is null if the param is required."""


class TemplateDetails(TemplateInfo):
    source: str
