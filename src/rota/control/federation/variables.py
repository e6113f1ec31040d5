"""What `site.`, `sites.` and `project.` references stand for at this site."""

from collections.abc import Mapping
from typing import Any, NoReturn

from sqlalchemy import Connection

from rota.errors import Conflict
from rota.spec.variables import Variable
from rota.store import site
from rota.store.projects import Project

NAME, IDENTITY = "name", "identity"


def own_name(connection: Connection) -> str:
    return site.find(connection, NAME) or nameless()


def nameless() -> NoReturn:
    raise Conflict("this site has no name yet; an administrator gives it one with `rota site init NAME`")


def scope_of(settings: Mapping[str, Any], project: Project | None, here: str | None) -> dict[str, Any]:
    """`settings` are the server's own values, which a project's go over."""
    scopes = {"site": dict(settings)}
    if project:
        own = _values(project.variables)
        scopes |= {f"sites.{name}": _values(project.sites[name].variables) for name in project.partners}
        scopes |= {f"sites.{here}": _values(shared(project.variables))} if here else {}
        scopes |= {
            "site": scopes["site"] | own,
            "project.params": scopes.get(f"sites.{project.host}", {}) | own,
        }
    return {f"{prefix}.{name}": value for prefix, scope in scopes.items() for name, value in scope.items()}


def shared(variables: Mapping[str, Variable]) -> dict[str, Variable]:
    return {
        name: each for name, each in variables.items() if each.access in ("peer_readable", "peer_writable")
    }


def writable(variables: Mapping[str, Variable]) -> dict[str, Variable]:
    return {name: each for name, each in variables.items() if each.access == "peer_writable"}


def references_to(name: str) -> list[str]:
    """All the ways in which a job can come by a writable variable's value."""
    return [*written_as(name), f"params.{name}", f"workflow.params.{name}"]


def written_as(name: str) -> list[str]:
    """The references to a variable whose value a param of its name replaces."""
    return [f"site.{name}", f"project.params.{name}"]


def written_by(params: Mapping[str, Any], variables: Mapping[str, Variable]) -> dict[str, Any]:
    """A param that is named as a writable variable writes it, for that job. ValueError if it may not."""
    written: dict[str, Any] = {}
    for name, variable in writable(variables).items():
        if name in params:
            if objection := variable.objection(params[name]):
                raise ValueError(f"{name}: {objection}")
            written |= dict.fromkeys(written_as(name), params[name])
    return written


def _values(variables: Mapping[str, Variable]) -> dict[str, Any]:
    return {name: each.value for name, each in variables.items()}
