"""A project's variables and secrets, as administrators and members set them."""

import time
from typing import Annotated, Any

from pydantic import Field, ValidationError

from rota import wire
from rota.control.access import Caller
from rota.control.engine import Engine
from rota.control.federation import confining, rosters, variables
from rota.control.federation.projects import changing_projects, for_a_member
from rota.errors import Conflict, Forbidden, InvalidInput, NotFound, TooLarge
from rota.lifecycle.model import owner_for
from rota.spec.fields import Param, Section, Text
from rota.spec.param_types import ParamType
from rota.spec.scalars import parse_typed_text
from rota.spec.variables import Variable, type_of
from rota.store import letters, projects, vault
from rota.text import format_bytes, quote, suggest

_MAX_SHARED_BYTES = letters.MAX_LETTER_BYTES // 2


class Assignment(Section):
    """What is left out stays as it is."""

    value: Param = None
    text: Text | None = None
    """The value as typed on a command line. Its type is read from its spelling."""
    access: wire.Access | None = None
    bounds: Annotated[dict[str, Any], Field(max_length=8)] = {}
    """Any of `type`, `min`, `max`, `choices` and `description`. For text, `max` is its length."""

    def value_like(self, earlier: Variable | None) -> Any:
        if self.text is None:
            return self.value
        kind = self.bounds.get("type") or (earlier and earlier.bounds and earlier.bounds.type)
        return parse_typed_text(self.text, {"string": "", "number": 0, "integer": 0}.get(str(kind)))


def assign(engine: Engine, caller: Caller, name: str, key: str, given: Assignment | None) -> None:
    """With nothing given, the variable is removed."""
    with changing_projects(engine) as changes:
        project = projects.load(changes.connection, name)
        if given:
            variable = _variable(key, given, project.variables.get(key))
            project.variables[key] = confining.with_the_home(engine, variable)
        elif project.variables.pop(key, None) is None:
            raise NotFound(
                f"{name} has no variable {quote(key)}; {suggest(key, project.variables, 'variables')}"
            )
        size = sum(len(each.model_dump_json().encode()) for each in project.variables.values())
        if len(project.variables) > rosters.MAX_VARIABLES or size > _MAX_SHARED_BYTES:
            limit = f"{rosters.MAX_VARIABLES} variables, of {format_bytes(_MAX_SHARED_BYTES)} in all"
            raise TooLarge(f"a project may have {limit}; keep data in files")
        rosters.save(changes.connection, project)
        access = project.variables[key].access if given else "removed"
        caller.did(changes.connection, "project.variable", name, f"{key}: {access}")


def write(engine: Engine, caller: Caller, name: str, peer: str, key: str, given: Assignment) -> None:
    """To another site's variable. That site checks it again."""
    with changing_projects(engine) as changes:
        project = for_a_member(changes.connection, caller, name)
        if given.access or given.bounds:
            raise InvalidInput(f"only {peer} sets its variables' access and bounds")
        if peer in project.sites and project.sites[peer].standing == "invited":
            raise Conflict(f"{peer} has yet to join {name}")
        if peer not in project.partners:
            raise NotFound(
                f"{quote(peer)} is not another site of {name}; {suggest(peer, project.partners, 'sites')}"
            )
        theirs = variables.writable(project.sites[peer].variables)
        if key not in theirs:
            raise Forbidden(
                f"{peer} lets no peer write {quote(key)}; {suggest(key, theirs, 'writable variables')}"
            )
        value = given.value_like(theirs[key])
        if objection := theirs[key].objection(value):
            raise InvalidInput(f"{key} at {peer}: {objection}")
        letter = rosters.Write(project=name, name=key, value=value)
        letters.post(changes.connection, {(peer, f"write/{name}/{key}"): letter})
        caller.did(changes.connection, "project.write", name, f"{key} at {peer}")


def set_secret(engine: Engine, caller: Caller, name: str, key: str, value: str | None) -> None:
    """With no value, it is removed."""
    with engine.stores.database.write() as connection:
        owner = owner_for(projects.load(connection, name).name)
        if value is not None:
            engine.stores.vault.set_secret(connection, owner, key, value, time.time())
        elif key in (known := [row.name for row in vault.list_secrets(connection, owner)]):
            vault.delete_secret(connection, owner, key)
        else:
            raise NotFound(f"{name} has no secret {quote(key)}; {suggest(key, known, 'secrets')}")
        caller.did(connection, "project.secret", name, f"{key}: {'removed' if value is None else 'set'}")


def _variable(key: str, given: Assignment, earlier: Variable | None) -> Variable:
    value, access = given.value_like(earlier), given.access or (earlier.access if earlier else "private")
    if value is None:
        raise InvalidInput(f"{key} needs a value")
    bounds = (
        earlier.bounds.model_dump(exclude_none=True) if earlier and earlier.bounds else {}
    ) | given.bounds
    try:
        if bounds or (access == "peer_writable" and type_of(value)):
            kinds = {type_of(each) for each in (value, bounds.get("min"), bounds.get("max"))}
            bounds.setdefault("type", "number" if {"integer", "number"} <= kinds else type_of(value))
        return Variable(
            value=value, access=access, bounds=ParamType.model_validate(bounds) if bounds else None
        )
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"{each}: " for each in (key, *first["loc"][-1:]))
        kept = " (it keeps its earlier --type and bounds, unless they are given anew)"
        advice = kept * bool(earlier and earlier.bounds)
        raise InvalidInput(place + first["msg"].removeprefix("Value error, ") + advice) from None
