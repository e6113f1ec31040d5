"""Keeps a project in step across its sites.

The host says who is in it, and introduces them to each other. Each site tells the others its own variables.
"""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field
from sqlalchemy import Connection

from rota.control.federation import severing, variables
from rota.control.federation.absence import Absent
from rota.federation.identity import Card
from rota.federation.link import Refusal
from rota.lifecycle.federated.model import Message
from rota.spec.fields import Identifier, Key, Line, Param, SiteName
from rota.spec.models import MAX_SITES
from rota.spec.variables import Variable
from rota.store import early, former, letters, peers, projects, record, repeats
from rota.store.jobs import Changes
from rota.store.projects import Partner, Project

MAX_VARIABLES = 256
_MAX_PROJECTS = 100
"""That one peer hosts here."""
_MAX_INTRODUCED = 1000
_Number = Annotated[int, Field(ge=0, lt=2**63)]


class Roster(Message):
    project: Identifier
    description: Line | None
    sites: Annotated[dict[SiteName, Card | None], Field(max_length=MAX_SITES)]
    """Besides the host. Only those that have joined have a card."""
    left: Annotated[list[SiteName], Field(max_length=MAX_SITES)] = []


class Question(Message):
    """Asks the host for its roster as it is now."""

    project: Identifier
    number: _Number


class Answer(Message):
    project: Identifier
    number: _Number
    roster: Roster


class Membership(Message):
    project: Identifier
    has_joined: bool
    variables: Annotated[dict[Key, Variable], Field(max_length=MAX_VARIABLES)]
    wants_yours: bool = False


class Write(Message):
    project: Identifier
    name: Key
    value: Param


def save(connection: Connection, project: Project) -> None:
    """And tells the other sites what has changed for them."""
    before = projects.find(connection, project.name) or Project(project.name, standing="invited")
    projects.save(connection, project)
    staying = () if project.standing in ("left", "removed") else project.sites
    former.add(connection, project.name, {*before.sites, *project.sites}.difference(staying))
    if project.host is None and project.standing == "joined" and _cast(before) != _cast(project):
        roster, topic = _roster_of(connection, project), f"roster/{project.name}"
        letters.post(connection, {(name, topic): roster for name in {**before.sites, **project.sites}})
    if before.standing != project.standing and project.standing == "left":
        _tell(connection, project, {*before.partners, *([project.host] if project.host else project.sites)})
    elif variables.shared(before.variables) != variables.shared(project.variables):
        # It may replace an undelivered letter that asked for theirs.
        _tell(connection, project, project.partners, wants_yours=True)
    else:
        _tell(connection, project, set(project.partners) - set(before.partners), wants_yours=True)


def remind_the_host(connection: Connection, project: Project) -> None:
    """That this site is in the project. The host answers with its variables."""
    if project.host and project.standing == "joined":
        _tell(connection, project, [project.host], wants_yours=True)


def ask_the_host(connection: Connection, name: str) -> None:
    if (project := projects.find(connection, name)) and project.host:
        question = Question(project=name, number=early.note_question(connection, name))
        letters.post(connection, {(project.host, f"question/{name}"): question})


def receive_question(changes: Changes, peer: str, question: Question) -> None:
    connection = changes.connection
    project = shared_with(connection, peer, question.project)
    if project.host:
        raise Refusal("not_the_host", f"it asked who is in {project.name}, which this site does not host")
    answer = Answer(project=project.name, number=question.number, roster=_roster_of(connection, project))
    letters.post(connection, {(peer, f"answer/{project.name}"): answer})


def receive_answer(changes: Changes, peer: str, answer: Answer) -> None:
    # This site may have removed the project since it asked.
    if projects.find(changes.connection, answer.project):
        receive_roster(changes, peer, answer.roster.model_copy(update={"project": answer.project}))
        early.note_answer(changes.connection, answer.project, answer.number)


def receive_roster(changes: Changes, peer: str, roster: Roster) -> None:
    connection, here = changes.connection, variables.own_name(changes.connection)
    if (project := projects.find(connection, roster.project)) is None:
        if here not in roster.sites or here in roster.left:
            return
        if sum(each.host == peer for each in projects.listing(connection)) >= _MAX_PROJECTS:
            raise Refusal("too_many", f"it already hosts {_MAX_PROJECTS} projects here")
        project = Project(roster.project, peer, "invited", sites={peer: Partner("joined")})
    if project.host != peer:
        raise Refusal("not_the_host", f"it claims to host {project.name}, which is another project here")
    former.add(connection, project.name, roster.left)
    project.description, before = roster.description, project.sites
    project.sites = {peer: before[peer] if before[peer].standing == "joined" else Partner("joined")}
    # Until the host has heard that this site joined, neither it nor the others would take its word.
    has_joined = project.standing == "joined" and roster.sites.get(here)
    for name, card in roster.sites.items():
        if name not in (here, peer):
            is_in = card and has_joined and _introduce(connection, peer, name, card)
            known = before.get(name, Partner())
            absent = Partner("invited" if known.standing == "invited" else "left")
            project.sites[name] = Partner("joined", known.variables) if is_in else absent
    if here not in roster.sites:
        project.standing, project.sites = "removed", {peer: project.sites[peer]}
        severing.sever(changes, None, project.name, "left", f"{peer} took this site out of {project.name}")
    elif project.standing == "removed":
        project.standing = "invited"
    for name in before.keys() - project.partners:
        if before[name].standing == "joined":
            _part_from(changes, name, project)
    save(connection, project)
    if roster.sites.get(here) is None:
        # It may have been taken out and invited again, with only the second roster delivered.
        remind_the_host(connection, project)


def receive_membership(changes: Changes, peer: str, membership: Membership) -> None:
    connection = changes.connection
    project = projects.find(connection, membership.project)
    if project is None and not membership.has_joined:
        return
    # Until the host has vouched for it, it may be any site of that name.
    if (
        project is None
        or peer not in project.sites
        or (membership.has_joined and not _is_vouched(project, peer))
    ):
        raise _absent(connection, peer, membership.project)
    if not membership.has_joined:
        project.sites[peer] = Partner("left")
        _part_from(changes, peer, project)
    else:
        is_known = peer in project.partners
        project.sites[peer] = Partner("joined", variables.shared(membership.variables))
        if membership.wants_yours and is_known:
            _tell(connection, project, [peer])
    save(connection, project)


def receive_write(changes: Changes, peer: str, write: Write) -> None:
    project = shared_with(changes.connection, peer, write.project)
    if (variable := variables.writable(project.variables).get(write.name)) is None:
        raise Refusal(
            "not_writable", f"it wrote to {write.name} in {project.name}, which peers may not write"
        )
    if objection := variable.objection(write.value):
        raise Refusal("out_of_bounds", f"it wrote to {write.name} in {project.name}: {objection}")
    project.variables[write.name] = variable.model_copy(update={"value": write.value})
    entry = record.Entry("written", peer, project.name, write.model_dump_json())
    repeats.add(changes.connection, entry, f"{project.name}/{write.name}")
    save(changes.connection, project)


def shared_with(connection: Connection, peer: str, name: str) -> Project:
    project = projects.find(connection, name)
    if project is None or peer not in project.partners:
        raise _absent(connection, peer, name)
    return project


def _absent(connection: Connection, peer: str, name: str) -> Absent:
    return Absent(connection, peer, name, [peer], f"it is not in the project {name}")


def _is_vouched(project: Project, peer: str) -> bool:
    return project.host in (None, peer) or project.sites[peer].standing == "joined"


def _roster_of(connection: Connection, project: Project) -> Roster:
    cards = {name: _card_of(connection, name) if name in project.partners else None for name in project.sites}
    left = [name for name, each in project.sites.items() if each.standing == "left"]
    return Roster(project=project.name, description=project.description, sites=cards, left=left)


def _cast(project: Project) -> object:
    return project.description, {name: each.standing for name, each in project.sites.items()}


def _card_of(connection: Connection, name: str) -> Card | None:
    row = peers.find(connection, name)
    return Card.model_validate(row.card) if row else None


def _tell(
    connection: Connection, project: Project, sites: Iterable[str], *, wants_yours: bool = False
) -> None:
    has_joined = project.standing == "joined"
    shared = variables.shared(project.variables) if has_joined else {}
    letter = Membership(
        project=project.name, has_joined=has_joined, variables=shared, wants_yours=wants_yours
    )
    letters.post(connection, {(name, f"membership/{project.name}"): letter for name in sites})


def _introduce(connection: Connection, host: str, name: str, card: Card) -> bool:
    """Whether that site can be trusted under that name."""
    if known := peers.find(connection, name):
        if known.card["key"] == card.key:
            return not known.is_revoked
    elif card.name == name and len(peers.listing(connection)) < _MAX_INTRODUCED:
        peers.add(connection, name, card.model_dump(), host)
        detail = f"fingerprint {card.fingerprint}, introduced by {host}"
        record.append(connection, [record.Entry("joined", name, detail=detail)])
        return True
    detail = "name_taken: it introduced another site by that name"
    repeats.add(connection, record.Entry("refused", host, name, detail), "name_taken")
    return False


def _part_from(changes: Changes, name: str, project: Project) -> None:
    severing.sever(changes, name, project.name, "left", f"{name} is no longer in {project.name}")
