"""A foreign file on its way to a native one."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, NoReturn, TypeVar

from pydantic import BaseModel, ConfigDict, model_validator

from rota.errors import InvalidInput
from rota.formats.commented_json import JsonDocument
from rota.formats.folders import Folder
from rota.spec.document import Document, KeyPath
from rota.spec.fields import whole_number
from rota.spec.loading import Constants
from rota.spec.models import MAX_TASKS
from rota.spec.problems import validate
from rota.spec.references import OPENING
from rota.spec.scalars import Plain, resolve
from rota.text import quote

_MOST_WARNINGS = 100

Count = Annotated[int, whole_number(0, 10**9)]
Tasks = Annotated[int, whole_number(1, MAX_TASKS)]
Positive = Annotated[int, whole_number(1, 10**9)]


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, Plain) and resolve(value) is None)


class Fields(BaseModel):
    """A mapping of a foreign file. An empty field counts as left out, and an unknown one gets a warning."""

    model_config = ConfigDict(extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_fields(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {} if _is_empty(given) else given
        return {key: value for key, value in given.items() if not _is_empty(value)}


Model = TypeVar("Model", bound=Fields)


@dataclass
class Translation:
    """Each system's `translate` reads `source` and fills in `job`. Paths in messages are the source's."""

    system: str
    source: Document
    params: dict[str, Any] = field(default_factory=dict)
    """Given at submission. A translator removes those that it uses up; the rest go to the native job."""
    project: str | None = None
    """Given at submission."""
    constants: Constants | None = None
    """None where there is no server to ask."""
    folder: Folder | None = None
    """That holds the source, if the job came as a folder or zip."""
    job: dict[str, Any] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict)
    """Values that the source holds, by the stored secret that the native job names in their place."""
    warnings: list[str] = field(default_factory=list)
    origins: dict[KeyPath, str] = field(default_factory=dict)

    def read(self, model: type[Model], value: Any, path: KeyPath = ()) -> Model:
        fields = validate(model, self.source.part(path, value))
        for unknown, advice in _unknown_in(fields, path):
            self.warn(unknown, f"is not a field that Rota knows of {self.system}, so it is left out{advice}")
        return fields

    def warn(self, path: KeyPath, message: str) -> None:
        if len(self.warnings) < _MOST_WARNINGS:
            warning = f"{self.source.where(path)}: {message}"
            self.warnings += [warning] * (warning not in self.warnings)
        elif len(self.warnings) == _MOST_WARNINGS:
            self.warnings.append(f"{self.source.name}: there are more warnings than these")

    def warn_of_repeats(self) -> None:
        for key in self.source.repeated if isinstance(self.source, JsonDocument) else ():
            self.warn((), f"a mapping has the key {quote(key)} twice, and only the last value counts")

    def refuse(self, path: KeyPath, message: str) -> NoReturn:
        raise InvalidInput(f"{self.source.where(path)}: {message}")

    def trace(self, native: KeyPath, path: KeyPath) -> None:
        """A later message about that part of the native job will name this field."""
        self.origins[native] = self.source.where(path)

    def put(self, native: KeyPath, value: Any, path: KeyPath) -> None:
        """Sets a key of the native job, unless the value is None."""
        if value is not None:
            section: Any = self.job
            for key in native[:-1]:
                section = section.setdefault(key, {})
            section[native[-1]] = value
            self.trace(native, path)


def verbatim(text: str) -> str:
    """For a native key that takes references, where the foreign text is to arrive as it is."""
    return text.replace(OPENING, "${{ '${{' }}")


def _unknown_in(value: object, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, Fields):
        known = {info.alias or name: name for name, info in type(value).model_fields.items()}
        by_lower = {key.lower(): key for key in known}
        for key in value.model_extra or {}:
            meant = by_lower.get(key.lower())
            yield (*path, key), f"; did you mean {quote(meant)}?" if meant else ""
        for key, name in known.items():
            yield from _unknown_in(getattr(value, name), (*path, key))
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _unknown_in(item, (*path, step))
