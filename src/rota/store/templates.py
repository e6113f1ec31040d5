"""Stores templates: named job files with their code. A version never changes."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select

from rota.errors import NotFound
from rota.store.db.tables import template_code, templates
from rota.store.files import trees
from rota.text import quote, suggest

_INPUT = "input/"
"""The trees of a template's inputs are listed with its code, so that garbage collection keeps them."""


def versions(connection: Connection, name: str | None = None) -> Sequence[Row[Any]]:
    """Returns the versions without their sources, by name and then oldest first."""
    query = select(*(column for column in templates.c if column.name != "source"))
    query = query if name is None else query.where(templates.c.name == name)
    return connection.execute(query.order_by(templates.c.name, templates.c.version)).all()


def find(connection: Connection, reference: str) -> Row[Any]:
    name, is_pinned, wanted = reference.partition("@")
    if not (numbers := [str(row.version) for row in versions(connection, name)]):
        known = (row.name for row in versions(connection))
        raise NotFound(f"there is no template {quote(name)}; {suggest(name, known, 'templates')}")
    if is_pinned and wanted not in numbers:
        raise NotFound(f"the template {name} has no version {quote(wanted)}; its latest is {numbers[-1]}")
    return connection.execute(
        select(templates).filter_by(name=name, version=int(wanted or numbers[-1]))
    ).one()


def code_of(connection: Connection, template: Row[Any]) -> dict[str, str]:
    query = select(template_code).filter_by(name=template.name, version=template.version)
    return {row.path: row.digest for row in connection.execute(query) if row.path != _INPUT + row.digest}


def add(connection: Connection, row: Mapping[str, Any], codes: Mapping[str, str]) -> None:
    connection.execute(insert(templates), row)
    inputs = (each["tree"] for each in row["about"]["inputs"].values())
    codes = {**codes, **{_INPUT + digest: digest for digest in inputs}}
    for path, digest in codes.items():
        connection.execute(
            insert(template_code),
            {"name": row["name"], "version": row["version"], "path": path, "digest": digest},
        )
    trees.claim(connection, set(codes.values()))


def remove(connection: Connection, name: str, now: float) -> None:
    trees.queue_for_gc(
        connection, list(connection.scalars(select(template_code.c.digest).filter_by(name=name))), now
    )
    for table in (template_code, templates):
        connection.execute(delete(table).filter_by(name=name))
