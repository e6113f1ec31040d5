"""Classifies messages from sites that are not in a project: they may be early, late or a stranger's."""

from collections.abc import Collection

from sqlalchemy import Connection

from rota.peering.multiplexer import Refusal
from rota.store.federation import former_members, projects
from rota.store.federation.projects import Partner


class NotAMember(Refusal):
    def __init__(
        self, connection: Connection, peer: str, name: str, sites: Collection[str], why: str
    ) -> None:
        """Makes the refusal. `peer` believes that `sites` are in the project, and this site does not."""
        super().__init__("not_in_project", why)
        project, former = projects.find(connection, name), former_members.sites(connection, name)
        if project and project.host:
            former |= {each for each, partner in project.sites.items() if partner.state == "left"}
        self.project = name
        self.is_late = former.issuperset(sites)
        """The sites were members once, and the peer may not have heard yet that they left."""
        self.may_be_early = bool(project and project.host != peer and project.host in project.partners)
        """A newer member list may be on its way. The host's own messages never overtake that list."""


def ever_shared_a_project(connection: Connection, one: str, other: str) -> bool:
    present = projects.listing(connection)

    def projects_of(site: str) -> set[str]:
        known = (each.name for each in present if each.sites.get(site, Partner()).state != "invited")
        return former_members.projects(connection, site).union(known)

    return bool(projects_of(one) & projects_of(other))
