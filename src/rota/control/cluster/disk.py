from collections import Counter
from typing import Any

from sqlalchemy import Row

from rota import wire
from rota.backends.capabilities import Files, SameMachine
from rota.control.cluster.job_sizes import is_settled, log_bytes, measure
from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.lifecycle.model import Job
from rota.store.jobs import queries, space
from rota.store.jobs.unit_of_work import load_jobs

_MAX_MEASURED_CHILDREN = 100


def report(context: Context, caller: Caller, limit: int) -> wire.DiskUsage:
    stores, seen = context.stores, space.seen_by(caller.visibility)
    database, storage = stores.database, stores.storage
    changing = {job.id: size for job, size in measure(stores, context.backends, seen)}
    with database.read() as connection:
        tops = space.tops_of(connection, caller.visibility, changing)
        unrecorded = Counter[str]()
        for id, top in tops.items():
            unrecorded[top] += changing[id]
        ranking = Counter(space.largest(connection, caller.visibility, limit))
        ranking.update(space.sizes_of(connection, caller.visibility, unrecorded.keys() - ranking.keys()))
        ranking.update(unrecorded)
        chosen = [id for id, size in ranking.most_common(limit) if size]
        rows = queries.rows_of(connection, chosen)
    listed = [_space_of(context, row, seen, changing) for row in rows]
    is_removed = space.removed(seen)
    with database.read() as connection:
        unrecorded_ids = space.unmeasured_ids(connection, is_removed)
        kept, kept_by_removed = space.kept_bytes(connection, seen), space.kept_bytes(connection, is_removed)
    kept_by_removed += sum(size for id, size in changing.items() if id in unrecorded_ids)
    trees_of_removed = space.stored_bytes(database, storage, space.only_used_by(is_removed), alone=True)
    other = size_of_database = None
    if caller.is_admin:
        other = space.stored_bytes(database, storage, space.used_by_no_job(), alone=True)
        size_of_database = database.size()
    of_jobs = kept + sum(changing.values()) + space.stored_bytes(database, storage, space.trees_of(seen))
    return wire.DiskUsage(
        jobs=sorted(listed, key=lambda each: (-each["total"], each["id"])),
        of_jobs=of_jobs,
        removed=kept_by_removed + trees_of_removed,
        other=other,
        database=size_of_database,
        total=of_jobs + (other or 0) + (size_of_database or 0),
    )


def of_job(context: Context, caller: Caller, reference: str) -> wire.JobDiskUsage:
    with context.stores.database.read() as connection:
        row = queries.find(connection, reference, removed=None)
    seen = space.seen_by(caller.visibility)
    members = measure(context.stores, context.backends, seen & space.family_of(row.id))
    return _space_of(context, row, seen, {job.id: size for job, size in members})


def _space_of(
    context: Context, row: Row[Any], seen: space.Jobs, changing: dict[str, int]
) -> wire.JobDiskUsage:
    """`changing` has the sizes of the jobs for which none is recorded."""
    family = seen & space.family_of(row.id)
    with context.stores.database.read() as connection:
        sizes = Counter(space.bytes_by_kind(connection, family))
        members = space.members(connection, family)
        kept = Counter({id: changing.get(id, size or 0) for id, _, size in members})
        largest = load_jobs(connection, [id for id, _ in kept.most_common(_MAX_MEASURED_CHILDREN)])
    beside, corrections = Counter[str](), {}
    for job in largest:
        parts = _beside_trees(context, job, changing.get(job.id))
        beside.update(parts)
        del kept[job.id]
        if job.kept_bytes not in (None, parts.total()) and is_settled(job):
            corrections[job.id] = parts.total()
    space.record(context.stores.database, corrections)
    # Only the sum is known of a large sweep's other trials, so it is split as those of the largest are.
    scale = 1 + kept.total() / max(beside.total(), 1)
    sizes.update({kind: round(size * scale) for kind, size in beside.items()})
    return wire.JobDiskUsage(
        id=row.id,
        name=row.name,
        owner=row.owner,
        state=row.state,
        removed=row.removed_at is not None,
        outputs=sizes["outputs"],
        code=sizes["code"],
        inputs=sizes["inputs"],
        checkpoints=sizes["checkpoints"],
        working_files=sizes["working_files"],
        logs=sizes["logs"],
        total=sizes.total(),
    )


def _beside_trees(context: Context, job: Job, known: int | None) -> Counter[str]:
    """`known` is the sum, if that has just been measured."""
    if not job.attempt:
        return Counter()
    logs = log_bytes(context.stores, job)
    folders = context.backends.bytes_on_disk(job) if known is None else max(known - logs, 0)
    checkpoints = 0
    # Kubernetes would start a pod to list a volume, whose files are not in the server's storage anyway.
    if folders and isinstance(context.backends.find(job), SameMachine):
        entries = context.backends.of(job, Files).task_files(job, "checkpoints").entries
        checkpoints = min(sum(entry.stored_size for entry in entries), folders)
    return Counter(logs=logs, checkpoints=checkpoints, working_files=folders - checkpoints)
