from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select

from rota.errors import NotFound
from rota.spec.variables import Variable
from rota.store.db.database import upsert
from rota.store.db.tables import project_sites, projects, standing_approvals
from rota.text import quote, suggest
from rota.wire import Grants, Shared, Standing


@dataclass
class Partner:
    state: Standing = "invited"
    variables: dict[str, Variable] = field(default_factory=dict)
    """Only the variables that the site shares are listed."""


def _no_grants() -> Grants:
    return Grants(read=[], write=[], network=False, unconfined=False)


@dataclass
class Project:
    name: str
    host: str | None = None
    """The host is the site that made the project. None means this one."""
    state: Standing = "joined"
    description: str | None = None
    queue: str = "default"
    unix_user: str | None = None
    members: list[str] = field(default_factory=list)
    shares: list[Shared] = field(default_factory=list)
    variables: dict[str, Variable] = field(default_factory=dict)
    grants: Grants = field(default_factory=_no_grants)
    sites: dict[str, Partner] = field(default_factory=dict)

    @property
    def partners(self) -> list[str]:
        """Returns the other sites that have joined, or none unless this one has joined too."""
        joined = [name for name, site in self.sites.items() if site.state == "joined"]
        return joined if self.state == "joined" else []


def names(connection: Connection) -> Sequence[str]:
    return connection.scalars(select(projects.c.name).order_by(projects.c.name)).all()


def find(connection: Connection, name: str) -> Project | None:
    if (row := connection.execute(select(projects).where(projects.c.name == name)).first()) is None:
        return None
    rows = connection.execute(select(project_sites).filter_by(project=name).order_by(project_sites.c.site))
    sites = {each.site: Partner(each.state, _parsed(each.variables)) for each in rows}
    stored = Project(**row._asdict())
    return replace(stored, variables=_parsed(row.variables), grants=row.grants or _no_grants(), sites=sites)


def load(connection: Connection, name: str) -> Project:
    if (project := find(connection, name)) is None:
        raise NotFound(f"there is no project {quote(name)}; {suggest(name, names(connection), 'projects')}")
    return project


def listing(connection: Connection) -> list[Project]:
    return [load(connection, name) for name in names(connection)]


def save(connection: Connection, project: Project) -> None:
    row = {column.name: getattr(project, column.name) for column in projects.c}
    connection.execute(upsert(connection, projects), row | {"variables": _plain(project.variables)})
    connection.execute(delete(project_sites).filter_by(project=project.name))
    for name, site in project.sites.items():
        row = {"project": project.name, "site": name, "state": site.state}
        connection.execute(insert(project_sites), row | {"variables": _plain(site.variables)})


def remove(connection: Connection, name: str) -> None:
    connection.execute(delete(projects).where(projects.c.name == name))


def approvals(connection: Connection, project: str, **matching: str) -> Sequence[Row[Any]]:
    query = select(standing_approvals).filter_by(project=project, **matching)
    return connection.execute(query.order_by(standing_approvals.c.at)).all()


def add_approval(connection: Connection, row: Mapping[str, Any]) -> None:
    connection.execute(upsert(connection, standing_approvals), dict(row))


def remove_approval(connection: Connection, project: str, digest: str) -> None:
    connection.execute(delete(standing_approvals).filter_by(project=project, digest=digest))


def _parsed(stored: Mapping[str, Any]) -> dict[str, Variable]:
    return {name: Variable.model_validate(each) for name, each in stored.items()}


def _plain(variables: Mapping[str, Variable]) -> dict[str, Any]:
    return {name: each.model_dump(mode="json", exclude_none=True) for name, each in variables.items()}
