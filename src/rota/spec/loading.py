"""Turns the text or mapping that a user gave into a validated job, sweep or workflow in native form."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

from rota.errors import NotFound
from rota.spec import checks, sites, workflows
from rota.spec.models import ROLE_SHORTHAND, JobSpec, NativeSpec, expand
from rota.spec.overrides import apply_overrides, apply_params, declared_params
from rota.spec.param_types import ParamType, Typed, type_problems
from rota.spec.references.syntax import Scope, scope_of
from rota.spec.references.validation import references_in
from rota.spec.services import MODEL
from rota.spec.yaml.document import Document, KeyPath
from rota.spec.yaml.problems import Problem, refuse, validate
from rota.spec.yaml.source import job_named_by
from rota.text import suggest

Constants = Callable[[str | None], Scope]
"""Returns the server's reference values for a job in this project, or in none. It may raise NotFound."""


@dataclass(frozen=True)
class LoadedJob:
    spec: NativeSpec
    warnings: list[str]
    document: Document
    written: JobSpec
    constants: dict[str, Any] = field(default_factory=dict)
    """The job's references to the site, its project and its workflow have these values."""
    jobs: dict[str, "LoadedJob"] = field(default_factory=dict)

    def role_path(self, role: str) -> KeyPath:
        return checks.role_path(self.written, role)

    def where_code(self, written: str) -> str:
        roles = (("roles", name) for name, role in self.spec.roles.items() if role.code == written)
        return self.document.where((*next(roles, ()), "code"))

    @property
    def local_inputs(self) -> dict[str, str]:
        """Maps each folder or file in `inputs`, as written, to its location in the job file."""
        return {
            source: job.document.where(("inputs", name))
            for job in self.jobs.values() or [self]
            for name, source in job.spec.inputs.items()
            if job_named_by(source) is None
        }

    @property
    def env_files(self) -> dict[str, str]:
        """Maps each `env_file`, as written, to its location in the job file."""
        jobs = self.jobs.values() or [self]
        return {job.spec.env_file: job.document.where(("env_file",)) for job in jobs if job.spec.env_file}

    @property
    def snapshot_exclusions(self) -> dict[str, list[str]]:
        """Returns the files that snapshots leave out and the paths that inputs take, omitting empty lists."""
        places = {name: None for job in self.jobs.values() or [self] for name in job.spec.inputs}
        found = {"left_out": [*self.local_inputs, *self.env_files], "places": list(places)}
        return {key: paths for key, paths in found.items() if paths}

    def native_form(self) -> dict[str, Any]:
        jobs = {name: job.native_form() for name, job in self.jobs.items()}
        return self.spec.model_dump(mode="json") | ({"jobs": jobs} if jobs else {})


def load_job(
    document: Document,
    *,
    params: Mapping[str, Any] | None = None,
    param_texts: Mapping[str, str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    constants: Constants | None = None,
) -> LoadedJob:
    """Applies the params and overrides to a document, and validates the result.

    `param_texts` are params as typed on a command line, so their types are inferred. With no `constants`,
    references to the site and the project are not checked.
    """
    if not isinstance(document.value, dict):
        validate(JobSpec, document)
    # JSON files name their schema this way, for editors.
    document.value = {key: value for key, value in (document.value or {}).items() if key != "$schema"}
    types, given = param_types_of(document), {**(params or {}), **(param_texts or {})}
    declared = declared_params(document) | {name: kind.example for name, kind in types.items()}
    apply_params(document, params or {}, param_texts or {}, declared)
    apply_overrides(document, overrides or {})
    if document.value.get("jobs") is None:
        loaded = _load_one(document, constants, None)
    else:
        loaded = _load_workflow(document, constants)
    specs = [job.spec for job in loaded.jobs.values()] or [loaded.spec]
    swept = {name for spec in specs if spec.sweep for name in spec.sweep.params}
    message = "is swept, so it cannot be given one value; change the sweep in the file"
    refuse(document, (Problem(("params", name), message) for name in given if name in swept))
    referenced = {name.removeprefix("workflow.") for spec in specs for name in references_in(spec)}
    loaded.warnings.extend(_check_unused(document, loaded.spec, declared, referenced))
    return loaded


def load_part(document: Document, workflow_params: Mapping[str, Any]) -> LoadedJob:
    """Loads one site's roles of a federated job. References to the site and the project are not checked."""
    workflow = NativeSpec.model_construct(roles={}, params=dict(workflow_params))
    return _load_one(document, None, workflow, is_part=True)


def param_types_of(document: Document) -> dict[str, ParamType]:
    if not (isinstance(document.value, dict) and "param_types" in document.value):
        return {}
    types_alone = replace(document, value={"param_types": document.value["param_types"]})
    return validate(Typed, types_alone).param_types


def _load_one(
    document: Document, constants: Constants | None, workflow: NativeSpec | None, *, is_part: bool = False
) -> LoadedJob:
    written = validate(JobSpec, document)
    refuse(document, checks.shape_problems(written))
    if workflow is None:
        _refuse_keys(document, written, workflows.STEP_KEYS, "works only in a workflow, under `jobs`")
    elif written.jobs is not None:
        refuse(document, [Problem(("jobs",), "a workflow cannot hold another")])
    elif written.service is not None:
        refuse(document, [Problem(("service",), "never ends, so it cannot be a job of a workflow")])
    spec = expand(written, name=_default_name(document, written))
    both = (name for name in spec.param_types if spec.sweep and name in spec.sweep.params)
    message = "is swept, so the sweep gives its values; remove it from `param_types`"
    refuse(document, (Problem(("param_types", name), message) for name in both))
    refuse(document, type_problems(spec.param_types, spec.params))
    referenced, known = references_in(spec), _known_values(document, spec, constants, workflow)
    refuse(document, sites.problems(written, spec, in_a_workflow=workflow is not None))
    # Each site of a federated job resolves these for its own roles.
    trusted = sites.SITE_PREFIXES if constants is None or spec.is_federated else ()
    later = (
        each
        for each in referenced
        if each.startswith(trusted)
        or (each == MODEL and spec.service and spec.service.model)
        or (workflow and workflows.JOB_REFERENCE.fullmatch(each))
    )
    swept = {f"params.{name}": each for name, each in spec.sweep.grid_point(0).items()} if spec.sweep else {}
    scope = scope_of(spec, None, known | dict.fromkeys(later, 0) | swept)
    refuse(document, checks.problems(written, spec, scope, is_part=is_part))
    warnings = list(checks.warnings(written, spec))
    unused = (name.removeprefix("params.") for name in swept if name not in referenced)
    warnings += [Problem(("sweep", "params", name), "nothing in the job refers to it") for name in unused]
    messages = [f"{document.where(path)}: {text}" for path, text in warnings]
    used = {name: known[name] for name in referenced if name in known}
    return LoadedJob(spec, messages, document, written, used)


def _load_workflow(document: Document, constants: Constants | None) -> LoadedJob:
    given = document.value["jobs"]
    written = validate(JobSpec, replace(document, value={**document.value, "jobs": None}))
    own = (*ROLE_SHORTHAND, "roles", "object", "sweep", *workflows.STEP_KEYS)
    _refuse_keys(document, written, own, "cannot be used with `jobs`; move it into a job")
    if not (isinstance(given, dict) and 0 < len(given) <= workflows.MAX_JOBS):
        lines = "lines such as `train: {command: python train.py}`"
        refuse(document, [Problem(("jobs",), f"expected from 1 to {workflows.MAX_JOBS:,} {lines}")])
    refuse(document, workflows.sharing_problems(document.value))
    validate(JobSpec, replace(document, value={"jobs": dict.fromkeys(given, _ANY_JOB)}))
    spec = expand(written, name=_default_name(document, written, "workflow")).model_copy(update={"roles": {}})
    refuse(document, type_problems(spec.param_types, spec.params))
    _known_values(document, spec, constants, None)
    jobs = {}
    for name, job in given.items():
        part = document.part(("jobs", name), workflows.with_shared_keys(document.value, name, job))
        jobs[name] = _load_one(part, constants, spec)
    refuse(document, workflows.graph_problems({name: job.spec for name, job in jobs.items()}))
    return LoadedJob(spec, [], document, written, jobs=jobs)


def _known_values(
    document: Document, spec: NativeSpec, constants: Constants | None, workflow: NativeSpec | None
) -> dict[str, Any]:
    known = {f"workflow.params.{name}": each for name, each in (workflow.params if workflow else {}).items()}
    try:
        known |= constants(spec.project) if constants else {}
    except NotFound as error:
        refuse(document, [Problem(("project",), str(error))])
    return known


def _refuse_keys(document: Document, written: JobSpec, keys: Collection[str], message: str) -> None:
    given = (key for key in keys if getattr(written, key) not in (getattr(_ANY_JOB, key), {}))
    refuse(document, (Problem((key,), message) for key in given))


def _check_unused(
    document: Document, spec: NativeSpec, declared: Collection[str], referenced: Collection[str]
) -> list[str]:
    """Reports the params that were given but are neither declared nor used, since they are likely typos."""
    unused = [name for name in spec.params if name not in declared and f"params.{name}" not in referenced]
    if declared:
        advice = ((name, suggest(name, declared, "params")) for name in unused)
        refuse(document, (Problem(("params", name), f"unknown param; {each}") for name, each in advice))
    return [f"{document.where(('params', name))}: nothing in the job refers to it" for name in unused]


def _default_name(document: Document, spec: JobSpec, otherwise: str = "job") -> str:
    """Returns the file's name or, with no file, the name of the script or program that runs."""
    if document.lines:
        name = PurePath(document.name).stem
    else:
        command = spec.command or ""
        words = command.split() if isinstance(command, str) else command
        scripts = [word for word in words if word.endswith((".py", ".sh"))]
        name = PurePath(next(iter(scripts + words), "")).stem
    return re.sub(r"[^\w.-]+", "-", name).strip("-")[:63] or otherwise


_ANY_JOB = JobSpec()
