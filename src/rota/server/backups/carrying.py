"""Keeps today's access rights across a restore, by copying them from the live database into the backup's.

Their tables are copied whole, so no revocation is missed and the site stays in step with its peers.
"""

import time
from collections.abc import Iterator
from contextlib import suppress

from sqlalchemy import Connection

from rota.control.identity.permissions import Caller
from rota.errors import Conflict
from rota.lifecycle import requests, reviews
from rota.lifecycle.federated.messages import messages_of
from rota.lifecycle.model import Job
from rota.lifecycle.reasons import Reason
from rota.store import site
from rota.store.backups import access, differences
from rota.store.db.batches import in_batches
from rota.store.db.database import Database
from rota.store.federation import outbox
from rota.store.jobs import queries
from rota.store.jobs.unit_of_work import UnitOfWork, job_transaction, load_jobs
from rota.text import plural

FLAG = "--roll-back-access"


def check(database: Database, backup: Connection, *, rolls_back: bool) -> bool:
    """Returns whether the backup was made of this database, and not of another site or of a later copy."""
    with access.reading(database) as live:
        if site.find(live, "id") != site.find(backup, "id"):
            return False
        if not ((is_ahead := access.is_ahead(live, backup)) or rolls_back):
            _require_nothing_lost(live, backup)
    return is_ahead


def carry_over(database: Database, copy: Database, *, rolls_back: bool) -> list[str]:
    """Copies access into the backup, and returns lines for the administrator. `check` must have passed."""
    with access.reading(database) as live, job_transaction(copy) as changes:
        backup = changes.connection
        has_same_key = site.find(live, "key") == site.find(backup, "key")
        changed = differences.between(backup, live, with_sealed=has_same_key)
        access.copy_audit_logs(live, backup)
        if rolls_back:
            lines = ["undid these changes since the backup:", *changed] if changed else []
        else:
            access.copy_access(live, backup, with_sealed=has_same_key)
            _withdraw_discarded(live, backup)
            changed += [f"  {line}" for line in _stop_jobs(live, changes)]
            heading = f"kept these changes since the backup ({FLAG} undoes them):"
            lines = [heading, *changed] if changed else []
            if not has_same_key:
                lines.append(
                    "the secret key has changed, so secrets and the site's certificates are the backup's"
                )
        lines += differences.templates_back(backup, live)
        Caller("rota").audit(backup, access.RESTORE_ACTION, "backup", " ".join(" ".join(lines).split()))
    return lines


def as_of_the_backup(backup: Connection) -> list[str]:
    """Returns a warning for a restore that has no later database to go by."""
    users, tokens, peers = access.count_with_access(backup)
    if not (tokens or peers or users):
        return []
    who = f"{plural(users, 'user')}, {plural(tokens, 'token')} and {plural(peers, 'peer')}"
    return [f"{who} have the access that they had in the backup; take away again what was revoked after it"]


def _require_nothing_lost(live: Connection, backup: Connection) -> None:
    """Refuses if two copies of a site have both changed access, since nothing tells which is right."""
    if own := access.changes_missing_from(backup, live):
        changes = differences.listed(f"{row.action} {row.target}" for row in own)
        raise Conflict(
            f"the backup is of another copy of this site, and would undo what was changed here: {changes}; "
            f"add {FLAG} to restore it all the same"
        )


def _withdraw_discarded(live: Connection, backup: Connection) -> None:
    """Cancels federated jobs that are newer than the backup, or their other sites would wait for ever."""
    for job in load_jobs(live, queries.open_federated(live)):
        if queries.queue_of(backup, job.id) is None:
            sent = messages_of(job)
            requests.end_early(job, Reason("cancelled", "discarded by a restore"), time.time())
            unsent = {key: each for key, each in messages_of(job).items() if sent.get(key) != each}
            outbox.post(backup, unsent)


def _stop_jobs(live: Connection, changes: UnitOfWork) -> Iterator[str]:
    """Keeps a job from running or being shared again if somebody has put an end to that."""
    backup, now, done = changes.connection, time.time(), dict[str, list[str]]()
    for batch in in_batches(dict.fromkeys([*queries.open_ids(backup), *access.federated_jobs(backup)])):
        later = {job.id: job for job in load_jobs(live, batch)}
        purged = [id for id in batch if id not in later]
        withdrawn = access.cancelled_or_removed(live, purged)
        for job in changes.load(batch):
            since = later.get(job.id)
            shares = since.federation_status.shares if since and since.federation_status else []
            if (status := job.federation_status) and not set(status.shares) <= set(shares):
                status.shares = [each for each in status.shares if each in shares]
                done.setdefault("sharing less", []).append(job.id)
            if not job.is_final and (what := _stop(job, since, now, is_withdrawn=job.id in withdrawn)):
                done.setdefault(what, []).append(job.id)
    return (f"jobs {what}: {differences.listed(ids)}" for what, ids in done.items())


def _stop(job: Job, since: Job | None, now: float, *, is_withdrawn: bool) -> str | None:
    """Repeats a rejection, cancel or pause that came after the backup, and returns a word for it.

    `since` is the job in the live database, or None if it was purged there.
    """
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
    if job.federation_spec and (since is None or _shared_state(job) != _shared_state(since)):
        why = "cancelled: this site was restored from a backup, and the job's other sites had gone on since"
        requests.end_early(job, Reason("cancelled", why), now)
        return "cancelled, since their other sites have gone on"
    if since and since.state == "paused" and job.state != "paused":
        with suppress(Conflict):
            requests.pause(job, "the restore, as it had been since the backup", now)
            return "paused"
    return None


def _shared_state(job: Job) -> object:
    """Returns the state that the job's sites have exchanged, and will not send again."""
    status = job.federation_status
    return job.state, job.approval, status and (status.order, status.reports)
