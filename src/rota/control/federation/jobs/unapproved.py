"""Limits the storage that a peer's offers take before anybody here approves them, and frees it again."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row

from rota.control.context import Context
from rota.errors import TooLarge
from rota.lifecycle import requests
from rota.lifecycle.federated import participant
from rota.lifecycle.model import Job
from rota.peering.multiplexer import Refusal
from rota.snapshot.tree import MAX_CODE_BYTES
from rota.store.db.batches import in_batches
from rota.store.federation import repeats
from rota.store.jobs import offers, purge
from rota.store.jobs.unit_of_work import job_transaction
from rota.text import format_bytes

MAX_WAITING, MAX_TEXT_BYTES = 1000, 64 * 1024**2
MAX_TOTAL_CODE_BYTES = 2 * MAX_CODE_BYTES
BYTES_OF_A_PATH = 4096
"""A file takes a block of the disk and a row, however small it is."""
EXPIRY_DAYS = 30
KEPT_ENDED, KEPT_ENDED_BYTES = 100, 16 * 1024**2
_LAPSED = "offered", "unapproved"


class CodeLimitExceeded(TooLarge):
    """The peer's other offers leave too little storage for this one's code."""


def require_capacity(connection: Connection, peer: str) -> None:
    """Refuses an offer over the limits. An ended one counts for a day, or a peer could offer for ever."""
    count, size = offers.waiting(connection, peer)
    if count + repeats.spent(connection, peer, *_LAPSED) >= MAX_WAITING:
        raise Refusal("too_many", f"{MAX_WAITING:,} of its offers wait here, or have ended unapproved today")
    if size >= MAX_TEXT_BYTES:
        raise Refusal("too_many", f"its offers that wait here hold {format_bytes(MAX_TEXT_BYTES)} of text")


def charge_for_code(context: Context, job: Job, size: int) -> None:
    with context.stores.database.write() as connection:
        if (used := offers.code_of_others(connection, job.seq)) is None:
            return
        if used + size > MAX_TOTAL_CODE_BYTES:
            raise CodeLimitExceeded(
                f"its code takes {format_bytes(size)}, and that site's other offers which wait for a review "
                f"take {format_bytes(used)} of the {format_bytes(MAX_TOTAL_CODE_BYTES)} allowed"
            )
        offers.charge(connection, job.seq, size)


def index_older_offers(context: Context) -> None:
    with context.stores.database.read() as connection:
        found = [row for row in offers.unlisted(connection) if not _is_approved(row)]
    for batch in in_batches(found):
        with context.stores.database.write() as connection:
            for row in batch:
                offers.add(connection, row.seq, row.federation_spec.coordinator)


def clean_up(context: Context, now: float) -> None:
    """Ends the offers that have expired, deletes the code of those that have ended, and purges the oldest."""
    with context.stores.database.read() as connection:
        rows = offers.listing(connection)
    approved = [row for row in rows if _is_approved(row)]
    rows = [row for row in rows if not _is_approved(row)]
    ended = [row for row in rows if row.ended_at and not row.has_ended]
    old = [row.id for row in rows if not row.ended_at and row.submitted_at <= now - EXPIRY_DAYS * repeats.DAY]
    surplus = _surplus([row for row in rows if row.ended_at])
    if not (approved or ended or old or surplus):
        return
    with job_transaction(context.stores.database) as changes:
        connection = changes.connection
        for row in approved:
            offers.remove(connection, row.job)
        for row in ended:
            offers.end(connection, row, now)
            repeats.spend(connection, row.peer, *_LAPSED)
        for job in changes.load(old):
            if not (job.is_approved or job.is_ending):
                why = f"nobody reviewed it in {EXPIRY_DAYS} days"
                participant.drop_out(job, "cancelled", "expired", why, now)
        for job in (purged := changes.load(surplus)):
            requests.remove(job, "Rota", now)
            offers.remove(connection, job.seq)
        purge.begin(connection, [job.id for job in purged])
    context.changed(changes.changed)
    context.stores.wake()
    context.retention.wake()


def _surplus(ended: Sequence[Row[Any]]) -> list[str]:
    """Returns the ids of the ended offers that are beyond the limits. `ended` is newest first."""
    counts, sizes, found = Counter[str](), Counter[str](), []
    for row in ended:
        counts[row.peer] += 1
        sizes[row.peer] += row.text_bytes
        if counts[row.peer] > KEPT_ENDED or sizes[row.peer] > KEPT_ENDED_BYTES:
            found.append(row.id)
    return found


def _is_approved(row: Row[*tuple[Any, ...]]) -> bool:
    return bool(row.approval and row.approval["verdict"] == "approved")
