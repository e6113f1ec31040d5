import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import Connection

from rota import wire
from rota.backends.capabilities import SameMachine, unix_user_on
from rota.control.context import PEERS_CHANGED, Context
from rota.control.federation import departures
from rota.control.federation.projects import membership
from rota.control.federation.projects.views import project_info
from rota.control.identity.conditions import Conditions
from rota.control.identity.permissions import Caller
from rota.control.settings import UserName
from rota.control.submission.federated import variables
from rota.errors import Conflict, InvalidInput, NotFound, TooLarge
from rota.lifecycle.model import owner_for
from rota.scheduler.rules import DEFAULT_QUEUE
from rota.spec.cluster import AbsolutePath
from rota.spec.fields import Identifier, Line, Section, SiteName
from rota.spec.models import MAX_SITES
from rota.store import queues, users, vault
from rota.store.federation import audit_chain, peers, projects
from rota.store.federation.projects import Partner, Project
from rota.store.jobs.unit_of_work import UnitOfWork, job_transaction
from rota.text import suggest

_MAX_GRANTS = 100
_Paths = Annotated[list[AbsolutePath], Field(max_length=_MAX_GRANTS)]


class Settings(Section):
    """A field that is left out stays as it is."""

    description: Literal[""] | Line | None = None
    queue: Identifier | None = None
    """The project's jobs wait in this queue here, and its reviewers judge them."""
    unix_user: Literal[""] | Line | None = None
    """Other sites' tasks run as this user on the local backend. An empty name clears it."""
    shares: list[wire.Shared] | None = None
    """The other sites may read these parts of each new job."""
    add_shares: list[wire.Shared] = []
    remove_shares: list[wire.Shared] = []
    add_read: _Paths = []
    add_write: _Paths = []
    """Other sites' jobs may read, or also write, these paths on this machine."""
    remove_paths: _Paths = []
    network: bool | None = None
    """If true, other sites' jobs may reach more than their own tasks and the tunnel."""
    unconfined: bool | None = None
    """If true, they run without confinement, as they must on a machine that has none."""
    add_members: list[UserName] = []
    remove_members: list[UserName] = []
    add_sites: list[SiteName] = []
    remove_sites: list[SiteName] = []


def listing(context: Context, caller: Caller) -> list[wire.ProjectInfo]:
    with context.stores.database.read() as connection:
        own = [p for p in projects.listing(connection) if caller.is_admin or caller.name in p.members]
        return [project_info(connection, caller, each) for each in own]


def describe(context: Context, caller: Caller, name: str) -> wire.ProjectInfo:
    with context.stores.database.read() as connection:
        return project_info(connection, caller, for_a_member(connection, caller, name))


def create(
    context: Context, caller: Caller, name: str, settings: Settings, conditions: Conditions
) -> wire.ProjectInfo:
    _check_paths(context, settings)
    with changing_projects(context) as changes:
        if not conditions.claim(changes.connection):
            return project_info(changes.connection, caller, projects.load(changes.connection, name))
        if known := projects.find(changes.connection, name):
            advice = f"; {known.host} has invited this site to it: `rota project join {name}`"
            raise conditions.taken("project", name, advice if known.state == "invited" else "")
        _apply(context, changes, caller, Project(name), settings, "project.create")
    return describe(context, caller, name)


def change(
    context: Context, caller: Caller, name: str, settings: Settings, conditions: Conditions, *, joins: bool
) -> wire.ProjectInfo:
    _check_paths(context, settings)
    with changing_projects(context) as changes:
        project = projects.load(changes.connection, name)
        if not conditions.claim(changes.connection):
            return project_info(changes.connection, caller, project)
        if joins and project.state != "joined":
            if project.state == "removed":
                raise Conflict(f"{project.host} took this site out of {name}; ask for a new invitation")
            project.state = "joined"
            audit_chain.add(changes.connection, "entered", project.host or "", name, caller.name)
        _apply(context, changes, caller, project, settings, "project.join" if joins else "project.change")
        if joins:
            membership.confirm_to_the_host(changes.connection, project)
    return describe(context, caller, name)


def leave(context: Context, caller: Caller, name: str) -> None:
    with changing_projects(context) as changes:
        project = projects.load(changes.connection, name)
        if project.state in ("invited", "joined"):
            project.state = "left"
            departures.apply_to_jobs(changes, None, name, "left", f"this site left {name}")
            membership.save(changes.connection, project)
            audit_chain.add(changes.connection, "left", project.host or "", name, caller.name)
            caller.audit(changes.connection, "project.leave", name)


def remove(context: Context, caller: Caller, name: str) -> None:
    """Removes a project with its variables, secrets and standing approvals. Its jobs stay."""
    leave(context, caller, name)
    with context.stores.database.write() as connection:
        projects.remove(connection, name)
        vault.delete_secrets(connection, owner_for(name))
        caller.audit(connection, "project.remove", name)


def for_a_member(connection: Connection, caller: Caller, name: str) -> Project:
    caller.require_member(project := projects.load(connection, name))
    return project


@contextmanager
def changing_projects(context: Context) -> Iterator[UnitOfWork]:
    with job_transaction(context.stores.database) as changes:
        yield changes
        context.stores.database.announce(changes.connection, [PEERS_CHANGED])
    context.changed([PEERS_CHANGED, *changes.changed])


def _apply(
    context: Context, changes: UnitOfWork, caller: Caller, project: Project, settings: Settings, action: str
) -> None:
    connection = changes.connection
    if project.host and (settings.add_sites or settings.remove_sites or settings.description):
        raise Conflict(f"only {project.host}, which hosts {project.name}, sets its sites and description")
    if settings.queue and settings.queue not in (known := [DEFAULT_QUEUE, *queues.load(connection)]):
        raise NotFound(f"there is no queue {settings.queue}; {suggest(settings.queue, known, 'queues')}")
    for member in settings.add_members:
        if users.user(connection, member) is None and member != context.options.owner:
            raise NotFound(f"there is no user {member}; add them with `rota users add`")
    if settings.unix_user:
        unix_user_on(context.backend, settings.unix_user, settings.unix_user)
    for key in ("description", "queue", "unix_user", "shares"):
        if (value := getattr(settings, key)) is not None:
            setattr(project, key, None if value == "" else value)
    shares = dict.fromkeys([*project.shares, *settings.add_shares])
    project.shares = [each for each in shares if each not in settings.remove_shares]
    project.grants = _granted(project, settings)
    project.members = sorted({*project.members, *settings.add_members} - set(settings.remove_members))
    for name in settings.add_sites:
        if name != variables.own_name(connection):
            _require_peer(connection, name)
            if project.sites.setdefault(name, Partner()).state == "left":
                project.sites[name] = Partner()
    for name in settings.remove_sites:
        if project.sites.pop(name, None) is None:
            raise NotFound(f"{name} is not in {project.name}; {suggest(name, project.sites, 'sites')}")
        why = f"{name} was taken out of {project.name}"
        departures.apply_to_jobs(changes, name, project.name, "left", why)
    if len(project.sites) >= MAX_SITES:
        raise TooLarge(f"a project may have {MAX_SITES} sites")
    membership.save(connection, project)
    caller.audit(connection, action, project.name, settings.model_dump_json(exclude_defaults=True))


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
    if len(grants["read"] + grants["write"]) > _MAX_GRANTS:
        raise TooLarge(f"a project may grant {_MAX_GRANTS} paths; grant a folder that holds several")
    return grants


def _check_paths(context: Context, settings: Settings) -> None:
    """Checks the granted paths on the disk, which must happen outside the transaction."""
    for path in (*settings.add_read, *settings.add_write):
        if not isinstance(context.backend, SameMachine):
            raise InvalidInput(
                "pods see none of the server's files; give the project's queue a volume instead"
            )
        context.backend.check_grant(path, writes=path in settings.add_write)


def _require_peer(connection: Connection, name: str) -> None:
    known = [row.name for row in peers.listing(connection) if not row.is_revoked]
    if name not in known:
        raise NotFound(f"{name} is not a peer; {suggest(name, known, 'peers')} (`rota site invite` adds one)")
