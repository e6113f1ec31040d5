"""Models a template's fields. They are protobuf's JSON, so an enum may be a number and a key camel case."""

import json
import re
from contextlib import suppress
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, model_validator

from rota.formats.translation import Fields
from rota.spec.fields import in_any_case
from rota.spec.yaml.scalars import typed

AccessMode = Literal["UNSPECIFIED", "PRIVATE", "PEER_READABLE", "PEER_WRITABLE"]
ValueType = Literal["STRING", "CODE", "NUMBER", "LIST", "OBJECT", "BOOL"]
JobType = Literal[
    "UNSPECIFIED",
    "RAW_DATA",
    "DATA_JOIN",
    "PSI_DATA_JOIN",
    "NN_MODEL_TRANINING",
    "TREE_MODEL_TRAINING",
    "NN_MODEL_EVALUATION",
    "TREE_MODEL_EVALUATION",
    "TRANSFORMER",
    "ANALYZER",
    "CUSTOMIZED",
]
MAX_JOBS = 200
MAX_VARIABLES = 500


def _enum(names: Any) -> BeforeValidator:
    by_number = {str(number): name for number, name in enumerate(get_args(names))}
    by_name: Any = in_any_case(names).func
    return BeforeValidator(lambda value: by_number.get(str(value)) or by_name(value))


class _Message(Fields):
    @model_validator(mode="before")
    @classmethod
    def _take_camel_case(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        names = {re.sub("_(.)", lambda match: match[1].upper(), name): name for name in cls.model_fields}
        return {key if names.get(key) in given else names.get(key, key): each for key, each in given.items()}


class Variable(_Message):
    name: str
    value: str | float | int | bool = ""
    typed_value: Annotated[Any, BeforeValidator(typed)] = None
    access_mode: Annotated[AccessMode, _enum(AccessMode)] = "UNSPECIFIED"
    value_type: Annotated[ValueType, _enum(ValueType)] = "STRING"
    widget_schema: Any = None
    tag: Any = None

    @property
    def is_required(self) -> bool:
        """Says whether the form that Fedlearner shows for the variable requires a value."""
        with suppress(ValueError, TypeError, AttributeError, RecursionError):
            return json.loads(self.widget_schema).get("required") is True
        return False


_Variables = Annotated[list[Variable], Field(max_length=MAX_VARIABLES)]


class Dependency(_Message):
    source: str
    type: Any = None


class JobDefinition(_Message):
    name: str
    job_type: Annotated[JobType, _enum(JobType)] = "UNSPECIFIED"
    type: Annotated[JobType, _enum(JobType)] = "UNSPECIFIED"
    """`type` is the older name of `job_type`."""
    is_federated: bool = False
    is_manual: bool = False
    variables: _Variables = Field(default_factory=list)
    dependencies: list[Dependency] = Field(default_factory=list)
    yaml_template: str = ""
    easy_mode: Any = None
    expert_mode: Any = None


class Config(_Message):
    group_alias: str = ""
    is_left: Any = None
    variables: _Variables = Field(default_factory=list)
    job_definitions: Annotated[list[JobDefinition], Field(min_length=1, max_length=MAX_JOBS)]


class Template(_Message):
    name: str = ""
    comment: str = ""
    group_alias: str = ""
    config: Config

    # Fedlearner's editor and database add these fields.
    editor_info: Any = None
    is_left: Any = None
    id: Any = None
    kind: Any = None
    revision_index: Any = None
    template_id: Any = None
    creator_username: Any = None
    created_at: Any = None
    updated_at: Any = None
