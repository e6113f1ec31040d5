"""What `workflow`, `self`, `project` and `system` stand for in a template."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from rota.formats.fedlearner.values import Mistake, NotYet, Values, checked, hole
from rota.formats.fedlearner.variables import NO_VALUE, Setting, parsed
from rota.spec.references import Scope
from rota.spec.scalars import as_text
from rota.text import quote, suggest

ROOTS = ("workflow", "self", "project", "system")
OF_THE_SITE: dict[str, tuple[Any, str]] = {
    "system.variables.namespace": ("", "kubernetes.namespace"),
    "project.variables.namespace": ("", "kubernetes.namespace"),
    "system.variables.labels": ({}, "Rota's own labels"),
    "system.variables.envs_list": ([], "kubernetes.env"),
    "system.variables.volumes_list": ([], "kubernetes.volumes"),
    "system.variables.volume_mounts_list": ([], "kubernetes.volumes"),
}
"""Rota gives every pod these by itself, so a template need add nothing."""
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
_KEY = re.compile(r"[\w][\w./-]{0,126}")


@dataclass(frozen=True)
class Group:
    """A name that only leads to others, as `workflow.jobs` does."""

    path: tuple[str, ...]

    def __str__(self) -> str:
        return re.sub(r"(?<=^project\.participants)\.(\d+)", r"[\1]", ".".join(self.path))


@dataclass
class Uses:
    """What a file's templates have asked for."""

    of_the_site: dict[str, str] = field(default_factory=dict)
    """The site's variable that stands for each name."""
    replaced: dict[str, str] = field(default_factory=dict)
    """What Rota has in place of each name."""
    taken_as_unset: set[str] = field(default_factory=set)
    unset: dict[str, str] = field(default_factory=dict)
    """The reference that stands for each required variable with no value."""
    given: set[str] = field(default_factory=set)


@dataclass
class Names:
    """For one job's template."""

    job: str
    workflow: dict[str, str]
    settings: dict[str | None, dict[str, Setting]]
    """By job. The workflow's own are under None."""
    given: dict[str, Any]
    """By their whole names, such as `system.version`."""
    constants: Scope | None
    values: Values
    uses: Uses
    named_jobs: list[str] = field(default_factory=list)
    empty: list[str] = field(default_factory=list)
    """The variables with no value that it has read."""

    def step(self, group: Group, key: str) -> Any:
        here = Group((*group.path, key))
        match here.path:
            case ("self", *rest):
                return self._of_a_job(self.job, rest, here)
            case ("workflow", "jobs", job, *rest):
                if job not in self.settings:
                    jobs = filter(None, self.settings)
                    raise Mistake(f"there is no job {quote(job)}; {suggest(job, jobs, 'jobs')}")
                return self._of_a_job(job, rest, here)
            case ("workflow", "variables", name):
                return self._variable(None, name)
            case (_, "variables") | ("workflow", "jobs") | ("project", "participants"):
                return here
            case ("project", "participants", number) if number.isdecimal():
                return here
        return self._outside(here)

    def get(self, group: Group, key: str, default: Any) -> Any:
        match group.path:
            case ("system" | "project", "variables"):
                name = f"{group}.{key}"
                if not (name in self.given or name in OF_THE_SITE or f"site.{key}" in (self.constants or {})):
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
        """It is the same at every site, since the job's id is."""
        reference = "job.id" if job == self.job else f"jobs.{job}.id"
        self.values.unknown[reference] = (
            "computes with a job's name, which Rota knows only once the job exists"
        )
        self.named_jobs += [job] * (job != self.job)
        return f"rota-{hole(reference)}-{job.lower().replace('_', '-').rstrip('-')}"

    def _of_a_job(self, job: str, rest: list[str], here: Group) -> Any:
        match rest:
            case [] | ["variables"]:
                return here
            case ["name"]:
                return self.name_of(job)
            case ["variables", name]:
                return self._variable(job, name)
        return self._outside(here)

    def _variable(self, job: str | None, name: str) -> Any:
        if (setting := self.settings[job].get(name)) is None:
            advice = suggest(name, self.settings[job], "variables")
            raise Mistake(f"{job or 'the workflow'} has no variable {quote(name)}; {advice}")
        value = setting.value
        if setting.is_unset and _KEY.fullmatch(name):
            if f"site.{name}" not in (self.constants or {}):
                self.uses.unset[setting.param] = f"site.{name}"
                self.empty.append(setting.param)
                self.values.known[f"site.{name}"] = value
            return self._of_the_site(name)
        self.empty += [setting.param] * (value in NO_VALUE)
        if setting.may_be_a_param and _KEY.fullmatch(setting.param):
            self.values.known[f"params.{setting.param}"] = value
            return hole(f"params.{setting.param}")
        return value

    def _outside(self, here: Group) -> Any:
        """What Fedlearner's own database or settings would hold."""
        name = str(here)
        if name in self.given:
            self.uses.given.add(name)
            value = self.given[name]
            self.values.spend(len(as_text(value)))
            return parsed(value, name) if isinstance(value, str) and value.startswith(("[", "{")) else value
        if name in OF_THE_SITE:
            nothing, self.uses.replaced[name] = OF_THE_SITE[name]
            return nothing
        match here.path:
            case ("system", "basic_envs" | "basic_envs_list" as spelling):
                self.uses.replaced[name] = "kubernetes.env, for the DB_, ES_, ETCD_ and KVSTORE_ variables"
                return _BASIC_ENVS if spelling.endswith("list") else json.dumps(_BASIC_ENVS)[1:-1]
            case ("system", "version" as key) | ("system" | "project", "variables", key):
                pass
            case ("project", "participants", number, "egress_host" | "egress_domain" as key):
                key += f"_{number}" * (number != "0")
            case ("project", "name" | "id" | "token" | "comment" as column):
                key = f"project_{column}"
            case ("workflow", column) if column in self.workflow:
                return self.workflow[column]
            case ("workflow", "uuid" | "id" | "creator") | (*_, "id" | "job_type"):
                raise NotYet(f"refers to {name}, which Rota does not have; give it with --param {name}=VALUE")
            case _:
                raise Mistake(f"{quote(name)} is not a name that Rota knows of Fedlearner")
        if not _KEY.fullmatch(key):
            raise NotYet(
                f"refers to {quote(name)}, which no site's variable can be called; give it with --param"
            )
        self.uses.of_the_site[name] = key
        self.values.unknown[f"site.{key}"] = (
            f"computes with {name}, which has no value here; give it with --param {name}=VALUE"
        )
        return self._of_the_site(key)

    def _of_the_site(self, key: str) -> Any:
        if (value := (self.constants or {}).get(f"site.{key}")) is not None:
            self.values.spend(len(checked(as_text(value))))
            self.values.known[f"site.{key}"] = value
        return value if isinstance(value, list | dict) else hole(f"site.{key}")
