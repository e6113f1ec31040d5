from collections.abc import Mapping, Sequence

from rota import wire
from rota.control.context import Context
from rota.control.paging import Pager
from rota.store.federation import audit_chain, peers
from rota.text import timestamp


def page(context: Context, matching: Mapping[str, str], cursor: str | None, limit: int) -> wire.RecordPage:
    pager = Pager(cursor, limit)
    with context.stores.database.read() as connection:
        rows, following = pager.split(audit_chain.page(connection, matching, pager.before, pager.limit))
    entries = [
        wire.RecordEntry(
            seq=row.seq,
            at=timestamp(row.at),
            action=row.action,
            peer=row.peer,
            subject=row.subject,
            detail=row.detail,
            hash=row.hash,
        )
        for row in rows
    ]
    return wire.RecordPage(entries=entries, next=following)


def verify(context: Context, heads: Sequence[str]) -> wire.RecordCheck:
    """Checks the hash chain, and that it holds the hashes that peers witnessed and those in `heads`."""
    with context.stores.database.read() as connection:
        count, broken = audit_chain.first_break(connection)
        problems = [] if broken is None else [f"entry {broken} does not follow from those before it"]
        witnessed = {row.name: row.our_head for row in peers.listing(connection) if row.our_head}
        disputes = audit_chain.page(connection, {"action": "disputed"}, None, 100)
        claims = [*witnessed.items(), *(("you", head) for head in heads)]
        claims += [(row.peer, row.subject) for row in disputes]
        problems += [
            f"{who} witnessed the entry {head[:16]}, which is gone"
            for who, head in claims
            if not audit_chain.holds(connection, head)
        ]
        head = audit_chain.head(connection)
    return wire.RecordCheck(
        entries=count, head=head, witnesses=list(witnessed), problems=list(dict.fromkeys(problems))
    )
