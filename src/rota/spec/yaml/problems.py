from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from rota.spec.field_problems import FieldProblem, invalid_fields
from rota.spec.units import describe
from rota.spec.yaml.document import Document, KeyPath
from rota.text import quote, suggest

Model = TypeVar("Model", bound=BaseModel)

MAX_SHOWN = 10
_EXPECTED = {
    "dict_type": "a mapping of `key: value` lines",
    "model_type": "a mapping of `key: value` lines",
    "list_type": "a list such as [a, b]",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
}
_OTHER_TOOLS_KEYS = {
    "run": "command",
    "cmd": "command",
    "script": "command",
    "args": "command",
    "workdir": "code",
    "environment": "env",
    "num_nodes": "replicas",
    "nodes": "replicas",
    "accelerators": "gpu",
    "depends_on": "needs",
    "dependencies": "needs",
    "steps": "jobs",
    "min_clients": "min_sites",
    "mandatory_clients": "required_sites",
}


class Problem(NamedTuple):
    path: KeyPath
    message: str


def refuse(document: Document, problems: Iterable[Problem]) -> None:
    if first := list(islice(problems, MAX_SHOWN + 1)):
        shown = [
            FieldProblem(".".join(quote(str(key))[1:-1] for key in path), document.where(path), message)
            for path, message in first[:MAX_SHOWN]
        ]
        raise invalid_fields(shown, has_more=len(first) > MAX_SHOWN)


def validate(model: type[Model], document: Document) -> Model:
    try:
        return model.model_validate(document.value)
    except ValidationError as error:
        refuse(document, (_explain(model, detail) for detail in error.errors()))
        raise


def _explain(model: type[BaseModel], detail: ErrorDetails) -> Problem:
    path, kind = detail["loc"], detail["type"]
    if kind == "extra_forbidden":
        return Problem(path, f"unknown key; {_advise_on_key(str(path[-1]), _section_at(model, path[:-1]))}")
    if path[-1:] == ("[key]",):
        path = path[:-1]
    if kind == "missing":
        return Problem(path[:-1], f"has no `{path[-1]}`; add one")
    if kind in _EXPECTED:
        return Problem(path, f"expected {_EXPECTED[kind]}, not {describe(detail['input'])}")
    return Problem(path, detail["msg"].removeprefix("Value error, "))


def _advise_on_key(key: str, section: type[BaseModel]) -> str:
    meant = _OTHER_TOOLS_KEYS.get(key.lower(), key)
    for name, field in section.model_fields.items():
        inner = None if name in ("jobs", "sweep", "param_types", "notify") else _section_in(field.annotation)
        only_inside = inner.model_fields.keys() - section.model_fields.keys() if inner else set()
        if {meant, meant.removesuffix("s")} & only_inside:
            return f"it belongs under `{name}`"
    return suggest(meant, section.model_fields, "keys")


def _section_at(model: type[BaseModel], path: KeyPath) -> type[BaseModel]:
    keys = iter(path)
    for key in keys:
        annotation = model.model_fields[str(key)].annotation
        model = _section_in(annotation) or model
        if _is_collection(annotation):
            next(keys, None)
    return model


def _section_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)


def _is_collection(annotation: Any) -> bool:
    return get_origin(annotation) in (dict, list) or any(map(_is_collection, get_args(annotation)))
