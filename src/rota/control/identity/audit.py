from contextlib import suppress

from rota import wire
from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.control.paging import Pager
from rota.errors import RateLimited
from rota.store import audit
from rota.text import timestamp


def record_refusal(context: Context, caller: Caller, action: str, target: str, why: str) -> None:
    # Refusals are rate-limited, so that a caller cannot flood the audit log.
    with suppress(RateLimited):
        context.refusals.spend(caller.name)
        with context.stores.database.write() as connection:
            caller.audit(connection, action, target, why, allowed=False)


def page(
    context: Context, since: float, cursor: str | None, limit: int, **columns: str | None
) -> wire.AuditPage:
    """Returns the entries that have these values in their columns, newest first."""
    matching = {name: value for name, value in columns.items() if value}
    pager = Pager(cursor, limit)
    with context.stores.database.read() as connection:
        rows = audit.page(connection, matching, since=since, before=pager.before, limit=pager.limit)
    rows, following = pager.split(rows)
    entries = [
        wire.AuditEntry(
            at=timestamp(row.at),
            user=row.actor,
            action=row.action,
            target=row.target,
            detail=row.detail,
            allowed=row.allowed,
            address=row.address,
        )
        for row in rows
    ]
    return wire.AuditPage(entries=entries, next=following)
