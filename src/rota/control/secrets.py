"""Each user's stored secrets."""

import time

from sqlalchemy import Connection

from rota import wire
from rota.control.access import Caller
from rota.control.engine import Engine
from rota.control.views import timestamp
from rota.errors import Conflict
from rota.store import vault

_MOST = 1000


def listing(engine: Engine, caller: Caller) -> list[wire.SecretInfo]:
    with engine.stores.database.read() as connection:
        rows = vault.list_secrets(connection, caller.name)
    return [wire.SecretInfo(name=row.name, updated_at=timestamp(row.updated_at)) for row in rows]


def save(engine: Engine, caller: Caller, name: str, value: str) -> None:
    with engine.stores.database.write() as connection:
        put(engine, connection, caller, name, value)


def put(engine: Engine, connection: Connection, caller: Caller, name: str, value: str) -> None:
    if sum(row.name != name for row in vault.list_secrets(connection, caller.name)) >= _MOST:
        raise Conflict(f"{caller.name} has {_MOST:,} secrets already; delete some with `rota secret rm`")
    engine.stores.vault.set_secret(connection, caller.name, name, value, time.time())
    caller.did(connection, "secret.set", name)


def remove(engine: Engine, caller: Caller, name: str) -> None:
    with engine.stores.database.write() as connection:
        vault.delete_secret(connection, caller.name, name)
        caller.did(connection, "secret.remove", name)
