"""What administrators and members do with projects."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import Connection

from rota import wire
from rota.control.access import Caller
from rota.control.engine import PEERS_CHANGED, Engine
from rota.control.federation import rosters, severing, variables
from rota.control.federation.project_views import project_info
from rota.control.settings import UserName
from rota.errors import Conflict, NotFound, TooLarge
from rota.lifecycle.model import owner_for
from rota.scheduler.rules import DEFAULT_QUEUE
from rota.spec.cluster import AbsolutePath
from rota.spec.fields import Identifier, Line, Section, SiteName
from rota.spec.models import MAX_SITES
from rota.store import peers, people, projects, queues, record, vault
from rota.store.jobs import Changes, changing
from rota.store.projects import Partner, Project
from rota.text import suggest

_MOST_GRANTS = 100
_Paths = Annotated[list[AbsolutePath], Field(max_length=_MOST_GRANTS)]


class Settings(Section):
    """What is left out stays as it is."""

    description: Literal[""] | Line | None = None
    queue: Identifier | None = None
    """Where this site's parts wait, and whose reviewers judge them."""
    unix_user: Literal[""] | Line | None = None
    """Whom other sites' tasks run as on the local backend. Empty for nobody in particular."""
    shares: list[wire.Shared] | None = None
    """What the other sites may read of each new job."""
    add_read: _Paths = []
    add_write: _Paths = []
    """Paths on this machine that other sites' jobs may read, or also write."""
    remove_paths: _Paths = []
    network: bool | None = None
    """Whether other sites' jobs may reach more than their own tasks and the tunnel."""
    unconfined: bool | None = None
    """Whether they run without confinement, as they must where the machine has none."""
    add_members: list[UserName] = []
    remove_members: list[UserName] = []
    add_sites: list[SiteName] = []
    remove_sites: list[SiteName] = []


def listing(engine: Engine, caller: Caller) -> list[wire.ProjectInfo]:
    with engine.stores.database.read() as connection:
        return [
            project_info(connection, caller, each)
            for each in projects.listing(connection)
            if _may_use(caller, each)
        ]


def describe(engine: Engine, caller: Caller, name: str) -> wire.ProjectInfo:
    with engine.stores.database.read() as connection:
        return project_info(connection, caller, for_a_member(connection, caller, name))


def create(engine: Engine, caller: Caller, name: str, settings: Settings) -> wire.ProjectInfo:
    _check_paths(engine, settings)
    with changing_projects(engine) as changes:
        if known := projects.find(changes.connection, name):
            advice = f"; {known.host} has invited this site to it: `rota project join {name}`"
            raise Conflict(f"there is a project {name} already{advice * (known.standing == 'invited')}")
        _apply(engine, changes, caller, Project(name), settings, "project.create")
    return describe(engine, caller, name)


def change(engine: Engine, caller: Caller, name: str, settings: Settings, *, joins: bool) -> wire.ProjectInfo:
    _check_paths(engine, settings)
    with changing_projects(engine) as changes:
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
    with changing_projects(engine) as changes:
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


def _may_use(caller: Caller, project: Project) -> bool:
    return caller.is_admin or caller.name in project.members


def for_a_member(connection: Connection, caller: Caller, name: str) -> Project:
    caller.require_member(project := projects.load(connection, name))
    return project


@contextmanager
def changing_projects(engine: Engine) -> Iterator[Changes]:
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
    project.grants = _granted(project, settings)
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


def _granted(project: Project, settings: Settings) -> wire.Grants:
    before = project.grants
    read, write, removed = (
        set(map(os.path.normpath, paths))
        for paths in (settings.add_read, settings.add_write, settings.remove_paths)
    )
    if unknown := removed - {*before["read"], *before["write"]}:
        advice = "a path that a variable names goes with `rota project unset`"
        raise NotFound(f"{project.name} has no grant of {min(unknown)}; {advice}")
    grants = wire.Grants(
        read=sorted({*before["read"], *read} - write - removed),
        write=sorted(({*before["write"]} - read | write) - removed),
        network=before["network"] if settings.network is None else settings.network,
        unconfined=before["unconfined"] if settings.unconfined is None else settings.unconfined,
    )
    if len(grants["read"] + grants["write"]) > _MOST_GRANTS:
        raise TooLarge(f"a project may grant {_MOST_GRANTS} paths; grant a folder that holds several")
    return grants


def _check_paths(engine: Engine, settings: Settings) -> None:
    """It looks at the disk, so it comes before the transaction."""
    for path in (*settings.add_read, *settings.add_write):
        engine.backend.check_grant(path, writes=path in settings.add_write)


def _require_peer(connection: Connection, name: str) -> None:
    known = [row.name for row in peers.listing(connection) if not row.is_revoked]
    if name not in known:
        raise NotFound(f"{name} is not a peer; {suggest(name, known, 'peers')} (`rota site invite` adds one)")
