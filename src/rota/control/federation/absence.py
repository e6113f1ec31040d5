"""A site that seems not to be in a project may be ahead of this one's news, or behind, or a stranger."""

import json
from collections.abc import Collection, Iterable

from sqlalchemy import Connection

from rota.federation.link import Refusal
from rota.store import projects, site

_FORMER = "former sites of "
_MAX_FORMER = 1000


class Absent(Refusal):
    def __init__(
        self, connection: Connection, peer: str, name: str, sites: Collection[str], why: str
    ) -> None:
        """`sites` are those that `peer` takes to be in the project, and this site does not."""
        super().__init__("not_in_project", why)
        project, former = projects.find(connection, name), _former(connection, name)
        if project and project.host:
            former += [each for each, partner in project.sites.items() if partner.standing == "left"]
        self.project = name
        self.is_late = set(sites) <= set(former)
        """The peer may not have heard yet that they have parted."""
        self.may_be_early = bool(project and project.host != peer and project.host in project.partners)
        """Only the host can say. Its own letters never overtake its roster."""


def remember(connection: Connection, name: str, sites: Iterable[str]) -> None:
    """As having parted from this site in the project. It outlasts the project, as their letters may."""
    if sites := sorted(sites):
        former = _former(connection, name)
        if new := [each for each in sites if each not in former]:
            site.change(connection, _FORMER + name, json.dumps([*former, *new][-_MAX_FORMER:]))


def have_met(connection: Connection, sites: set[str]) -> bool:
    """Whether they were all in one project at some time."""
    casts = {name: set(json.loads(value)) for name, value in site.starting(connection, _FORMER).items()}
    for project in projects.listing(connection):
        known = (name for name, partner in project.sites.items() if partner.standing != "invited")
        casts.setdefault(project.name, set()).update(known)
    return any(sites <= cast for cast in casts.values())


def _former(connection: Connection, name: str) -> list[str]:
    return list(json.loads(site.find(connection, _FORMER + name) or "[]"))
