from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, NoReturn, TypeVar

from pydantic import BaseModel, ConfigDict, model_validator

from rota.errors import InvalidInput
from rota.formats.commented_json import JsonDocument
from rota.formats.folders import Folder
from rota.spec.fields import is_null, whole_number
from rota.spec.loading import Constants
from rota.spec.models import MAX_TASKS
from rota.spec.references.syntax import OPENING
from rota.spec.yaml.document import Document, KeyPath
from rota.spec.yaml.problems import validate
from rota.text import quote

_MAX_WARNINGS = 100

Count = Annotated[int, whole_number(0, 10**9)]
Tasks = Annotated[int, whole_number(1, MAX_TASKS)]
Positive = Annotated[int, whole_number(1, 10**9)]


class Fields(BaseModel):
    """Models a foreign file's mapping. An empty field counts as left out, and an unknown one is warned of."""

    model_config = ConfigDict(extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_fields(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {} if is_null(given) else given
        return {key: value for key, value in given.items() if not is_null(value)}


Model = TypeVar("Model", bound=Fields)


@dataclass
class Translation:
    """Each system's `translate` reads `source` and fills in `job`. Paths in messages are the source's."""

    system: str
    source: Document
    params: dict[str, Any] = field(default_factory=dict)
    """A translator removes the submitted params that it uses. The rest go to the native job."""
    project: str | None = None
    constants: Constants | None = None
    """`constants` is None where there is no server to ask."""
    folder: Folder | None = None
    """The folder is None unless the job came as a folder or zip."""
    job: dict[str, Any] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict)
    """Each secret value of the source is keyed by the stored secret that replaces it in the native job."""
    warnings: list[str] = field(default_factory=list)
    origins: dict[KeyPath, str] = field(default_factory=dict)

    def read(self, model: type[Model], value: Any, path: KeyPath = ()) -> Model:
        fields = validate(model, self.source.part(path, value))
        for unknown, advice in _unknown_in(fields, path):
            self.warn(unknown, f"is not a field that Rota knows of {self.system}, so it is left out{advice}")
        return fields

    def warn(self, path: KeyPath, message: str) -> None:
        if len(self.warnings) < _MAX_WARNINGS:
            warning = f"{self.source.where(path)}: {message}"
            if warning not in self.warnings:
                self.warnings.append(warning)
        elif len(self.warnings) == _MAX_WARNINGS:
            self.warnings.append(f"{self.source.name}: there are more warnings than these")

    def warn_of_repeats(self) -> None:
        for key in self.source.repeated if isinstance(self.source, JsonDocument) else ():
            self.warn((), f"a mapping has the key {quote(key)} twice, and only the last value counts")

    def refuse(self, path: KeyPath, message: str) -> NoReturn:
        raise InvalidInput(f"{self.source.where(path)}: {message}")

    def trace(self, native: KeyPath, path: KeyPath) -> None:
        """Makes later messages about a part of the native job name this field of the source."""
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
    """Escapes `${{`, so that the text arrives unchanged through a native key that takes references."""
    return text.replace(OPENING, "${{ '${{' }}")


def without_empty(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value}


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
