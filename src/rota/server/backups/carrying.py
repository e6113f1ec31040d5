"""Carries who may do what across a restore, from the database that it replaces into the backup's copy.

Those tables are kept whole, so no revocation can be missed, and the site stays in step with its peers.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, Table, select
from sqlalchemy.exc import DatabaseError

from rota.control.access import Caller
from rota.control.federation.variables import IDENTITY, NAME
from rota.errors import Conflict, Unavailable
from rota.lifecycle import requests, reviews
from rota.lifecycle.federated.letters import letters_of
from rota.lifecycle.model import Job
from rota.lifecycle.reasons import Reason
from rota.server.backups import differences
from rota.store import letters, queries, record, site, tables
from rota.store.copying import replace_some
from rota.store.database import Database
from rota.store.jobs import Changes, changing, in_batches, load_jobs
from rota.store.tables import audit, jobs
from rota.text import plural

FLAG = "--roll-back-access"
_RESTORE = "site.restore"
_HISTORY = tables.audit, tables.record
_ACCESS = (
    *(tables.organisations, tables.users, tables.tokens, tables.queues, tables.members, tables.node_marks),
    *(tables.peers, tables.invitations, tables.letters, tables.early_letters),
    *(tables.projects, tables.former_sites),
)
_GRANT_NOTHING = ("job.%", "template.%", "sign-in", "user.groups", "user.suspend", _RESTORE)
"""Actions in the audit log that leave access alone, or that the identity provider would repeat."""


def check(database: Database, backup: Connection, *, rolls_back: bool) -> bool:
    """Returns whether the backup was made of this database, and not of another site or of a later copy."""
    with _reading(database) as live:
        if site.find(live, "id") != site.find(backup, "id"):
            return False
        if not ((is_ahead := _is_ahead(live, backup)) or rolls_back):
            _require_nothing_lost(live, backup)
    return is_ahead


def carry_over(database: Database, copy: Database, *, rolls_back: bool) -> list[str]:
    """Call only if `check` said yes. Returns what the administrator should know, in lines."""
    with _reading(database) as live, changing(copy) as changes:
        backup = changes.connection
        has_same_key = site.find(live, "key") == site.find(backup, "key")
        told = differences.between(backup, live, with_sealed=has_same_key)
        replace_some(_HISTORY, live, backup)
        if rolls_back:
            lines = ["undid these changes since the backup:", *told] if told else []
        else:
            replace_some(_with_dependents(*_ACCESS, *[tables.secrets] * has_same_key), live, backup)
            for name in ("letter", *(NAME, IDENTITY) * has_same_key):
                if (value := site.find(live, name)) is not None:
                    site.change(backup, name, value)
            _withdraw_discarded(live, backup)
            told += [f"  {line}" for line in _stop_jobs(live, changes)]
            lines = [f"kept these changes since the backup ({FLAG} undoes them):", *told] if told else []
            if not has_same_key:
                lines.append(
                    "the secret key has changed, so secrets and the site's certificates are the backup's"
                )
        lines += differences.templates_back(backup, live)
        Caller("rota").did(backup, _RESTORE, "backup", " ".join(" ".join(lines).split()))
    return lines


def as_of_the_backup(backup: Connection) -> list[str]:
    """Returns a warning for a restore that has no later database to go by."""
    tokens = backup.scalars(select(tables.tokens.c.id).where(tables.tokens.c.expires_at > time.time())).all()
    peers = backup.scalars(select(tables.peers.c.name).where(~tables.peers.c.is_revoked)).all()
    users = backup.scalars(select(tables.users.c.name).where(~tables.users.c.is_disabled)).all()
    if not (tokens or peers or users):
        return []
    who = f"{plural(len(users), 'user')}, {plural(len(tokens), 'token')} and {plural(len(peers), 'peer')}"
    return [f"{who} have the access that they had in the backup; take away again what was revoked after it"]


@contextmanager
def _reading(database: Database) -> Iterator[Connection]:
    try:
        with database.read() as connection:
            yield connection
    except DatabaseError as error:
        raise Unavailable(
            f"cannot read who has access from {database.name}: {error.orig}; restore into an empty database"
        ) from error


def _is_ahead(live: Connection, backup: Connection) -> bool:
    last = backup.execute(select(audit.c.seq, audit.c.at).order_by(audit.c.seq.desc()).limit(1)).first()
    head = record.head(backup)
    return (last is None or _has_entry(live, *last)) and (head is None or record.holds(live, head))


def _require_nothing_lost(live: Connection, backup: Connection) -> None:
    """If two copies of a site have both changed, nothing tells which is right about who has access."""
    changes = select(audit).where(audit.c.allowed, *(~audit.c.action.like(each) for each in _GRANT_NOTHING))
    if own := [row for row in live.execute(changes) if not _has_entry(backup, row.seq, row.at)]:
        told = differences.listed(f"{row.action} {row.target}" for row in own)
        raise Conflict(
            f"the backup is of another copy of this site, and would undo what was changed here: {told}; "
            f"add {FLAG} to restore it all the same"
        )


def _has_entry(connection: Connection, seq: int, at: float) -> bool:
    return bool(connection.scalar(select(audit.c.at).where(audit.c.seq == seq)) == at)


def _with_dependents(*kept: Table) -> list[Table]:
    found = list(kept)
    for table in tables.metadata.sorted_tables:
        if table not in found and any(key.column.table in found for key in table.foreign_keys):
            found.append(table)
    return found


def _withdraw_discarded(live: Connection, backup: Connection) -> None:
    """Other sites would otherwise wait for ever for the federated jobs that came after the backup."""
    for job in load_jobs(live, queries.open_federated(live)):
        if queries.queue_of(backup, job.id) is None:
            sent = letters_of(job)
            requests.end_early(job, Reason("cancelled", "discarded by a restore"), time.time())
            letters.post(
                backup, {key: each for key, each in letters_of(job).items() if sent.get(key) != each}
            )


def _stop_jobs(live: Connection, changes: Changes) -> Iterator[str]:
    """Keeps a job from running or being shared again if somebody has put an end to that."""
    backup, now, done = changes.connection, time.time(), dict[str, list[str]]()
    federated = backup.scalars(select(jobs.c.id).where(jobs.c.pact.is_not(None))).all()
    # All that is left of a purged job is its part of the audit log.
    ended = select(audit.c.target).where(audit.c.action.in_(["job.cancel", "job.remove"]), audit.c.allowed)
    for batch in in_batches(dict.fromkeys([*queries.open_ids(backup), *federated])):
        later = {job.id: job for job in load_jobs(live, batch)}
        purged = [id for id in batch if id not in later]
        withdrawn = set(live.scalars(ended.where(audit.c.target.in_(purged)))) if purged else set()
        for job in changes.load(batch):
            since = later.get(job.id)
            shares = since.accord.shares if since and since.accord else []
            if (
                job.accord
                and (kept := [each for each in job.accord.shares if each in shares]) != job.accord.shares
            ):
                job.accord.shares = kept
                done.setdefault("sharing less", []).append(job.id)
            if not job.is_final and (what := _stop(job, since, now, is_withdrawn=job.id in withdrawn)):
                done.setdefault(what, []).append(job.id)
    return (f"jobs {what}: {differences.listed(ids)}" for what, ids in done.items())


def _stop(job: Job, since: Job | None, now: float, *, is_withdrawn: bool) -> str | None:
    """`since` is the job as it has become, unless it was purged. Returns what was done to it."""
    verdict = since.approval if since else None
    if verdict and verdict["verdict"] == "rejected" and job.state == "review":
        reviews.decide(
            job, str(verdict["reviewer"]), approved=False, note=verdict["note"], digest=None, now=now
        )
        return "rejected"
    if since and since.reason_code in ("cancelled", "link_ended"):
        requests.end_early(job, since.why, now)
        return "cancelled"
    if job.approval and is_withdrawn:
        requests.end_early(job, Reason("cancelled", "cancelled after the restored backup was made"), now)
        return "cancelled"
    if job.pact and (since is None or _agreed(job) != _agreed(since)):
        told = "cancelled: this site was restored from a backup, and the job's other sites had gone on since"
        requests.end_early(job, Reason("cancelled", told), now)
        return "cancelled, since their other sites have gone on"
    if since and since.state == "paused" and job.state != "paused":
        with suppress(Conflict):
            requests.pause(job, "the restore, as it had been since the backup", now)
            return "paused"
    return None


def _agreed(job: Job) -> object:
    """What the job's other sites have told this one, or heard from it. They do not say it again."""
    return job.state, job.approval, job.accord and (job.accord.order, job.accord.reports)
