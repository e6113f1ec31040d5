"""Each user's stored secrets."""

import time
from collections.abc import Collection

from sqlalchemy import Connection

from rota import wire
from rota.control.access import Caller
from rota.control.engine import Engine
from rota.control.views import timestamp
from rota.errors import Conflict
from rota.lifecycle.model import Job, owner_for
from rota.store import vault

_MOST = 1000


def listing(engine: Engine, caller: Caller) -> list[wire.SecretInfo]:
    with engine.stores.database.read() as connection:
        rows = vault.list_secrets(connection, caller.name)
    return [wire.SecretInfo(name=row.name, updated_at=timestamp(row.updated_at)) for row in rows]


def whose(job: Job) -> str:
    """Returns the end of a message, which says whose secrets a job in a project gets."""
    if job.pact:
        return f"; a federated job gets the secrets of the project {job.project}, and not your own"
    if job.project:
        return "; a job with no `sites` gets your own secrets, and only a federated job gets the project's"
    return ""


def unused_of_project(connection: Connection, job: Job, names: Collection[str]) -> list[str]:
    """Returns those names for which the job gets its owner's secret though its project has one too."""
    if job.pact or not (job.project and names):
        return []
    return [row.name for row in vault.list_secrets(connection, owner_for(job.project)) if row.name in names]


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
