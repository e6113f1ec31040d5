"""Compares and copies the tables that grant access, between a backup and the database that it replaces."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, Row, Table, func, select
from sqlalchemy.exc import DatabaseError

from rota.errors import Unavailable
from rota.store import site
from rota.store.backups.copy import replace_some
from rota.store.db import tables
from rota.store.db.database import Database
from rota.store.db.tables import audit, jobs
from rota.store.federation import audit_chain, outbox

RESTORE_ACTION = "site.restore"
_HISTORY = tables.audit, tables.site_audit_log
_ACCESS = (
    *(tables.organisations, tables.users, tables.tokens, tables.queues, tables.members, tables.node_status),
    *(tables.peers, tables.invitations, tables.peer_outbox, tables.peer_deferred),
    *(tables.projects, tables.former_sites),
)
_GRANT_NOTHING = ("job.%", "template.%", "sign-in", "user.groups", "user.suspend", RESTORE_ACTION)
"""These audited actions leave access alone, or the identity provider would repeat them."""


@contextmanager
def reading(database: Database) -> Iterator[Connection]:
    try:
        with database.read() as connection:
            yield connection
    except DatabaseError as error:
        raise Unavailable(
            f"cannot read who has access from {database.name}: {error.orig}; restore into an empty database"
        ) from error


def is_ahead(live: Connection, backup: Connection) -> bool:
    """Returns whether both of the live database's audit logs continue the backup's."""
    last = backup.execute(select(audit.c.seq, audit.c.at).order_by(audit.c.seq.desc()).limit(1)).first()
    head = audit_chain.head(backup)
    return (last is None or _has_entry(live, *last)) and (head is None or audit_chain.holds(live, head))


def changes_missing_from(backup: Connection, live: Connection) -> list[Row[Any]]:
    """Returns the live audit log's changes to access that the backup's log lacks."""
    changes = select(audit).where(audit.c.allowed, *(~audit.c.action.like(each) for each in _GRANT_NOTHING))
    return [row for row in live.execute(changes) if not _has_entry(backup, row.seq, row.at)]


def copy_audit_logs(live: Connection, backup: Connection) -> None:
    replace_some(_HISTORY, live, backup)


def copy_access(live: Connection, backup: Connection, *, with_sealed: bool) -> None:
    """Copies users, tokens, queues, peers and projects. Sealed values open only under the same secret key."""
    kept, keys = list(_ACCESS), [outbox.COUNTER]
    if with_sealed:
        kept.append(tables.secrets)
        keys += [site.NAME, site.IDENTITY]
    replace_some(_with_dependents(*kept), live, backup)
    for key in keys:
        if (value := site.find(live, key)) is not None:
            site.change(backup, key, value)


def count_with_access(connection: Connection) -> list[int]:
    """Counts the users, the tokens and the peers that have access."""
    valid = ~tables.users.c.is_disabled, tables.tokens.c.expires_at > time.time(), ~tables.peers.c.is_revoked
    return [connection.scalar(select(func.count()).where(condition)) or 0 for condition in valid]


def federated_jobs(connection: Connection) -> Sequence[str]:
    return connection.scalars(select(jobs.c.id).where(jobs.c.federation_spec.is_not(None))).all()


def cancelled_or_removed(connection: Connection, ids: Sequence[str]) -> set[str]:
    """Picks jobs by the audit log, which is all that is left of a purged job."""
    ended = audit.c.action.in_(["job.cancel", "job.remove"]), audit.c.allowed, audit.c.target.in_(ids)
    return set(connection.scalars(select(audit.c.target).where(*ended))) if ids else set()


def _has_entry(connection: Connection, seq: int, at: float) -> bool:
    return bool(connection.scalar(select(audit.c.at).where(audit.c.seq == seq)) == at)


def _with_dependents(*kept: Table) -> list[Table]:
    found = list(kept)
    for table in tables.metadata.sorted_tables:
        if table not in found and any(key.column.table in found for key in table.foreign_keys):
            found.append(table)
    return found
