"""What administrators and members do with projects."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError
from sqlalchemy import Connection

from rota import wire
from rota.control.access import Caller
from rota.control.engine import PEERS_CHANGED, Engine
from rota.control.federation import rosters, severing, variables
from rota.control.settings import UserName
from rota.control.views import timestamp
from rota.errors import Conflict, Forbidden, InvalidInput, NotFound, TooLarge
from rota.lifecycle.model import owner_for
from rota.scheduler.rules import DEFAULT_QUEUE
from rota.spec.fields import Identifier, Line, Param, Section, SiteName, Text
from rota.spec.models import MAX_SITES
from rota.spec.param_types import ParamType
from rota.spec.scalars import parse_typed_text
from rota.spec.variables import Variable, type_of
from rota.store import letters, peers, people, projects, queues, record, site, vault
from rota.store.jobs import Changes, changing
from rota.store.projects import Partner, Project
from rota.text import format_bytes, quote, suggest

_MAX_SHARED_BYTES = letters.MAX_LETTER_BYTES // 2


class Settings(Section):
    """What is left out stays as it is."""

    description: Literal[""] | Line | None = None
    queue: Identifier | None = None
    """Where this site's parts wait, and whose reviewers judge them."""
    unix_user: Literal[""] | Line | None = None
    """Whom other sites' tasks run as on the local backend. Empty for nobody in particular."""
    shares: list[wire.Shared] | None = None
    """What the other sites may read of each new job."""
    add_members: list[UserName] = []
    remove_members: list[UserName] = []
    add_sites: list[SiteName] = []
    remove_sites: list[SiteName] = []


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


def listing(engine: Engine, caller: Caller) -> list[wire.ProjectInfo]:
    with engine.stores.database.read() as connection:
        return [_info(connection, each) for each in projects.listing(connection) if _may_use(caller, each)]


def describe(engine: Engine, caller: Caller, name: str) -> wire.ProjectInfo:
    with engine.stores.database.read() as connection:
        return _info(connection, _for_a_member(connection, caller, name))


def create(engine: Engine, caller: Caller, name: str, settings: Settings) -> wire.ProjectInfo:
    with _changing(engine) as changes:
        if known := projects.find(changes.connection, name):
            advice = f"; {known.host} has invited this site to it: `rota project join {name}`"
            raise Conflict(f"there is a project {name} already{advice * (known.standing == 'invited')}")
        _apply(engine, changes, caller, Project(name), settings, "project.create")
    return describe(engine, caller, name)


def change(engine: Engine, caller: Caller, name: str, settings: Settings, *, joins: bool) -> wire.ProjectInfo:
    with _changing(engine) as changes:
        project = projects.load(changes.connection, name)
        if joins and project.standing != "joined":
            if project.standing == "removed":
                raise Conflict(f"{project.host} took this site out of {name}; ask for a new invitation")
            project.standing = "joined"
            record.append(
                changes.connection, [record.Entry("entered", project.host or "", name, caller.name)]
            )
        _apply(engine, changes, caller, project, settings, "project.join" if joins else "project.change")
        if joins:
            rosters.remind_the_host(changes.connection, project)
    return describe(engine, caller, name)


def leave(engine: Engine, caller: Caller, name: str) -> None:
    with _changing(engine) as changes:
        project = projects.load(changes.connection, name)
        if project.standing in ("invited", "joined"):
            project.standing = "left"
            severing.sever(changes, None, name, "left", f"this site left {name}")
            rosters.save(changes.connection, project)
            record.append(changes.connection, [record.Entry("left", project.host or "", name, caller.name)])
            caller.did(changes.connection, "project.leave", name)


def remove(engine: Engine, caller: Caller, name: str) -> None:
    """With its variables, secrets and standing approvals. Its jobs stay."""
    leave(engine, caller, name)
    with engine.stores.database.write() as connection:
        projects.remove(connection, name)
        vault.delete_secrets(connection, owner_for(name))
        caller.did(connection, "project.remove", name)


def assign(engine: Engine, caller: Caller, name: str, key: str, given: Assignment | None) -> None:
    """With nothing given, the variable is removed."""
    with _changing(engine) as changes:
        project = projects.load(changes.connection, name)
        if given:
            project.variables[key] = _variable(key, given, project.variables.get(key))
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
    with _changing(engine) as changes:
        project = _for_a_member(changes.connection, caller, name)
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


def _may_use(caller: Caller, project: Project) -> bool:
    return caller.is_admin or caller.name in project.members


def _for_a_member(connection: Connection, caller: Caller, name: str) -> Project:
    caller.require_member(project := projects.load(connection, name))
    return project


@contextmanager
def _changing(engine: Engine) -> Iterator[Changes]:
    with changing(engine.stores.database) as changes:
        yield changes
        engine.stores.database.announce(changes.connection, [PEERS_CHANGED])
    engine.changed([PEERS_CHANGED, *changes.changed])


def _apply(
    engine: Engine, changes: Changes, caller: Caller, project: Project, settings: Settings, action: str
) -> None:
    connection = changes.connection
    if project.host and (settings.add_sites or settings.remove_sites or settings.description):
        raise Conflict(f"only {project.host}, which hosts {project.name}, sets its sites and description")
    if settings.queue and settings.queue not in (known := [DEFAULT_QUEUE, *queues.load(connection)]):
        raise NotFound(f"there is no queue {settings.queue}; {suggest(settings.queue, known, 'queues')}")
    for member in settings.add_members:
        if people.user(connection, member) is None and member != engine.options.owner:
            raise NotFound(f"there is no user {member}; add them with `rota users add`")
    if settings.unix_user:
        engine.backend.unix_user(settings.unix_user, settings.unix_user)
    for key in ("description", "queue", "unix_user", "shares"):
        if (value := getattr(settings, key)) is not None:
            setattr(project, key, None if value == "" else value)
    project.members = sorted({*project.members, *settings.add_members} - set(settings.remove_members))
    for name in settings.add_sites:
        if name != variables.own_name(connection):
            _require_peer(connection, name)
            if project.sites.setdefault(name, Partner()).standing == "left":
                project.sites[name] = Partner()
    for name in settings.remove_sites:
        if project.sites.pop(name, None) is None:
            raise NotFound(f"{name} is not in {project.name}; {suggest(name, project.sites, 'sites')}")
        severing.sever(changes, name, project.name, "left", f"{name} was taken out of {project.name}")
    if len(project.sites) >= MAX_SITES:
        raise TooLarge(f"a project may have {MAX_SITES} sites")
    rosters.save(connection, project)
    caller.did(connection, action, project.name, settings.model_dump_json(exclude_defaults=True))


def _require_peer(connection: Connection, name: str) -> None:
    known = [row.name for row in peers.listing(connection) if not row.is_revoked]
    if name not in known:
        raise NotFound(f"{name} is not a peer; {suggest(name, known, 'peers')} (`rota site invite` adds one)")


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


def _info(connection: Connection, project: Project) -> wire.ProjectInfo:
    here, away = site.find(connection, variables.NAME), peers.away(connection)
    own = Partner(project.standing, project.variables)
    return wire.ProjectInfo(
        name=project.name,
        description=project.description,
        host=project.host or here,
        standing=project.standing,
        queue=project.queue,
        unix_user=project.unix_user,
        members=project.members,
        shares=project.shares,
        secrets=[row.name for row in vault.list_secrets(connection, owner_for(project.name))],
        sites=[
            wire.ProjectSite(
                name=name,
                is_here=each is own,
                standing=each.standing,
                is_linked=each is own or (name not in away and name in project.partners),
                variables={key: _variable_info(variable) for key, variable in each.variables.items()},
            )
            for name, each in [(here, own), *project.sites.items()]
        ],
        approvals=[
            wire.StandingApproval(
                digest=r.digest, job=r.job, name=r.name, reviewer=r.reviewer, at=timestamp(r.at)
            )
            for r in projects.approvals(connection, project.name)
        ],
    )


def _variable_info(variable: Variable) -> wire.VariableInfo:
    bounds = variable.bounds.model_dump(exclude_none=True) if variable.bounds else {}
    return wire.VariableInfo(value=variable.value, access=variable.access, bounds=bounds)
