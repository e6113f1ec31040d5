"""Remembers the sites that left a project. This outlasts the project, as their late messages may."""

from collections.abc import Collection

from sqlalchemy import Connection, delete, insert, select

from rota.store.db.tables import former_sites

_MAX_IN_A_PROJECT = 1000
"""The list is limited, since a project's host can name any sites."""


def add(connection: Connection, project: str, names: Collection[str]) -> None:
    if not names:
        return
    known = sites(connection, project)
    if new := sorted(set(names) - known)[: _MAX_IN_A_PROJECT - len(known)]:
        connection.execute(insert(former_sites), [{"project": project, "site": name} for name in new])


def sites(connection: Connection, project: str) -> set[str]:
    return set(connection.scalars(select(former_sites.c.site).filter_by(project=project)))


def projects(connection: Connection, site: str) -> set[str]:
    return set(connection.scalars(select(former_sites.c.project).filter_by(site=site)))


def forget(connection: Connection, site: str) -> None:
    connection.execute(delete(former_sites).filter_by(site=site))
