"""Reads any job file as a native one. Another system's file is recognised by keys that only it has."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple

from rota.errors import InvalidInput, TooLarge
from rota.formats.commented_json import looks_like_json, parse_json
from rota.formats.folders import Folder
from rota.spec.fields import require_json
from rota.spec.loading import Constants
from rota.spec.yaml.document import Document, document_of, parse_document
from rota.spec.yaml.source import check_size


class _System(NamedTuple):
    name: str
    module: str
    """The module has `translate(Translation)`, and is imported only for a file of that system."""
    marker_keys: tuple[str, ...]


_NVFLARE = _System("NVFlare", "nvflare", ("deploy_map", "resource_spec", "min_clients", "mandatory_clients"))
_DLWORKSPACE = _System(
    "DLWorkspace", "dlworkspace", ("jobtrainingtype", "resourcegpu", "jobName", "Json", "json")
)
_SYSTEMS = (
    _System("OpenPAI", "openpai", ("taskRoles", "protocolVersion")),
    _DLWORKSPACE,
    _NVFLARE,
    _System("Fedlearner", "fedlearner", ("job_definitions", "jobDefinitions", "group_alias")),
)
_ANY_MARKER_KEY = re.compile("|".join(f'"{key}"' for system in _SYSTEMS for key in system.marker_keys))
_NATIVE_KEYS = ("command", "roles", "jobs", "object")
_HOCON_MARKER = re.compile(r'(^|[{,])[ \t]*+"?deploy_map"?[ \t]*+[={]', re.MULTILINE)


@dataclass(frozen=True)
class Given:
    """Holds the values that a submission sets beside its file, in the form that `load_job` takes."""

    params: Mapping[str, Any] = field(default_factory=dict)
    param_texts: Mapping[str, str] = field(default_factory=dict)
    overrides: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        params = {**self.params, **self.param_texts}
        document_of([params, *self.overrides.values()], "what is given beside the job file")


@dataclass
class Reading:
    document: Document
    """The document is native. For another system's file, its messages name that file's fields."""
    given: Given
    """The params that the translation used up are left out."""
    text: str | None = None
    """The text is kept as it was sent, or is None if it was not native."""
    system: str | None = None
    warnings: list[str] = field(default_factory=list)
    secrets: dict[str, str] = field(default_factory=dict)
    """These values are to be stored as secrets, under these names."""
    folder: Folder | None = None
    """If the job came as a folder or zip, each `code` is inside it."""

    @property
    def is_code_judged(self) -> bool:
        """Says whether the translation has already checked the job's code, or warned that it could not."""
        return self.system == _NVFLARE.name

    @cached_property
    def source(self) -> str:
        """Returns the native text, without the secrets that another system's file held."""
        if self.text is not None:
            return self.text
        from rota.formats.writing import as_yaml

        return as_yaml(self.document.value)


def read_text(text: str, name: str, given: Given, constants: Constants | None = None) -> Reading:
    check_size(name, len(text))
    document, system = _recognise(text.removeprefix("\ufeff"), name)
    return _translated(system, document, given, constants) if system else Reading(document, given, text)


def read_folder(folder: Folder, given: Given, constants: Constants | None = None) -> Reading:
    if "code" in given.overrides:
        raise InvalidInput(f"--code: {folder.name} is the job's code already")
    document, _ = _recognise(*folder.read_meta())
    return _translated(_NVFLARE, document, given, constants, folder)


def read_value(value: Any, name: str, given: Given, constants: Constants | None = None) -> Reading:
    document, text = document_of(value, name), json.dumps(value)
    check_size(name, len(text))
    system = _system_of(value)
    return _translated(system, document, given, constants) if system else Reading(document, given, text)


def _recognise(text: str, name: str) -> tuple[Document, _System | None]:
    """Parses a file and identifies its system. Only NVFlare uses HOCON, some of which is also YAML."""
    is_conf = name.lower().endswith((".conf", ".conf.default"))
    if not (is_conf or _HOCON_MARKER.search(text)):
        return (document := _parse(text, name)), _system_of(document.value)
    with suppress(InvalidInput):
        document = _parse(text, name)
        system = _system_of(document.value)
        if _is_native(document.value) or (system and not (is_conf and system is _NVFLARE)):
            return document, system
    from rota.formats.hocon import parse_hocon

    return parse_hocon(text, name), _NVFLARE


def _parse(text: str, name: str) -> Document:
    if looks_like_json(text) and _ANY_MARKER_KEY.search(text):
        try:
            document: Document = parse_json(text, name)
        except TooLarge:
            raise
        except InvalidInput:
            # A native file may be YAML that only starts as JSON does.
            with suppress(InvalidInput):
                if not _system_of((document := parse_document(text, name)).value):
                    return document
            raise
        if _system_of(document.value):
            return document
    return parse_document(text, name)


def _is_native(value: object) -> bool:
    return isinstance(value, dict) and any(key in value for key in _NATIVE_KEYS)


def _system_of(value: object) -> _System | None:
    # DLWorkspace saves templates as a list.
    first = value[0] if isinstance(value, list) and value else value
    if not isinstance(first, dict) or _is_native(first):
        return None
    # Fedlearner's console exports them under `config`.
    keys = {*first, *(first["config"] if isinstance(first.get("config"), dict) else ())}
    return next((system for system in _SYSTEMS if not keys.isdisjoint(system.marker_keys)), None)


def _translated(
    system: _System, source: Document, given: Given, constants: Constants | None, folder: Folder | None = None
) -> Reading:
    from rota.formats.translation import Translation

    if isinstance(source.value, list) and system is not _DLWORKSPACE:
        advice = f"keep one {system.name} job in a file, with no [ ] around it"
        raise InvalidInput(f"{source.name}: is a list; {advice}")
    project = given.overrides.get("project")
    params = {**given.params, **given.param_texts}
    try:
        require_json([source.value, params])
    except ValueError as error:
        raise InvalidInput(f"{source.name}: it or a param {error}") from None
    work = Translation(system.name, source, params, project if isinstance(project, str) else None, constants)
    work.folder = folder
    work.warn_of_repeats()
    import_module(f"rota.formats.{system.module}").translate(work)
    left = replace(
        given,
        params={name: value for name, value in given.params.items() if name in params},
        param_texts={name: value for name, value in given.param_texts.items() if name in params},
    )
    document = document_of(json.loads(json.dumps(work.job)), source.name)
    document.flags = work.origins
    return Reading(document, left, None, work.system, work.warnings, work.secrets, folder)
