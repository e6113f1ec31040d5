import json
import time
from typing import Annotated, Any

from pydantic import Field, ValidationError

from rota import wire
from rota.control import confinement
from rota.control.context import Context
from rota.control.federation.projects import membership
from rota.control.federation.projects.projects import changing_projects, for_a_member
from rota.control.identity.conditions import Conditions
from rota.control.identity.permissions import Caller
from rota.control.submission.federated import variables
from rota.errors import Conflict, Forbidden, InvalidInput, NotFound, TooLarge
from rota.lifecycle.model import owner_for
from rota.spec.field_problems import FieldProblem, invalid_fields
from rota.spec.fields import Param, Section, Text
from rota.spec.param_types import ParamType
from rota.spec.variables import Variable, type_of
from rota.spec.yaml.scalars import parse_typed_text
from rota.store import vault
from rota.store.federation import outbox, projects
from rota.text import format_bytes, quote, suggest

_MAX_SHARED_BYTES = outbox.MAX_BODY_BYTES // 2


class Assignment(Section):
    """A field that is left out stays as it is."""

    value: Param = None
    text: Text | None = None
    """This is the value as typed on a command line. Its type is read from its spelling."""
    keeps_type: bool = False
    """The text is read as the type of the value that it replaces, and in JSON for a list or a mapping."""
    access: wire.Access | None = None
    bounds: Annotated[dict[str, Any], Field(max_length=8)] = {}
    """The keys are `type`, `min`, `max`, `choices` and `description`. For text, `max` is its length."""

    def value_like(self, earlier: Variable | None) -> Any:
        if self.text is None:
            return earlier.value if earlier and self.value is None else self.value
        kind = self.bounds.get("type") or (earlier and earlier.bounds and earlier.bounds.type)
        if self.keeps_type and earlier and not kind:
            return _read_like(self.text, earlier.value)
        return parse_typed_text(self.text, {"string": "", "number": 0, "integer": 0}.get(str(kind)))


def assign(
    context: Context, caller: Caller, name: str, key: str, given: Assignment, conditions: Conditions
) -> None:
    with changing_projects(context) as changes:
        if not conditions.claim(changes.connection):
            return
        project = projects.load(changes.connection, name)
        conditions.check("variable", key, exists=key in project.variables)
        variable = _variable(key, given, project.variables.get(key))
        project.variables[key] = confinement.expand_home(context, variable)
        size = sum(len(each.model_dump_json().encode()) for each in project.variables.values())
        if len(project.variables) > membership.MAX_VARIABLES or size > _MAX_SHARED_BYTES:
            limit = f"{membership.MAX_VARIABLES} variables, of {format_bytes(_MAX_SHARED_BYTES)} in all"
            raise TooLarge(f"a project may have {limit}; keep data in files")
        membership.save(changes.connection, project)
        caller.audit(changes.connection, "project.variable", name, f"{key}: {variable.access}")


def remove(context: Context, caller: Caller, name: str, key: str) -> None:
    with changing_projects(context) as changes:
        project = projects.load(changes.connection, name)
        if project.variables.pop(key, None) is None:
            raise NotFound(
                f"{name} has no variable {quote(key)}; {suggest(key, project.variables, 'variables')}"
            )
        membership.save(changes.connection, project)
        caller.audit(changes.connection, "project.variable", name, f"{key}: removed")


def write(context: Context, caller: Caller, name: str, peer: str, key: str, given: Assignment) -> None:
    """Sends a new value for another site's variable. That site checks it again."""
    with changing_projects(context) as changes:
        project = for_a_member(changes.connection, caller, name)
        if given.access or given.bounds:
            raise InvalidInput(f"only {peer} sets its variables' access and bounds")
        if peer in project.sites and project.sites[peer].state == "invited":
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
        if given.value is None and given.text is None:
            raise InvalidInput(f"{key} needs a value")
        value = given.value_like(theirs[key])
        if problem := theirs[key].problem_with(value):
            raise InvalidInput(f"{key} at {peer}: {problem}")
        message = membership.VariableWrite(project=name, name=key, value=value)
        outbox.post(changes.connection, {(peer, f"write/{name}/{key}"): message})
        caller.audit(changes.connection, "project.write", name, f"{key} at {peer}")


def set_secret(
    context: Context, caller: Caller, name: str, key: str, value: str, conditions: Conditions
) -> None:
    with context.stores.database.write() as connection:
        if not conditions.claim(connection):
            return
        owner = owner_for(projects.load(connection, name).name)
        conditions.check(
            "secret", key, exists=key in [row.name for row in vault.list_secrets(connection, owner)]
        )
        context.stores.vault.set_secret(connection, owner, key, value, time.time())
        caller.audit(connection, "project.secret", name, f"{key}: set")


def remove_secret(context: Context, caller: Caller, name: str, key: str) -> None:
    with context.stores.database.write() as connection:
        owner = owner_for(projects.load(connection, name).name)
        if key not in (known := [row.name for row in vault.list_secrets(connection, owner)]):
            raise NotFound(f"{name} has no secret {quote(key)}; {suggest(key, known, 'secrets')}")
        vault.delete_secret(connection, owner, key)
        caller.audit(connection, "project.secret", name, f"{key}: removed")


def _variable(key: str, given: Assignment, earlier: Variable | None) -> Variable:
    value, access = given.value_like(earlier), given.access or (earlier.access if earlier else "private")
    if value is None:
        raise InvalidInput(f"{key} needs a value")
    bounds = earlier.bounds.model_dump(exclude_none=True) if earlier and earlier.bounds else {}
    bounds |= given.bounds
    try:
        if bounds or (access == "peer_writable" and type_of(value)):
            kinds = {type_of(each) for each in (value, bounds.get("min"), bounds.get("max"))}
            bounds.setdefault("type", "number" if {"integer", "number"} <= kinds else type_of(value))
        return Variable(
            value=value, access=access, bounds=ParamType.model_validate(bounds) if bounds else None
        )
    except ValidationError as error:
        first = error.errors()[0]
        place = ": ".join(map(str, (key, *first["loc"][-1:])))
        kept = " (it keeps its earlier `--type` and bounds, unless they are given anew)"
        advice = kept if earlier and earlier.bounds else ""
        problem = first["msg"].removeprefix("Value error, ") + advice
        field = ".".join(map(str, first["loc"][-1:]))
        raise invalid_fields([FieldProblem(field, place, problem)]) from None


def _read_like(text: str, earlier: Any) -> Any:
    if not isinstance(earlier, list | dict):
        return text if isinstance(earlier, str) else parse_typed_text(text, earlier)
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        problem = 'expected JSON, such as [1, 2] or {"a": 1}, since it holds a list or a mapping'
        raise invalid_fields([FieldProblem("text", "text", problem)]) from None
