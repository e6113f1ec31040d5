"""A site that seems not to be in a project may be ahead of this one's news, or behind, or a stranger."""

from collections.abc import Collection

from sqlalchemy import Connection

from rota.federation.link import Refusal
from rota.store import former, projects
from rota.store.projects import Partner


class Absent(Refusal):
    def __init__(
        self, connection: Connection, peer: str, name: str, sites: Collection[str], why: str
    ) -> None:
        """`sites` are those that `peer` takes to be in the project, and this site does not."""
        super().__init__("not_in_project", why)
        project, parted = projects.find(connection, name), former.sites(connection, name)
        if project and project.host:
            parted |= {each for each, partner in project.sites.items() if partner.standing == "left"}
        self.project = name
        self.is_late = parted.issuperset(sites)
        """The peer may not have heard yet that they have parted."""
        self.may_be_early = bool(project and project.host != peer and project.host in project.partners)
        """Only the host can say. Its own letters never overtake its roster."""


def have_met(connection: Connection, one: str, other: str) -> bool:
    """Whether they were in one project at some time."""
    present = projects.listing(connection)

    def projects_of(site: str) -> set[str]:
        known = (each.name for each in present if each.sites.get(site, Partner()).standing != "invited")
        return former.projects(connection, site).union(known)

    return bool(projects_of(one) & projects_of(other))
