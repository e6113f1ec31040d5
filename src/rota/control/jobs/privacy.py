"""Decides who may read a job's private files, and makes trees without them for everybody else."""

import time
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import Row

from rota.control.identity.permissions import Caller, Permission
from rota.lifecycle.model import Job
from rota.lifecycle.status import WorkflowStatus
from rota.snapshot.private import PrivateFiles, named_private
from rota.snapshot.tree import Entry
from rota.store.files import trees
from rota.store.files.trees import TreeStore
from rota.store.jobs import children, queries
from rota.store.jobs.unit_of_work import load_jobs
from rota.store.stores import Stores
from rota.text import quote
from rota.wire import Area

_MAX_NAMED = 5


def may_read(stores: Stores, caller: Caller, job: Job, area: Area) -> bool:
    """Only the owner may read private files. Another site's job has no owner here who could sign in."""
    if not job.federation_spec or job.federation_spec.is_coordinator:
        return caller.name == job.owner
    if area != "code":
        return caller.is_admin
    with stores.database.read() as connection:
        is_from_here = queries.submission_of(connection, job.seq).filename.startswith("template:")
    # A peer must not be able to hide code from the reviewers by calling it `run.env`.
    return not is_from_here and (caller.is_admin or job.queue in caller.queues_for(Permission.REVIEW_JOB))


def has_code(stores: Stores, job: Job | Row[Any]) -> bool:
    """A disabled job's digest was never checked, and knowing a digest grants no access."""
    if job.code is None or (job.federation_status and not job.federation_status.has_code):
        return False
    return job.state != "skipped" or owns(stores, job.owner, job.code)


def originals_of(stores: Stores, job: Job) -> list[Entry]:
    """Returns the private files that the job's tasks may have copied under another name."""
    relatives: list[Job | Row[Any]] = [job]
    if workflow := job.id if isinstance(job.status, WorkflowStatus) else job.spec.needs and job.parent:
        with stores.database.read() as connection:
            relatives += children.children(connection, workflow)
    digests = {str(each.code) for each in relatives if has_code(stores, each)}
    return [entry for digest in digests for entry in named_private(stores.trees.entries(digest))]


def private_paths(store: TreeStore, entries: Sequence[Entry], originals: Iterable[Entry] = ()) -> set[str]:
    private = PrivateFiles(entries, store.open, originals)
    return {entry.path for entry in entries if private.includes(entry)}


def tree_for(stores: Stores, digest: str, owner: str, reader: str) -> tuple[str, list[str]]:
    """Lets `reader` use a tree of `owner`'s. Returns the digest that they may use, and any warning."""
    if reader == owner or not owns(stores, owner, digest):
        return digest, []
    screened, warnings = _screened(stores, digest, owner, reader, ())
    if screened == digest:
        with stores.database.write() as connection:
            trees.share(connection, digest, owner, reader)
    return screened, warnings


def outputs_for(stores: Stores, job_id: str, reader: str) -> tuple[str, list[str]]:
    """Returns the digest of the job's saved outputs as `reader` may have them, and any warning."""
    with stores.database.read() as connection:
        (job,) = load_jobs(connection, [job_id])
    assert job.outputs is not None
    if reader == job.owner:
        return job.outputs, []
    return _screened(stores, job.outputs, job.owner, reader, originals_of(stores, job))


def listed(paths: Collection[str]) -> str:
    named = ", ".join(map(quote, sorted(paths)[:_MAX_NAMED]))
    return f"{named} and {len(paths) - _MAX_NAMED:,} more" if len(paths) > _MAX_NAMED else named


def owns(stores: Stores, owner: str, digest: str) -> bool:
    with stores.database.read() as connection:
        return trees.owns(connection, owner, digest)


def _screened(
    stores: Stores, digest: str, owner: str, reader: str, originals: Iterable[Entry]
) -> tuple[str, list[str]]:
    entries = stores.trees.entries(digest)
    if not (private := private_paths(stores.trees, entries, originals)):
        return digest, []
    with stores.trees.staging() as staging:
        kept = [entry for entry in entries if entry.path not in private]
        screened = stores.trees.add(staging, kept, reader, time.time())
    advice = "give your own values with `secrets` or `env_file`"
    return screened, [f"the private files of {owner} are left out: {listed(private)}; {advice}"]
