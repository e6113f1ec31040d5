"""Applies the values given beside a job file, such as `--gpu 2` and `--param lr=0.1`."""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from rota.errors import InvalidInput
from rota.spec.yaml.document import Document, KeyPath
from rota.spec.yaml.scalars import parse_typed_text, typed
from rota.text import quote

_ROLE_KEYS: dict[str, KeyPath] = {
    "replicas": ("replicas",),
    "cpu": ("resources", "cpu"),
    "memory": ("resources", "memory"),
    "gpu": ("resources", "gpu"),
}
_FLAGS = {
    "env": "--env",
    "labels": "--label",
    "inputs": "--input",
    "outputs": "--output",
    "env_file": "--env-file",
    "wait_for_reviews": "--wait-for-reviews",
}


def declared_params(document: Document) -> dict[str, Any]:
    params = document.value.get("params")
    return params if isinstance(params, dict) else {}


def apply_params(
    document: Document, values: Mapping[str, Any], texts: Mapping[str, str], declared: Mapping[str, Any]
) -> None:
    """Sets params in the document. Each of `texts` is parsed as the type of its `declared` value."""
    parsed = {name: parse_typed_text(text, typed(declared.get(name))) for name, text in texts.items()}
    _set_each(document, "params", {**values, **parsed}, "--param")


def apply_overrides(document: Document, overrides: Mapping[str, Any]) -> None:
    for key, value in overrides.items():
        flag = _FLAGS.get(key, f"--{quote(key)[1:-1]}")
        if key in _ROLE_KEYS:
            set_value(document, (*_main_role(document, flag), *_ROLE_KEYS[key]), value, flag)
        elif key == "secret":
            _add_secrets(document, value if isinstance(value, list) else [value])
        elif isinstance(value, dict):
            _set_each(document, key, value, flag)
        else:
            set_value(document, (key,), value, flag)


def _add_secrets(document: Document, names: list[Any]) -> None:
    """Adds to the file's `secrets`, and to those of each job of a workflow that has its own."""
    sections: dict[KeyPath, Any] = {(): document.value}
    if isinstance(jobs := document.value.get("jobs"), dict):
        with_secrets = (name for name, job in jobs.items() if isinstance(job, dict) and "secrets" in job)
        sections |= {("jobs", name): jobs[name] for name in with_secrets}
    for path, section in sections.items():
        own = [] if typed(section.get("secrets")) is None else section["secrets"]
        # Validation reports any other type.
        if isinstance(own, list):
            added = [name for at, name in enumerate(names) if name not in (*own, *names[:at])]
            set_value(document, (*path, "secrets"), [*own, *added], "--secret")


def _set_each(document: Document, key: str, values: Mapping[str, Any], flag: str) -> None:
    inner = document.value.get(key)
    # Validation reports any other type.
    if values and (isinstance(inner, dict) or typed(inner) is None):
        document.value = document.value | {key: {**(inner if isinstance(inner, dict) else {}), **values}}
        document.flags.update({(key, name): f"{flag} {quote(name)[1:-1]}" for name in values})


def _main_role(document: Document, flag: str) -> KeyPath:
    roles = document.value.get("roles")
    if not isinstance(roles, dict):
        return ()
    names = [name for name, role in roles.items() if not _is_helper(role)]
    if len(names) > 1:
        listed = quote(", ".join(names))[1:-1]
        raise InvalidInput(f"{flag} could mean any of the roles {listed}; set it in {document.name}")
    return ("roles", *names) if names else ()


def _is_helper(role: object) -> bool:
    try:
        return isinstance(role, dict) and TypeAdapter(bool).validate_python(role.get("helper"))
    except ValidationError:
        return False


def set_value(document: Document, path: KeyPath, value: object, flag: str) -> None:
    # Each level is copied, since a YAML alias or the caller may share it.
    section = document.value = dict(document.value)
    for key in path[:-1]:
        inner = section.get(key)
        if typed(inner) is not None and not isinstance(inner, dict):
            return  # Validation reports the wrong type.
        section[key] = dict(inner) if isinstance(inner, dict) else {}
        section = section[key]
    section[path[-1]] = value
    document.flags[path] = flag
