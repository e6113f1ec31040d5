import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from rota.errors import InvalidInput, NotFound
from rota.formats.fedlearner.fields import Config, JobDefinition, Template
from rota.formats.fedlearner.names import ROOTS, Names, Uses
from rota.formats.fedlearner.templates import manifest_from
from rota.formats.fedlearner.values import BadValue, TemplateError, Unresolved, Values, checked
from rota.formats.fedlearner.variables import settings_of
from rota.formats.translation import Translation, without_empty
from rota.spec.fields import AN_IDENTIFIER, IDENTIFIER
from rota.spec.objects import templates_of
from rota.spec.references.syntax import Scope
from rota.spec.sites import ALL
from rota.spec.workflows import ancestors
from rota.spec.yaml.document import KeyPath
from rota.spec.yaml.problems import Problem, refuse
from rota.spec.yaml.scalars import as_text
from rota.text import quote, suggest

_ON_COMPLETE = (None, "ON_COMPLETE", "UNSPECIFIED", 0, 1)
_MAX_LISTED = 40


def translate(work: Translation) -> None:
    if "config" in work.source.value:
        _Workflow(work, work.read(Template, work.source.value), ("config",)).translate()
    else:
        _Workflow(work, Template(config=work.read(Config, work.source.value)), ()).translate()


@dataclass
class _Workflow:
    work: Translation
    template: Template
    root: KeyPath
    values: Values = field(default_factory=Values)
    uses: Uses = field(default_factory=Uses)
    needs: dict[str, list[str]] = field(default_factory=dict)
    blockers: list[tuple[KeyPath, str]] = field(default_factory=list)
    """These problems leave the file valid, but stop it from being submitted."""

    def __post_init__(self) -> None:
        config, file = self.template.config, PurePath(self.work.source.name).stem
        definitions = enumerate(config.job_definitions)
        self.jobs = {(*self.root, "job_definitions", at): job for at, job in definitions}
        alias = config.group_alias or self.template.group_alias
        name = self.template.name or alias or file
        self.about = {"name": name, "comment": self.template.comment, "group_alias": alias}
        self.federated = [path for path, job in self.jobs.items() if job.is_federated]
        plain_alias = re.sub(r"^[^A-Za-z]+|[^\w-]+", "-", alias, flags=re.ASCII)
        self.alias = plain_alias.strip("-")[:63] or "fedlearner"
        self.project = self.work.project or (self.alias if self.federated else None)

    def translate(self) -> None:
        work = self.work
        self._read_dependencies()
        manifests = self._evaluate()
        self._report_blockers()
        self._report_differences()
        work.put(("name",), self.about["name"], ("name",))
        work.put(("description",), " ".join(self.template.comment.split())[:255] or None, ("comment",))
        if self.federated:
            work.job |= {"project": self.project, "sites": ALL}
        params = {
            reference.removeprefix("params."): value
            for reference, value in self.values.known.items()
            if reference.startswith("params.") and reference not in self.values.resolved
        }
        if params:
            work.job["params"] = params
        jobs = self.jobs.items()
        work.job["jobs"] = {job.name: self._job(path, job, manifests[job.name]) for path, job in jobs}

    def _read_dependencies(self) -> None:
        for path, job in self.jobs.items():
            if not re.fullmatch(IDENTIFIER, job.name):
                self.work.refuse((*path, "name"), f"expected {AN_IDENTIFIER}, not {quote(job.name)}")
            if job.name in self.needs:
                self.work.refuse((*path, "name"), f"another job is also called {job.name}; rename one")
            self.needs[job.name] = list(dict.fromkeys(each.source for each in job.dependencies))
            self.work.trace(("jobs", job.name, "needs"), (*path, "dependencies"))
        for path, job in self.jobs.items():
            for at, each in enumerate(job.dependencies):
                here = (*path, "dependencies", at)
                if each.source not in self.needs:
                    advice = suggest(each.source, self.needs, "jobs")
                    self.work.refuse((*here, "source"), f"there is no job {quote(each.source)}; {advice}")
                if each.type not in _ON_COMPLETE:
                    self.work.warn((*here, "type"), f"counts as ON_COMPLETE, not as {quote(each.type)}")

    def _evaluate(self) -> dict[str, dict[str, Any] | None]:
        """Returns each job's manifest, or None for one that cannot be evaluated yet."""
        given, config = dict(self.work.params), self.template.config
        self.work.params.clear()
        declared = {f"{job.name}.{each.name}" for job in config.job_definitions for each in job.variables}
        outside = {
            name: given.pop(name)
            for name in list(given)
            if name.partition(".")[0] in ROOTS and "." in name and name not in declared
        }
        try:
            checked(as_text([outside, self.about]))
        except TemplateError as error:
            self.work.refuse((), f"its name, its comment or a --param {error}")
        settings = settings_of(self.work, config, self.root, given, self.values)
        constants, found = self._constants() or {}, dict[str, dict[str, Any] | None]()
        for path, job in self.jobs.items():
            names = Names(job.name, self.about, settings, outside, constants, self.values, self.uses)
            here = (*path, "yaml_template")
            try:
                found[job.name] = self._manifest(here, job, names)
            except (Unresolved, TemplateError) as error:
                if not (isinstance(error, Unresolved) or (isinstance(error, BadValue) and names.empty)):
                    self.work.refuse(here, str(error))
                # The template may well be right once its variables have values.
                cause = f" (with no value for {_listed(names.empty)})" if isinstance(error, BadValue) else ""
                found[job.name] = None
                self.blockers.append((here, f"cannot run yet: {error}{cause}"))
        for name in sorted(outside.keys() - self.uses.given) if not self.blockers else ():
            raise InvalidInput(f"--param {quote(name)[1:-1]}: no template refers to it")
        return found

    def _constants(self) -> Scope | None:
        try:
            return self.work.constants(self.project) if self.work.constants else None
        except NotFound as error:
            if self.work.project:
                raise InvalidInput(f"--project: {error}") from None
            advice = f"give --project, or make a project called {self.project}, after its group_alias"
            path = (*self.federated[0], "is_federated")
            self.work.refuse(path, f"needs a project with the other party's site; {advice}")

    def _manifest(self, path: KeyPath, job: JobDefinition, names: Names) -> dict[str, Any]:
        manifest = manifest_from(job.yaml_template, names)
        try:
            if not any(each.replicas for each in templates_of(manifest)):
                raise BadValue("has no pod template with any replicas, so there is nothing to run")
        except ValueError as error:
            raise BadValue(str(error)) from None
        if not isinstance(metadata := manifest.setdefault("metadata", {}), dict):
            raise TemplateError("expected its `metadata` to be a mapping")
        if metadata.get("name") not in (None, name := names.name_of(job.name)):
            self.work.warn(path, "its metadata.name is not self.name, and Rota names the object that")
        if metadata.pop("namespace", None):
            self.work.warn(path, "its metadata.namespace is left out, since `kubernetes.namespace` decides")
        metadata["name"] = name
        self._wait_for(names.named_jobs, path, job.name)
        return manifest

    def _wait_for(self, named: list[str], path: KeyPath, job: str) -> None:
        """Makes a job wait for those it names, since a name holds an id that only later jobs are given."""
        before = ancestors(job, self._needs_of)
        for other in (other for other in dict.fromkeys(named) if other not in before):
            if job in (earlier := ancestors(other, self._needs_of)):
                advice = "name only earlier jobs"
                raise Unresolved(f"refers to the name of {other}, which runs after it; {advice}")
            self.work.warn(path, f"refers to the name of {other}, so it waits for that job too")
            self.needs[job].append(other)
            before |= earlier

    def _needs_of(self, job: str) -> list[str]:
        self.values.spend(len(self.needs[job]))
        return self.needs[job]

    def _report_blockers(self) -> None:
        work, uses, known = self.work, self.uses, self._constants()
        missing = (name for name, key in uses.site_variables.items() if f"site.{key}" not in (known or {}))
        if wanted := _listed(f"{name} (as {uses.site_variables[name]})" for name in sorted(missing)):
            command = f"rota project set {self.project or 'PROJECT'} NAME=VALUE"
            advice = f"set each with `{command}`, or under `site` in the server's settings"
            self.blockers.insert(0, (self.root, f"needs the project and system variables {wanted}; {advice}"))
        if uses.unset:
            message = f"{_listed(uses.unset)}; give each with --param NAME=VALUE, which may be empty"
            self.blockers.insert(0, (self.root, f"has required variables with no value: {message}"))
        if known is not None:
            refuse(work.source, (Problem(*each) for each in self.blockers))
        for path, message in self.blockers:
            work.warn(path, f"before it can be submitted, it {message}" if path == self.root else message)

    def _report_differences(self) -> None:
        work, uses, root = self.work, self.uses, self.root
        if fixed := _listed(name for name, each in uses.unset.items() if each in self.values.resolved):
            problem = f"computes with {fixed}, so a converted file keeps what it has now"
            work.warn(root, f"{problem}; give them first")
        if uses.taken_as_unset and work.constants is None:
            message = "they count as unset, unless --param or the server gives them"
            work.warn(root, f"may use the variables {_listed(sorted(uses.taken_as_unset))}; {message}")
        if uses.replaced:
            message = _listed(f"{name} ({setting})" for name, setting in sorted(uses.replaced.items()))
            work.warn(root, f"the server's settings take the place of {message}")
        if self.federated:
            work.warn(
                (*self.federated[0], "is_federated"),
                "each job, federated or not, starts and ends with its namesake in the template "
                f"{self.alias}, which the other sites of the project {self.project} must publish; "
                "they read or write a variable only once `rota project set --access` lets them",
            )

    def _job(self, path: KeyPath, job: JobDefinition, manifest: dict[str, Any] | None) -> dict[str, Any]:
        kind = job.type if job.job_type == "UNSPECIFIED" else job.job_type
        keys = {
            "needs": self.needs[job.name],
            "manual": job.is_manual,
            "labels": kind != "UNSPECIFIED" and {"job_type": kind},
        }
        native = without_empty(keys)
        if manifest is None:
            command = f"echo 'the yaml_template of {job.name} was not converted' >&2; exit 1"
            return native | {"command": command}
        try:
            filled = self._with_references(manifest)
        except TemplateError as error:
            self.work.refuse((*path, "yaml_template"), str(error))
        template = {"template": self.alias} if self.federated else {}
        return native | {"object": template | {"manifest": filled}}

    def _with_references(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._with_references(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._with_references(item) for item in value]
        return self.values.native(value) if isinstance(value, str) else value


def _listed(names: Iterable[str]) -> str:
    distinct = [quote(name)[1:-1] if not name.isprintable() else name[:200] for name in dict.fromkeys(names)]
    return ", ".join(distinct[:_MAX_LISTED]) + (", ..." if len(distinct) > _MAX_LISTED else "")
