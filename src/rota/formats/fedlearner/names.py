import json
import re
from dataclasses import dataclass, field
from typing import Any

from rota.formats.fedlearner.values import TemplateError, Unresolved, Values, checked, hole
from rota.formats.fedlearner.variables import NO_VALUE, Setting, parsed
from rota.spec.fields import KEY
from rota.spec.references.syntax import Scope
from rota.spec.yaml.scalars import as_text
from rota.text import quote, suggest

ROOTS = ("workflow", "self", "project", "system")
_SITE_DEFAULTS: dict[str, tuple[Any, str]] = {
    "system.variables.namespace": ("", "kubernetes.namespace"),
    "project.variables.namespace": ("", "kubernetes.namespace"),
    "system.variables.labels": ({}, "Rota's own labels"),
    "system.variables.envs_list": ([], "kubernetes.env"),
    "system.variables.volumes_list": ([], "kubernetes.volumes"),
    "system.variables.volume_mounts_list": ([], "kubernetes.volumes"),
}
"""Rota gives every pod these itself, so each is empty here. The second item names Rota's replacement."""
_BASIC_ENVS = [
    *(
        {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}
        for name, path in (("POD_IP", "status.podIP"), ("POD_NAME", "metadata.name"))
    ),
    *(
        {"name": f"{name}_{bound.upper()}", "valueFrom": {"resourceFieldRef": {"resource": f"{bound}s.{of}"}}}
        for bound in ("request", "limit")
        for name, of in (("CPU", "cpu"), ("MEM", "memory"))
    ),
]
_KEY = re.compile(KEY)


@dataclass(frozen=True)
class Namespace:
    """A namespace has no value, and only contains other names, as `workflow.jobs` does."""

    path: tuple[str, ...]

    def __str__(self) -> str:
        return re.sub(r"(?<=^project\.participants)\.(\d+)", r"[\1]", ".".join(self.path))


@dataclass
class Uses:
    site_variables: dict[str, str] = field(default_factory=dict)
    """Maps each name to the site's variable that stands for it."""
    replaced: dict[str, str] = field(default_factory=dict)
    """Maps each name to Rota's replacement for it."""
    taken_as_unset: set[str] = field(default_factory=set)
    unset: dict[str, str] = field(default_factory=dict)
    """Maps each required variable with no value to the reference that stands for it."""
    given: set[str] = field(default_factory=set)


@dataclass
class Names:
    job: str
    workflow: dict[str, str]
    settings: dict[str | None, dict[str, Setting]]
    """The keys are the jobs' names. The workflow's own variables are under None."""
    given: dict[str, Any]
    """The values of --param are keyed by their full names, such as `system.version`."""
    constants: Scope
    values: Values
    uses: Uses
    named_jobs: list[str] = field(default_factory=list)
    empty: list[str] = field(default_factory=list)
    """These variables were read and had no value."""

    def step(self, group: Namespace, key: str) -> Any:
        here = Namespace((*group.path, key))
        match here.path:
            case ("self", *rest):
                return self._job_member(self.job, rest, here)
            case ("workflow", "jobs", job, *rest):
                if job not in self.settings:
                    jobs = filter(None, self.settings)
                    raise TemplateError(f"there is no job {quote(job)}; {suggest(job, jobs, 'jobs')}")
                return self._job_member(job, rest, here)
            case ("workflow", "variables", name):
                return self._variable(None, name)
            case (_, "variables") | ("workflow", "jobs") | ("project", "participants"):
                return here
            case ("project", "participants", number) if number.isdecimal():
                return here
        return self._external(here)

    def get(self, group: Namespace, key: str, default: Any) -> Any:
        match group.path:
            case ("system" | "project", "variables"):
                name = f"{group}.{key}"
                if not (name in self.given or name in _SITE_DEFAULTS or f"site.{key}" in self.constants):
                    self.uses.taken_as_unset.add(name)
                    return default
            case ("workflow", "variables") if key not in self.settings[None]:
                return default
            case ("self", "variables") if key not in self.settings[self.job]:
                return default
            case ("workflow", "jobs", job, "variables") if key not in self.settings[job]:
                return default
            case ("workflow", "jobs") if key not in self.settings:
                return default
        return self.step(group, key)

    def name_of(self, job: str) -> str:
        """Returns the name of a job's object, which is the same at every site because the job's id is."""
        reference = "job.id" if job == self.job else f"jobs.{job}.id"
        why = "computes with a job's name, which Rota knows only once the job exists"
        self.values.unknown[reference] = why
        if job != self.job:
            self.named_jobs.append(job)
        return f"rota-{hole(reference)}-{job.lower().replace('_', '-').rstrip('-')}"

    def _job_member(self, job: str, rest: list[str], here: Namespace) -> Any:
        match rest:
            case [] | ["variables"]:
                return here
            case ["name"]:
                return self.name_of(job)
            case ["variables", name]:
                return self._variable(job, name)
        return self._external(here)

    def _variable(self, job: str | None, name: str) -> Any:
        if (setting := self.settings[job].get(name)) is None:
            advice = suggest(name, self.settings[job], "variables")
            raise TemplateError(f"{job or 'the workflow'} has no variable {quote(name)}; {advice}")
        value = setting.value
        if setting.is_unset and _KEY.fullmatch(name):
            if f"site.{name}" not in self.constants:
                self.uses.unset[setting.param] = f"site.{name}"
                self.empty.append(setting.param)
                self.values.known[f"site.{name}"] = value
            return self._site_variable(name)
        if value in NO_VALUE:
            self.empty.append(setting.param)
        if setting.may_be_a_param and _KEY.fullmatch(setting.param):
            self.values.known[f"params.{setting.param}"] = value
            return hole(f"params.{setting.param}")
        return value

    def _external(self, here: Namespace) -> Any:
        """Resolves a name that Fedlearner would look up in its own database or settings."""
        name = str(here)
        advice = f"give it with --param {name}=VALUE"
        if name in self.given:
            self.uses.given.add(name)
            value = self.given[name]
            self.values.spend(len(as_text(value)))
            return parsed(value, name) if isinstance(value, str) and value.startswith(("[", "{")) else value
        if name in _SITE_DEFAULTS:
            nothing, self.uses.replaced[name] = _SITE_DEFAULTS[name]
            return nothing
        match here.path:
            case ("system", "basic_envs" | "basic_envs_list" as spelling):
                self.uses.replaced[name] = "kubernetes.env, for the DB_, ES_, ETCD_ and KVSTORE_ variables"
                return _BASIC_ENVS if spelling.endswith("list") else json.dumps(_BASIC_ENVS)[1:-1]
            case ("system", "version" as key) | ("system" | "project", "variables", key):
                pass
            case ("project", "participants", number, "egress_host" | "egress_domain" as key):
                if number != "0":
                    key += f"_{number}"
            case ("project", "name" | "id" | "token" | "comment" as column):
                key = f"project_{column}"
            case ("workflow", column) if column in self.workflow:
                return self.workflow[column]
            case ("workflow", "uuid" | "id" | "creator") | (*_, "id" | "job_type"):
                raise Unresolved(f"refers to {name}, which Rota does not have; {advice}")
            case _:
                raise TemplateError(f"{quote(name)} is not a name that Rota knows of Fedlearner")
        if not _KEY.fullmatch(key):
            problem = f"refers to {quote(name)}, which no site's variable can be called"
            raise Unresolved(f"{problem}; give it with --param")
        self.uses.site_variables[name] = key
        self.values.unknown[f"site.{key}"] = f"computes with {name}, which has no value here; {advice}"
        return self._site_variable(key)

    def _site_variable(self, key: str) -> Any:
        if (value := self.constants.get(f"site.{key}")) is not None:
            self.values.spend(len(checked(as_text(value))))
            self.values.known[f"site.{key}"] = value
        return value if isinstance(value, list | dict) else hole(f"site.{key}")
