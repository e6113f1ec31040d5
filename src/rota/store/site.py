"""Facts about the whole installation, which all its replicas must agree on."""

from sqlalchemy import Connection, inspect, select

from rota.store.database import upsert
from rota.store.tables import site


def find(connection: Connection, name: str) -> str | None:
    value: str | None = connection.scalar(select(site.c.value).where(site.c.name == name))
    return value


def facts(connection: Connection) -> dict[str, str]:
    """All of them, from a database of any schema or of none."""
    if not inspect(connection).has_table(site.name):
        return {}
    return {row.name: row.value for row in connection.execute(select(site.c.name, site.c.value))}


def settle(connection: Connection, name: str, proposal: str) -> str:
    """The stored value, which becomes `proposal` if there is none."""
    if (value := find(connection, name)) is not None:
        return value
    change(connection, name, proposal)
    return proposal


def change(connection: Connection, name: str, value: str) -> None:
    connection.execute(upsert(connection, site), {"name": name, "value": value})
