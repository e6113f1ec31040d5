"""Stores the site's audit log: what it approved, ran, sent and refused. Each hash covers all before it."""

import hashlib
import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, exists, insert, select

from rota.lifecycle.model import Job
from rota.store.db.tables import site_audit_log
from rota.wire import FINAL_STATES

_HEAD = select(site_audit_log.c.seq, site_audit_log.c.hash).order_by(site_audit_log.c.seq.desc()).limit(1)
_HASHED_COLUMNS = ("seq", "at", "action", "peer", "subject", "detail", "salt")


class Entry(NamedTuple):
    action: str
    peer: str = ""
    subject: str = ""
    detail: str = ""


def add(connection: Connection, action: str, peer: str = "", subject: str = "", detail: str = "") -> None:
    append(connection, [Entry(action, peer, subject, detail)])


def append(connection: Connection, entries: Sequence[Entry]) -> None:
    if not entries:
        return
    before, last = connection.execute(_HEAD).first() or (0, "")
    rows = []
    for seq, entry in enumerate(entries, before + 1):
        # Peers are given hashes. Without the salt they could test guesses at an entry.
        row = {"seq": seq, "at": time.time(), "salt": os.urandom(16).hex()}
        row |= {key: storable(text) for key, text in entry._asdict().items()}
        rows.append(row | {"hash": (last := _hash(last, row))})
    connection.execute(insert(site_audit_log), rows)


def storable(text: str) -> str:
    return text.replace("\0", "").encode(errors="replace").decode()


def entries_of(job: Job) -> Iterator[Entry]:
    federation = job.federation_spec
    peer = federation.coordinator if federation and not federation.is_coordinator else ""
    digest = f"digest {job.approval['digest']}; " if job.approval else ""
    for event in job.new_events:
        if event.kind == "approved":
            yield Entry("approved", peer, job.id, digest + event.message)
        elif event.kind == "shared":
            yield Entry("shared", peer, job.id, event.message)
        elif event.code == "starting":
            values = json.dumps(job.inputs.get("values", {}) | {"params": job.spec.params})
            yield Entry("ran", peer, job.id, f"{digest}{event.message}; code {job.code}; {values}")
        elif event.kind in FINAL_STATES:
            action = "rejected" if job.approval and job.approval["verdict"] == "rejected" else "ended"
            yield Entry(action, peer, job.id, f"{digest}{event.kind}: {event.message}")


def head(connection: Connection) -> str | None:
    last = connection.execute(_HEAD).first()
    return last.hash if last else None


def holds(connection: Connection, hash: str) -> bool:
    return bool(connection.scalar(select(exists().where(site_audit_log.c.hash == hash))))


def page(
    connection: Connection, matching: Mapping[str, str], before: int | None, limit: int
) -> Sequence[Row[Any]]:
    query = select(site_audit_log).filter_by(**matching).order_by(site_audit_log.c.seq.desc()).limit(limit)
    return connection.execute(query if before is None else query.where(site_audit_log.c.seq < before)).all()


def first_break(connection: Connection) -> tuple[int, int | None]:
    """Returns how many entries have valid hashes, and the number of the first that has not."""
    count, last = 0, ""
    query = select(site_audit_log).order_by(site_audit_log.c.seq).execution_options(yield_per=500)
    for row in connection.execute(query):
        if row.hash != _hash(last, row._asdict()):
            return count, row.seq
        count, last = count + 1, row.hash
    return count, None


def _hash(last: str, row: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps([last, *(row[name] for name in _HASHED_COLUMNS)]).encode()).hexdigest()
