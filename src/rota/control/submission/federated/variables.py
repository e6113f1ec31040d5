"""Resolves the `site.`, `sites.` and `project.` references at this site."""

from collections.abc import Mapping
from typing import Any, NoReturn

from sqlalchemy import Connection

from rota.errors import Conflict
from rota.spec.variables import Variable
from rota.store import site
from rota.store.federation.projects import Project


def own_name(connection: Connection) -> str:
    return site.find(connection, site.NAME) or nameless()


def nameless() -> NoReturn:
    raise Conflict("this site has no name yet; an administrator gives it one with `rota site init NAME`")


def scope_of(settings: Mapping[str, Any], project: Project | None, here: str | None) -> dict[str, Any]:
    """Returns each reference's value. A project's variables override the server's `settings`."""
    scopes = {"site": dict(settings)}
    if project:
        own = _values(project.variables)
        scopes |= {f"sites.{name}": _values(project.sites[name].variables) for name in project.partners}
        scopes |= {f"sites.{here}": _values(shared(project.variables))} if here else {}
        scopes["site"] |= own
        scopes["project.params"] = scopes.get(f"sites.{project.host}", {}) | own
    return {f"{prefix}.{name}": value for prefix, scope in scopes.items() for name, value in scope.items()}


def shared(variables: Mapping[str, Variable]) -> dict[str, Variable]:
    visible = "peer_readable", "peer_writable"
    return {name: each for name, each in variables.items() if each.access in visible}


def writable(variables: Mapping[str, Variable]) -> dict[str, Variable]:
    return {name: each for name, each in variables.items() if each.access == "peer_writable"}


def references_to(name: str) -> list[str]:
    """Returns every reference by which a job can get a writable variable's value."""
    return [*written_as(name), f"params.{name}", f"workflow.params.{name}"]


def written_as(name: str) -> list[str]:
    """Returns the references to a variable whose value a param of the same name replaces."""
    return [f"site.{name}", f"project.params.{name}"]


def written_by(params: Mapping[str, Any], variables: Mapping[str, Variable]) -> dict[str, Any]:
    """Returns the writable variables that params override. Raises ValueError if one is out of bounds."""
    written: dict[str, Any] = {}
    for name, variable in writable(variables).items():
        if name in params:
            if problem := variable.problem_with(params[name]):
                raise ValueError(f"{name}: {problem}")
            written |= dict.fromkeys(written_as(name), params[name])
    return written


def _values(variables: Mapping[str, Variable]) -> dict[str, Any]:
    return {name: each.value for name, each in variables.items()}
