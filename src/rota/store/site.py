"""Stores facts about the whole installation, which all its replicas must agree on."""

from sqlalchemy import Connection, delete, inspect, select

from rota.store.db.database import upsert
from rota.store.db.tables import site

NAME, IDENTITY = "name", "identity"
"""These keys hold the name by which peers know this site, and its sealed key and certificates."""


def find(connection: Connection, name: str) -> str | None:
    value: str | None = connection.scalar(select(site.c.value).where(site.c.name == name))
    return value


def facts(connection: Connection) -> dict[str, str]:
    """Returns every fact. The database may have any schema, or none."""
    if not inspect(connection).has_table(site.name):
        return {}
    return {row.name: row.value for row in connection.execute(select(site.c.name, site.c.value))}


def settle(connection: Connection, name: str, proposal: str) -> str:
    """Returns the stored value, which becomes `proposal` if there is none."""
    if (value := find(connection, name)) is not None:
        return value
    change(connection, name, proposal)
    return proposal


def remove(connection: Connection, names: list[str]) -> None:
    connection.execute(delete(site).where(site.c.name.in_(names)))


def change(connection: Connection, name: str, value: str) -> None:
    connection.execute(upsert(connection, site), {"name": name, "value": value})
