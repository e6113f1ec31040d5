"""Bounds the room that a peer's offers take before anybody here has approved them, and frees it again."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row

from rota.control.engine import Engine
from rota.errors import TooLarge
from rota.federation.link import Refusal
from rota.lifecycle import requests
from rota.lifecycle.federated import part
from rota.lifecycle.model import Job
from rota.snapshot.tree import MAX_CODE_BYTES
from rota.store import offers, purge, repeats
from rota.store.jobs import changing, in_batches
from rota.text import format_bytes

MAX_WAITING, MAX_TEXT_BYTES = 1000, 64 * 1024**2
MAX_CODE_IN_ALL = 2 * MAX_CODE_BYTES
BYTES_OF_A_PATH = 4096
"""A file takes a block of the disk and a row, however small it is."""
EXPIRY_DAYS = 30
KEPT_ENDED, KEPT_ENDED_BYTES = 100, 16 * 1024**2
_LAPSED = "offered", "unapproved"


class NoRoom(TooLarge):
    """The peer's other offers leave too little room for this one's code."""


def require_room(connection: Connection, peer: str) -> None:
    """An ended offer counts for the rest of the day, or a peer could offer and withdraw for ever."""
    count, size = offers.waiting(connection, peer)
    if count + repeats.spent(connection, peer, *_LAPSED) >= MAX_WAITING:
        raise Refusal("too_many", f"{MAX_WAITING:,} of its offers wait here, or have ended unapproved today")
    if size >= MAX_TEXT_BYTES:
        raise Refusal("too_many", f"its offers that wait here hold {format_bytes(MAX_TEXT_BYTES)} of text")


def take_room_for_code(engine: Engine, job: Job, size: int) -> None:
    with engine.stores.database.write() as connection:
        if (used := offers.code_of_others(connection, job.seq)) is None:
            return
        if used + size > MAX_CODE_IN_ALL:
            raise NoRoom(
                f"its code takes {format_bytes(size)}, and that site's other offers which wait for a review "
                f"take {format_bytes(used)} of the {format_bytes(MAX_CODE_IN_ALL)} allowed"
            )
        offers.charge(connection, job.seq, size)


def adopt_earlier(engine: Engine) -> None:
    with engine.stores.database.read() as connection:
        found = [row for row in offers.unlisted(connection) if not _is_approved(row)]
    for batch in in_batches(found):
        with engine.stores.database.write() as connection:
            for row in batch:
                offers.add(connection, row.seq, row.pact.coordinator)


def tidy(engine: Engine, now: float) -> None:
    """Ends the offers that have expired, deletes the code of those that have ended, and purges the oldest."""
    with engine.stores.database.read() as connection:
        rows = offers.listing(connection)
    approved, rows = (
        [row for row in rows if _is_approved(row)],
        [row for row in rows if not _is_approved(row)],
    )
    ended = [row for row in rows if row.ended_at and not row.has_ended]
    old = [row.id for row in rows if not row.ended_at and row.submitted_at <= now - EXPIRY_DAYS * repeats.DAY]
    surplus = _surplus([row for row in rows if row.ended_at])
    if not (approved or ended or old or surplus):
        return
    with changing(engine.stores.database) as changes:
        connection = changes.connection
        for row in approved:
            offers.remove(connection, row.job)
        for row in ended:
            offers.end(connection, row, now)
            repeats.spend(connection, row.peer, *_LAPSED)
        for job in changes.load(old):
            if not (job.is_cleared or job.is_ending):
                part.drop_out(job, "cancelled", "expired", f"nobody reviewed it in {EXPIRY_DAYS} days", now)
        for job in (purged := changes.load(surplus)):
            requests.remove(job, "Rota", now, force=False)
            offers.remove(connection, job.seq)
        purge.begin(connection, [job.id for job in purged])
    engine.changed(changes.changed)
    engine.stores.wake()
    engine.janitor.wake()


def _surplus(ended: Sequence[Row[Any]]) -> list[str]:
    """They come newest first."""
    counts, sizes, found = Counter[str](), Counter[str](), []
    for row in ended:
        counts[row.peer] += 1
        sizes[row.peer] += row.text_bytes
        if counts[row.peer] > KEPT_ENDED or sizes[row.peer] > KEPT_ENDED_BYTES:
            found.append(row.id)
    return found


def _is_approved(row: Row[*tuple[Any, ...]]) -> bool:
    return bool(row.approval and row.approval["verdict"] == "approved")
