from collections.abc import Collection, Iterator
from typing import Any

from rota.errors import InvalidInput
from rota.spec.checks import role_path
from rota.spec.models import FROM_A_TEMPLATE, JobSpec, NativeSpec, Role
from rota.spec.references.syntax import Scope, scope_of
from rota.spec.references.validation import first_reference_problem, references_in
from rota.spec.workflows import JOB_REFERENCE
from rota.spec.yaml.problems import Problem

ALL, HERE = "all", "here"
SITE_PREFIXES = ("site.", "sites.", "project.")
"""Each site resolves the references with these prefixes for itself."""

SENT_KEYS = {
    *("name", "description", "image", "env", "setup", "code", "params", "secrets", "metrics", "roles"),
    *("retries", "backoff", "timeout", "stall_timeout", "grace", "when", "object", "outputs"),
    *("volumes", "ssh", "infiniband", "host_network", "privileged"),
}
"""Only these keys of a job file are sent to another site, or accepted from one."""
_MAX_SITE_TIMEOUT = 3600
_OTHER_SIDE = "other_side"
_ALLOWED_WITH_TEMPLATE = {
    "command",
    "template",
    "sites",
    "except_sites",
    "replicas",
    "ports",
    "helper",
    "optional",
}


def problems(written: JobSpec, spec: NativeSpec, *, in_a_workflow: bool) -> Iterator[Problem]:
    for name, role in spec.roles.items():
        here = role_path(written, name)
        if spec.is_federated and not (role.sites or spec.sites):
            yield Problem(here, "names no `sites`, though other roles do; say where it runs")
        if role.optional and not (spec.is_federated and spec.min_sites):
            lacking = "`min_sites`, for how many sites must take part" if spec.is_federated else "`sites`"
            yield Problem((*here, "optional"), f"needs {lacking}")
        if role.except_sites and not spec.is_federated:
            yield Problem((*here, "except_sites"), "means nothing without `sites`")
        if role.template:
            yield from (Problem((*here, key), why) for key, why in _template_problems(spec, role))
    if not spec.is_federated:
        if spec.object and spec.object.template:
            yield Problem(("object", "template"), "is another site's, so the job needs `sites`")
        # A workflow shares these keys with all its jobs.
        for key in ("min_sites", "required_sites"):
            if getattr(spec, key) and not in_a_workflow:
                yield Problem((key,), "means nothing without `sites`")
        return
    if spec.project is None:
        yield Problem((), "names `sites`, so it needs a `project` that they are in; see `rota project ls`")
    if spec.sweep:
        yield Problem(("sweep",), "cannot span sites; submit the job once for each value of the param")
    if spec.site_timeout > _MAX_SITE_TIMEOUT:
        problem = "is more than an hour, and sites would keep resources idle that long"
        yield Problem(("site_timeout",), problem)


def _template_problems(spec: NativeSpec, role: Role) -> Iterator[tuple[str, str]]:
    if not (role.sites or spec.sites):
        yield "template", "is another site's, so it needs `sites`; run your own with `rota run template:NAME`"
    if role.command != FROM_A_TEMPLATE:
        yield "command", "cannot be used with `template`, which brings its own"
    for key in role.model_dump(exclude_defaults=True, exclude=_ALLOWED_WITH_TEMPLATE):
        yield key, "is set by the other site's template; remove it"


def expand_sites(named: list[str], here: str, everyone: list[str]) -> list[str]:
    meant = {ALL: everyone, HERE: [here]}
    return list(dict.fromkeys(site for each in named for site in meant.get(each, [each])))


def of_role(spec: NativeSpec, role: Role, here: str, everyone: list[str]) -> list[str]:
    """Returns the sites where a role runs, which may be none."""
    excepted = expand_sites(role.except_sites, here, everyone)
    return [site for site in expand_sites(role.sites or spec.sites, here, everyone) if site not in excepted]


def with_other_sides(spec: NativeSpec, here: str, everyone: list[str]) -> NativeSpec:
    """Runs an object that names a `template` here, and adds a role for what the other sites supply."""
    if not (spec.object and spec.object.template):
        return spec
    roles = {name: role.model_copy(update={"sites": [here]}) for name, role in spec.roles.items()}
    if others := [site for site in expand_sites(spec.sites, here, everyone) if site != here]:
        roles[_OTHER_SIDE] = Role(command=FROM_A_TEMPLATE, template=spec.object.template, sites=others)
    return spec.model_copy(update={"roles": roles})


def with_only(spec: NativeSpec, roles: Collection[str]) -> NativeSpec:
    code, unplaced = spec.role_code, {"sites": [], "except_sites": [], "optional": False}
    kept = {
        name: role.model_copy(update={**unplaced, "code": code.get(name)})
        for name, role in spec.roles.items()
        if name in roles
    }
    return spec.model_copy(update={"roles": kept, "sites": [], "code": None if code else spec.code})


def for_a_peer(spec: NativeSpec, roles: Collection[str]) -> NativeSpec:
    """Returns a peer's part of the spec, without `results` or an object that names a `template`."""
    sent = None if spec.object and spec.object.template else spec.object
    return with_only(spec, roles).model_copy(update={"results": None, "object": sent})


def as_sent(part: NativeSpec, params: Collection[str]) -> dict[str, Any]:
    """Returns the keys to send to a peer, with only these params and none of this site's paths."""
    keys = part.model_dump(mode="json", include=SENT_KEYS, exclude_defaults=True)
    keys["params"] = {name: value for name, value in part.params.items() if name in params}
    for section in (keys, *keys["roles"].values()):
        if "code" in section:
            section["code"] = "."
    return {key: value for key, value in keys.items() if not (key == "roles" and part.object)}


def bind(spec: NativeSpec, known: Scope) -> dict[str, Any]:
    """Returns the values of the spec's references to the site, the project and the workflow."""
    referenced = references_in(spec)
    later = dict.fromkeys(filter(JOB_REFERENCE.fullmatch, referenced), 0)
    if problem := first_reference_problem(spec, scope_of(spec, None, {**known, **later})):
        raise InvalidInput(problem)
    return {name: known[name] for name in referenced if name in known}
