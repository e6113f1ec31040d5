"""The queues' settings, and what is marked on nodes."""

from collections.abc import Iterable
from functools import lru_cache

from sqlalchemy import Connection, delete, select

from rota.lifecycle.nodes import NodeMark
from rota.spec.queues import QueueSpec
from rota.store.database import upsert
from rota.store.tables import node_marks, queues

_ALL = select(queues).order_by(queues.c.name)


def load(connection: Connection) -> dict[str, QueueSpec]:
    return {name: _parse(settings) for name, settings in connection.execute(_ALL)}


def save(connection: Connection, name: str, spec: QueueSpec) -> None:
    row = {"name": name, "settings": spec.model_dump_json(exclude_defaults=True)}
    connection.execute(upsert(connection, queues), row)


def remove(connection: Connection, name: str) -> None:
    connection.execute(delete(queues).where(queues.c.name == name))


def load_marks(connection: Connection) -> dict[str, NodeMark]:
    return {row["name"]: NodeMark(**row) for row in connection.execute(select(node_marks)).mappings()}


def save_marks(connection: Connection, marks: Iterable[NodeMark]) -> None:
    for mark in marks:
        if mark == NodeMark(mark.name):
            connection.execute(delete(node_marks).where(node_marks.c.name == mark.name))
        else:
            connection.execute(upsert(connection, node_marks), vars(mark))


@lru_cache(maxsize=4096)
def _parse(settings: str) -> QueueSpec:
    return QueueSpec.model_validate_json(settings)
