"""Reading and checking this site's record."""

from collections.abc import Mapping, Sequence

from rota import wire
from rota.control.engine import Engine
from rota.control.views import timestamp
from rota.store import peers, record


def page(engine: Engine, matching: Mapping[str, str], cursor: str | None, limit: int) -> wire.RecordPage:
    with engine.stores.database.read() as connection:
        rows = record.page(connection, matching, int(cursor) if cursor else None, limit + 1)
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
        for row in rows[:limit]
    ]
    return wire.RecordPage(entries=entries, next=str(rows[limit - 1].seq) if len(rows) > limit else None)


def verify(engine: Engine, heads: Sequence[str]) -> wire.RecordCheck:
    """`heads` are hashes that were noted elsewhere."""
    with engine.stores.database.read() as connection:
        count, broken = record.first_break(connection)
        problems = [f"entry {broken} does not follow from those before it"] * (broken is not None)
        witnessed = {row.name: row.our_head for row in peers.listing(connection) if row.our_head}
        problems += [
            f"{who} witnessed the entry {head[:16]}, which is gone"
            for who, head in [
                *witnessed.items(),
                *(("you", head) for head in heads),
                *(
                    (row.peer, row.subject)
                    for row in record.page(connection, {"action": "disputed"}, None, 100)
                ),
            ]
            if not record.holds(connection, head)
        ]
        head = record.head(connection)
    return wire.RecordCheck(
        entries=count, head=head, witnesses=list(witnessed), problems=list(dict.fromkeys(problems))
    )
