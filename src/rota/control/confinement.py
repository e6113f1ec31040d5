"""Decides what another site's job may reach here, from its project's variables and grants."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import Connection

from rota import wire
from rota.backends.capabilities import Confinement, SameMachine, UnixAccounts, require
from rota.control.context import Context
from rota.errors import Conflict
from rota.lifecycle.federated_model import Reach
from rota.lifecycle.model import Job
from rota.spec.references.validation import references_in
from rota.spec.variables import Variable
from rota.store.federation import projects
from rota.store.federation.projects import Project

_HOW = {
    "namespaces": "in namespaces",
    "landlock": "by Landlock",
    "pods": "in pods, whose egress is limited only if the cluster enforces NetworkPolicies",
}


def reach_of(context: Context, project: Project, job: Job) -> Reach:
    """Returns what the job may reach. Raises Conflict if it must be confined and cannot be."""
    grants = project.grants
    if grants["unconfined"]:
        return Reach(why_not=f"an administrator has opted {project.name} out of it")
    try:
        method = require(context.backend, Confinement).confinement(job, has_network=grants["network"])
    except Conflict as error:
        if job.unix_user:
            return Reach(why_not=str(error))
        raise Conflict(
            f"another site's job must be confined, and {error}; an administrator removes the cause, or "
            f"opts out with `rota project edit {project.name} --unconfined`"
        ) from None
    if method == "pods":
        return Reach(confined_by=method, network=grants["network"])
    read = {*bound_paths(project), *grants["read"], *_from_the_settings(context, project, job)}
    return Reach(
        confined_by=method,
        read=sorted(read - {*grants["write"]}),
        write=grants["write"],
        network=grants["network"],
    )


def decide(context: Context, connection: Connection, job: Job) -> None:
    """Sets the job's reach before each attempt, so that a revoked grant holds for no later one."""
    if job.federation_spec and job.federation_status and not job.federation_spec.is_coordinator:
        project = projects.load(connection, job.federation_spec.project)
        job.federation_status.reach = reach_of(context, project, job)


def for_a_reviewer(context: Context, job: Job) -> tuple[wire.Reach | None, list[str]]:
    """Returns what the job would reach if it started now, and warnings."""
    if not job.federation_spec or job.federation_spec.is_coordinator or not job.spec.roles:
        return None, []
    with context.stores.database.read() as connection:
        project = projects.find(connection, job.federation_spec.project)
    try:
        reach = job.reach if project is None or job.is_final else reach_of(context, project, job)
    except Conflict as error:
        return None, [f"It cannot start: {error}."]
    if reach is None:
        return None, []
    shown = wire.Reach(
        confined_by=reach.confined_by, read=reach.read, write=reach.write, network=reach.network
    )
    if reach.confined_by:
        backend = context.backend
        link = isinstance(backend, SameMachine) and not job.is_final and backend.link_out_of(job, reach)
        warnings = [f"It cannot start: {link}."] if link else []
        if reach.network:
            warnings.append("It has the network, and so can send out whatever it reads.")
        return shown, warnings
    if job.unix_user or not isinstance(context.backend, SameMachine):
        can = f"and all that {job.unix_user} may read" if job.unix_user else "and its volumes"
    else:
        can = "and all that the server's own Unix user may read, such as this site's key"
    return shown, [f"It is not confined, since {reach.why_not}. It reaches the network, {can}."]


def diagnose(context: Context) -> Iterator[wire.Check]:
    """Yields a check for `rota doctor` for each project that this site shares with another."""
    with context.stores.database.read() as connection:
        shared = [each for each in projects.listing(connection) if each.partners]
    for project in shared:
        name, grants = f"project {project.name}", project.grants
        if grants["unconfined"]:
            yield wire.Check(name=name, result="warning", message="other sites' jobs are not confined")
            continue
        try:
            method = require(context.backend, Confinement).confinement(None, has_network=grants["network"])
        except Conflict as error:
            runs = project.unix_user and isinstance(context.backend, UnixAccounts)
            fate = f"run unconfined as {project.unix_user}" if runs else "are refused"
            message = f"other sites' jobs {fate}, since {error}"
            yield wire.Check(name=name, result="warning" if runs else "problem", message=message)
        else:
            yield wire.Check(name=name, result="ok", message=f"other sites' jobs are confined {_HOW[method]}")


def bound_paths(project: Project) -> list[str]:
    """Returns the paths in a project's variables. Of a peer-writable one, only this site's choices count."""
    values: list[Any] = []
    for each in project.variables.values():
        is_ours = each.access != "peer_writable"
        values += [each.value] if is_ours else (each.bounds and each.bounds.choices) or []
    return sorted(set(filter(_is_a_path, values)))


def expand_home(context: Context, variable: Variable) -> Variable:
    """Expands a leading `~`, which a shell leaves alone in quotes, and a confined task would misread."""
    value, is_free = variable.value, variable.access != "peer_writable" and not variable.bounds
    is_in_home = isinstance(value, str) and value.startswith("~/")
    if is_free and is_in_home and isinstance(context.backend, SameMachine):
        return variable.model_copy(update={"value": os.path.expanduser(value)})
    return variable


def _from_the_settings(context: Context, project: Project, job: Job) -> Iterator[str]:
    """Yields the paths in the server's `site` values that the job names. They serve every project."""
    values: Mapping[str, Any] = context.options.site_values
    named = set(references_in(job.spec))
    for name, value in values.items():
        if f"site.{name}" in named and name not in project.variables and _is_a_path(value):
            yield value


def _is_a_path(value: object) -> bool:
    return isinstance(value, str) and os.path.isabs(value) and bool(value.strip("/"))
