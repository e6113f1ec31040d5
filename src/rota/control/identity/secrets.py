import time
from collections.abc import Collection

from sqlalchemy import Connection

from rota import wire
from rota.control.context import Context
from rota.control.identity.conditions import Conditions
from rota.control.identity.permissions import Caller
from rota.errors import Conflict
from rota.lifecycle.model import Job, owner_for
from rota.store import vault
from rota.text import timestamp

_MAX_SECRETS = 1000


def listing(context: Context, caller: Caller) -> list[wire.SecretInfo]:
    with context.stores.database.read() as connection:
        rows = vault.list_secrets(connection, caller.name)
    return [wire.SecretInfo(name=row.name, updated_at=timestamp(row.updated_at)) for row in rows]


def whose(job: Job) -> str:
    """Returns the end of a message, which says whose secrets a job in a project gets."""
    if job.federation_spec:
        return f"; a federated job gets the secrets of the project {job.project}, and not your own"
    if job.project:
        return "; a job with no `sites` gets your own secrets, and only a federated job gets the project's"
    return ""


def unused_of_project(connection: Connection, job: Job, names: Collection[str]) -> list[str]:
    """Returns those names for which the job gets its owner's secret though its project has one too."""
    if job.federation_spec or not (job.project and names):
        return []
    return [row.name for row in vault.list_secrets(connection, owner_for(job.project)) if row.name in names]


def save(context: Context, caller: Caller, name: str, value: str, conditions: Conditions) -> None:
    with context.stores.database.write() as connection:
        if conditions.claim(connection):
            known = [row.name for row in vault.list_secrets(connection, caller.name)]
            conditions.check("secret", name, exists=name in known)
            put(context, connection, caller, name, value)


def put(context: Context, connection: Connection, caller: Caller, name: str, value: str) -> None:
    if sum(row.name != name for row in vault.list_secrets(connection, caller.name)) >= _MAX_SECRETS:
        raise Conflict(
            f"{caller.name} has {_MAX_SECRETS:,} secrets already; delete some with `rota secret rm`"
        )
    context.stores.vault.set_secret(connection, caller.name, name, value, time.time())
    caller.audit(connection, "secret.set", name)


def remove(context: Context, caller: Caller, name: str) -> None:
    with context.stores.database.write() as connection:
        vault.delete_secret(connection, caller.name, name)
        caller.audit(connection, "secret.remove", name)
