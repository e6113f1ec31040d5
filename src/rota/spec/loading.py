"""From the text or mapping that a user gave to a checked, native job."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from rota.spec import checks
from rota.spec.document import Document, KeyPath
from rota.spec.models import JobSpec, NativeSpec, expand
from rota.spec.overrides import apply_overrides, apply_params, declared_params
from rota.spec.problems import Problem, refuse, validate
from rota.spec.references import names_in
from rota.text import suggest


@dataclass(frozen=True)
class LoadedJob:
    spec: NativeSpec
    warnings: list[str]
    document: Document
    written: JobSpec

    def role_path(self, role: str) -> KeyPath:
        return checks.role_path(self.written, role)


def load_job(
    document: Document,
    *,
    params: Mapping[str, Any] | None = None,
    param_texts: Mapping[str, str] | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> LoadedJob:
    """`param_texts` are params as typed on a command line; their types are read from their spelling."""
    declared: dict[str, Any] = {}
    if isinstance(document.value, dict):
        # JSON files name their schema this way, for editors.
        document.value = {key: value for key, value in document.value.items() if key != "$schema"}
        declared = declared_params(document)
        apply_params(document, params or {}, param_texts or {})
        apply_overrides(document, overrides or {})
    written = validate(JobSpec, document)
    refuse(document, checks.shape_problems(written))
    spec = expand(written, name=_default_name(document, written))
    refuse(document, checks.problems(written, spec))

    warnings = list(checks.warnings(written))
    referenced = {name for _, text, _ in checks.templates(written) for name in names_in(text)}
    unused = [name for name in spec.params if name not in declared and f"params.{name}" not in referenced]
    if declared:
        refuse(
            document,
            (
                Problem(("params", name), f"unknown param; {suggest(name, declared, 'params')}")
                for name in unused
            ),
        )
    warnings += [Problem(("params", name), "nothing in the job refers to it") for name in unused]
    return LoadedJob(spec, [f"{document.where(path)}: {text}" for path, text in warnings], document, written)


def _default_name(document: Document, spec: JobSpec) -> str:
    """The file's name or, with no file, the script or program that runs."""
    if document.lines:
        name = PurePath(document.name).stem
    else:
        command = spec.command or ""
        words = command.split() if isinstance(command, str) else command
        scripts = [word for word in words if word.endswith((".py", ".sh"))]
        name = PurePath(next(iter(scripts + words), "")).stem
    return re.sub(r"[^\w.-]+", "-", name).strip("-")[:63] or "job"
