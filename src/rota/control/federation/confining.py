"""Decides what another site's job may reach here, from its project's variables and grants."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import Connection

from rota import wire
from rota.control.engine import Engine
from rota.errors import Conflict
from rota.lifecycle.federated.model import Reach
from rota.lifecycle.model import Job
from rota.spec.referring import references_in
from rota.spec.variables import Variable
from rota.store import projects
from rota.store.projects import Project

_HOW = {
    "namespaces": "in namespaces",
    "landlock": "by Landlock",
    "pods": "in pods, whose egress is limited only if the cluster enforces NetworkPolicies",
}


def reach_of(engine: Engine, project: Project, job: Job) -> Reach:
    """Raises Conflict if the job may not run, since nothing would keep it from the site's files."""
    grants = project.grants
    if grants["unconfined"]:
        return Reach(why_not=f"an administrator has opted {project.name} out of it")
    try:
        method = engine.backend.confinement(job, has_network=grants["network"])
    except Conflict as obstacle:
        if job.unix_user:
            return Reach(why_not=str(obstacle))
        raise Conflict(
            f"another site's job must be confined, and {obstacle}; an administrator removes the cause, or "
            f"opts out with `rota project edit {project.name} --unconfined`"
        ) from None
    if method == "pods":
        return Reach(confined_by=method, network=grants["network"])
    read = {*bound_paths(project), *grants["read"], *_from_the_settings(engine, project, job)}
    return Reach(
        confined_by=method,
        read=sorted(read - {*grants["write"]}),
        write=grants["write"],
        network=grants["network"],
    )


def decide(engine: Engine, connection: Connection, job: Job) -> None:
    """Runs before each attempt, so that a grant which is taken back holds for no later one."""
    if job.pact and job.accord and not job.pact.leads:
        job.accord.reach = reach_of(engine, projects.load(connection, job.pact.project), job)


def for_a_reviewer(engine: Engine, job: Job) -> tuple[wire.Reach | None, list[str]]:
    """Returns what the job would reach if it started now, and warnings."""
    if not job.pact or job.pact.leads or not job.spec.roles:
        return None, []
    with engine.stores.database.read() as connection:
        project = projects.find(connection, job.pact.project)
    try:
        reach = job.reach if project is None or job.is_final else reach_of(engine, project, job)
    except Conflict as error:
        return None, [f"It cannot start: {error}."]
    if reach is None:
        return None, []
    told = wire.Reach(
        confined_by=reach.confined_by, read=reach.read, write=reach.write, network=reach.network
    )
    if reach.confined_by:
        link = None if job.is_final else engine.backend.link_out_of(job, reach)
        warnings = [f"It cannot start: {link}."] if link else []
        return told, warnings + ["It has the network, and so can send out whatever it reads."] * reach.network
    if job.unix_user or engine.backend.name != "local":
        can = f"and all that {job.unix_user} may read" if job.unix_user else "and its volumes"
    else:
        can = "and all that the server's own Unix user may read, such as this site's key"
    return told, [f"It is not confined, since {reach.why_not}. It reaches the network, {can}."]


def examine(engine: Engine) -> Iterator[wire.Check]:
    """For `rota doctor`, which says nothing of it to a site that works with no other."""
    with engine.stores.database.read() as connection:
        shared = [each for each in projects.listing(connection) if each.partners]
    for project in shared:
        name, grants = f"project {project.name}", project.grants
        if grants["unconfined"]:
            yield wire.Check(name=name, result="warning", message="other sites' jobs are not confined")
            continue
        try:
            method = engine.backend.confinement(None, has_network=grants["network"])
        except Conflict as obstacle:
            runs = project.unix_user and engine.backend.name == "local"
            fate = f"run unconfined as {project.unix_user}" if runs else "are refused"
            message = f"other sites' jobs {fate}, since {obstacle}"
            yield wire.Check(name=name, result="warning" if runs else "problem", message=message)
        else:
            yield wire.Check(name=name, result="ok", message=f"other sites' jobs are confined {_HOW[method]}")


def bound_paths(project: Project) -> list[str]:
    """A value that a peer may write opens nothing, unless it is one of the choices that this site gave."""
    values: list[Any] = []
    for each in project.variables.values():
        is_ours = each.access != "peer_writable"
        values += [each.value] if is_ours else (each.bounds and each.bounds.choices) or []
    return sorted(set(filter(_is_a_path, values)))


def with_the_home(engine: Engine, variable: Variable) -> Variable:
    """A shell leaves the `~` of `data='~/scans'` alone, and a confined task has another home."""
    value, is_free = variable.value, variable.access != "peer_writable" and not variable.bounds
    if engine.backend.name == "local" and is_free and isinstance(value, str) and value.startswith("~/"):
        return variable.model_copy(update={"value": os.path.expanduser(value)})
    return variable


def _from_the_settings(engine: Engine, project: Project, job: Job) -> Iterator[str]:
    """The server's own values serve every project, so only those that the job names are opened."""
    values: Mapping[str, Any] = engine.options.site_values
    named = set(references_in(job.spec))
    for name, value in values.items():
        if f"site.{name}" in named and name not in project.variables and _is_a_path(value):
            yield value


def _is_a_path(value: object) -> bool:
    return isinstance(value, str) and os.path.isabs(value) and bool(value.strip("/"))
