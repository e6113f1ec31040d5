"""Keeps a project in step across its sites.

The host says who is in it, and introduces them to each other. Each site tells the others its own variables.
"""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field
from sqlalchemy import Connection

from rota.control.federation import departures
from rota.control.federation.projects.nonmembers import NotAMember
from rota.control.submission.federated import variables
from rota.lifecycle.federated_model import Message
from rota.peering.identity import SiteDescriptor
from rota.peering.multiplexer import Refusal
from rota.spec.fields import Identifier, Key, Line, Param, SiteName
from rota.spec.models import MAX_SITES
from rota.spec.variables import Variable
from rota.store.federation import audit_chain, deferred, former_members, outbox, peers, projects, repeats
from rota.store.federation.projects import Partner, Project
from rota.store.jobs.unit_of_work import UnitOfWork

MAX_VARIABLES = 256
_MAX_PROJECTS = 100
"""One peer may host this many projects here."""
_MAX_INTRODUCED = 1000
_Number = Annotated[int, Field(ge=0, lt=2**63)]


class MemberList(Message):
    project: Identifier
    description: Line | None
    sites: Annotated[dict[SiteName, SiteDescriptor | None], Field(max_length=MAX_SITES)]
    """The host is not listed. Only the sites that have joined have a descriptor."""
    left: Annotated[list[SiteName], Field(max_length=MAX_SITES)] = []


class SyncRequest(Message):
    """Asks the host for its current member list."""

    project: Identifier
    number: _Number


class SyncReply(Message):
    project: Identifier
    number: _Number
    members: Annotated[MemberList, Field(alias="roster")]


class Membership(Message):
    project: Identifier
    has_joined: bool
    variables: Annotated[dict[Key, Variable], Field(max_length=MAX_VARIABLES)]
    wants_yours: bool = False


class VariableWrite(Message):
    project: Identifier
    name: Key
    value: Param


def save(connection: Connection, project: Project) -> None:
    """Saves a project, and tells the other sites what has changed for them."""
    before = projects.find(connection, project.name) or Project(project.name, state="invited")
    projects.save(connection, project)
    staying = () if project.state in ("left", "removed") else project.sites
    former_members.add(connection, project.name, {*before.sites, *project.sites}.difference(staying))
    is_host = project.host is None and project.state == "joined"
    if is_host and _member_summary(before) != _member_summary(project):
        members, topic = _member_list_of(connection, project), f"roster/{project.name}"
        outbox.post(connection, {(name, topic): members for name in {**before.sites, **project.sites}})
    if before.state != project.state and project.state == "left":
        others = [project.host] if project.host else project.sites
        _send_membership(connection, project, {*before.partners, *others})
    elif variables.shared(before.variables) != variables.shared(project.variables):
        # This may replace an undelivered message that asked for their variables, so it asks too.
        _send_membership(connection, project, project.partners, wants_yours=True)
    else:
        _send_membership(connection, project, set(project.partners) - set(before.partners), wants_yours=True)


def confirm_to_the_host(connection: Connection, project: Project) -> None:
    """Tells the host that this site has joined. The host answers with its variables."""
    if project.host and project.state == "joined":
        _send_membership(connection, project, [project.host], wants_yours=True)


def request_sync(connection: Connection, name: str) -> None:
    if (project := projects.find(connection, name)) and project.host:
        request = SyncRequest(project=name, number=deferred.record_sync_request(connection, name))
        outbox.post(connection, {(project.host, f"question/{name}"): request})


def receive_sync_request(changes: UnitOfWork, peer: str, request: SyncRequest) -> None:
    connection = changes.connection
    project = shared_with(connection, peer, request.project)
    if project.host:
        raise Refusal("not_the_host", f"it asked who is in {project.name}, which this site does not host")
    members = _member_list_of(connection, project)
    reply = SyncReply(project=project.name, number=request.number, members=members)
    outbox.post(connection, {(peer, f"answer/{project.name}"): reply})


def receive_sync_reply(changes: UnitOfWork, peer: str, reply: SyncReply) -> None:
    # This site may have removed the project since it asked.
    if projects.find(changes.connection, reply.project):
        receive_member_list(changes, peer, reply.members.model_copy(update={"project": reply.project}))
        deferred.record_sync_reply(changes.connection, reply.project, reply.number)


def receive_member_list(changes: UnitOfWork, peer: str, members: MemberList) -> None:
    connection, here = changes.connection, variables.own_name(changes.connection)
    if (project := projects.find(connection, members.project)) is None:
        if here not in members.sites or here in members.left:
            return
        if sum(each.host == peer for each in projects.listing(connection)) >= _MAX_PROJECTS:
            raise Refusal("too_many", f"it already hosts {_MAX_PROJECTS} projects here")
        project = Project(members.project, peer, "invited", sites={peer: Partner("joined")})
    if project.host != peer:
        raise Refusal("not_the_host", f"it claims to host {project.name}, which is another project here")
    former_members.add(connection, project.name, members.left)
    project.description, before = members.description, project.sites
    project.sites = {peer: before[peer] if before[peer].state == "joined" else Partner("joined")}
    # Until the host has heard that this site joined, the other sites would refuse its messages.
    has_joined = project.state == "joined" and members.sites.get(here)
    for name, descriptor in members.sites.items():
        if name not in (here, peer):
            is_in = descriptor and has_joined and _introduce(connection, peer, name, descriptor)
            known = before.get(name, Partner())
            outside = Partner("invited" if known.state == "invited" else "left")
            project.sites[name] = Partner("joined", known.variables) if is_in else outside
    if here not in members.sites:
        project.state, project.sites = "removed", {peer: project.sites[peer]}
        why = f"{peer} took this site out of {project.name}"
        departures.apply_to_jobs(changes, None, project.name, "left", why)
    elif project.state == "removed":
        project.state = "invited"
    for name in before.keys() - project.partners:
        if before[name].state == "joined":
            _apply_departure(changes, name, project)
    save(connection, project)
    if members.sites.get(here) is None:
        # This site may have been removed and invited again, with only the second member list delivered.
        confirm_to_the_host(connection, project)


def receive_membership(changes: UnitOfWork, peer: str, membership: Membership) -> None:
    connection = changes.connection
    project = projects.find(connection, membership.project)
    if project is None and not membership.has_joined:
        return
    if project is None or peer not in project.sites:
        raise _not_a_member(connection, peer, membership.project)
    # Until the host has listed the peer as joined, it may be any site of that name.
    if membership.has_joined and project.host not in (None, peer) and project.sites[peer].state != "joined":
        raise _not_a_member(connection, peer, membership.project)
    if not membership.has_joined:
        project.sites[peer] = Partner("left")
        _apply_departure(changes, peer, project)
    else:
        is_known = peer in project.partners
        project.sites[peer] = Partner("joined", variables.shared(membership.variables))
        if membership.wants_yours and is_known:
            _send_membership(connection, project, [peer])
    save(connection, project)


def receive_write(changes: UnitOfWork, peer: str, write: VariableWrite) -> None:
    project = shared_with(changes.connection, peer, write.project)
    if (variable := variables.writable(project.variables).get(write.name)) is None:
        raise Refusal(
            "not_writable", f"it wrote to {write.name} in {project.name}, which peers may not write"
        )
    if problem := variable.problem_with(write.value):
        raise Refusal("out_of_bounds", f"it wrote to {write.name} in {project.name}: {problem}")
    project.variables[write.name] = variable.model_copy(update={"value": write.value})
    entry = audit_chain.Entry("written", peer, project.name, write.model_dump_json())
    repeats.add(changes.connection, entry, f"{project.name}/{write.name}")
    save(changes.connection, project)


def shared_with(connection: Connection, peer: str, name: str) -> Project:
    project = projects.find(connection, name)
    if project is None or peer not in project.partners:
        raise _not_a_member(connection, peer, name)
    return project


def _not_a_member(connection: Connection, peer: str, name: str) -> NotAMember:
    return NotAMember(connection, peer, name, [peer], f"it is not in the project {name}")


def _member_list_of(connection: Connection, project: Project) -> MemberList:
    descriptors = {
        name: _descriptor_of(connection, name) if name in project.partners else None for name in project.sites
    }
    left = [name for name, each in project.sites.items() if each.state == "left"]
    return MemberList(project=project.name, description=project.description, sites=descriptors, left=left)


def _member_summary(project: Project) -> object:
    return project.description, {name: each.state for name, each in project.sites.items()}


def _descriptor_of(connection: Connection, name: str) -> SiteDescriptor | None:
    row = peers.find(connection, name)
    return SiteDescriptor.model_validate(row.descriptor) if row else None


def _send_membership(
    connection: Connection, project: Project, sites: Iterable[str], *, wants_yours: bool = False
) -> None:
    has_joined = project.state == "joined"
    shared = variables.shared(project.variables) if has_joined else {}
    message = Membership(
        project=project.name, has_joined=has_joined, variables=shared, wants_yours=wants_yours
    )
    outbox.post(connection, {(name, f"membership/{project.name}"): message for name in sites})


def _introduce(connection: Connection, host: str, name: str, descriptor: SiteDescriptor) -> bool:
    """Adds a site that the host lists as a peer. Returns whether it can be trusted under that name."""
    if known := peers.find(connection, name):
        if known.descriptor["key"] == descriptor.key:
            return not known.is_revoked
    elif descriptor.name == name and len(peers.listing(connection)) < _MAX_INTRODUCED:
        peers.add(connection, name, descriptor.model_dump(), host)
        detail = f"fingerprint {descriptor.fingerprint}, introduced by {host}"
        audit_chain.add(connection, "joined", name, detail=detail)
        return True
    detail = "name_taken: it introduced another site by that name"
    repeats.add(connection, audit_chain.Entry("refused", host, name, detail), "name_taken")
    return False


def _apply_departure(changes: UnitOfWork, name: str, project: Project) -> None:
    departures.apply_to_jobs(changes, name, project.name, "left", f"{name} is no longer in {project.name}")
