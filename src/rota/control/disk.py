"""Answers `rota du`: what takes the space."""

from collections import Counter
from typing import Any

from sqlalchemy import Row, select

from rota import wire
from rota.control.access import Caller
from rota.control.engine import Engine
from rota.control.measuring import is_settled, log_bytes, measure
from rota.lifecycle.model import Job
from rota.store import queries, space
from rota.store.jobs import load_jobs
from rota.store.tables import jobs

_MEASURED_OF_A_GROUP = 100


def report(engine: Engine, caller: Caller, limit: int) -> wire.DiskUsage:
    stores, seen = engine.stores, space.seen_by(caller.sight)
    database, storage = stores.database, stores.storage
    changing = {job.id: size for job, size in measure(stores, engine.backend, seen)}
    with database.read() as connection:
        tops = space.tops_of(connection, caller.sight, changing)
        unrecorded = Counter[str]()
        for id, top in tops.items():
            unrecorded[top] += changing[id]
        ranking = Counter(space.largest(connection, caller.sight, limit))
        ranking.update(space.sizes_of(connection, caller.sight, unrecorded.keys() - ranking.keys()))
        ranking.update(unrecorded)
        chosen = [id for id, size in ranking.most_common(limit) if size]
        rows = connection.execute(select(jobs).where(jobs.c.id.in_(chosen))).all()
    listed = [_space_of(engine, row, seen, changing) for row in rows]
    is_removed = seen & jobs.c.removed_at.is_not(None)
    with database.read() as connection:
        unrecorded_ids = set(
            connection.scalars(select(jobs.c.id).where(is_removed, jobs.c.kept_bytes.is_(None)))
        )
        kept, kept_by_removed = space.kept_bytes(connection, seen), space.kept_bytes(connection, is_removed)
    kept_by_removed += sum(size for id, size in changing.items() if id in unrecorded_ids)
    other = size_of_database = None
    if caller.is_admin:
        other = space.stored_bytes(database, storage, space.used_by_no_job(), alone=True)
        size_of_database = database.size()
    of_jobs = kept + sum(changing.values()) + space.stored_bytes(database, storage, space.trees_of(seen))
    return wire.DiskUsage(
        jobs=sorted(listed, key=lambda each: (-each["total"], each["id"])),
        of_jobs=of_jobs,
        removed=kept_by_removed
        + space.stored_bytes(database, storage, space.only_used_by(is_removed), alone=True),
        other=other,
        database=size_of_database,
        total=of_jobs + (other or 0) + (size_of_database or 0),
    )


def of_job(engine: Engine, caller: Caller, reference: str) -> wire.JobDiskUsage:
    with engine.stores.database.read() as connection:
        row = queries.find(connection, reference, removed=None)
    seen = space.seen_by(caller.sight)
    members = measure(engine.stores, engine.backend, seen & space.family_of(row.id))
    return _space_of(engine, row, seen, {job.id: size for job, size in members})


def _space_of(engine: Engine, row: Row[Any], seen: space.Jobs, changing: dict[str, int]) -> wire.JobDiskUsage:
    """`changing` has the sizes of the jobs for which none is recorded."""
    family = seen & space.family_of(row.id)
    with engine.stores.database.read() as connection:
        sizes = Counter(space.bytes_by_kind(connection, family))
        members = connection.execute(select(jobs.c.id, jobs.c.kept_bytes).where(family)).all()
        kept = Counter({id: changing.get(id, size or 0) for id, size in members})
        largest = load_jobs(connection, [id for id, _ in kept.most_common(_MEASURED_OF_A_GROUP)])
    beside, corrections = Counter[str](), {}
    for job in largest:
        parts = _beside_trees(engine, job, changing.get(job.id))
        beside.update(parts)
        del kept[job.id]
        if job.kept_bytes not in (None, parts.total()) and is_settled(job):
            corrections[job.id] = parts.total()
    space.record(engine.stores.database, corrections)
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


def _beside_trees(engine: Engine, job: Job, known: int | None) -> Counter[str]:
    """`known` is the sum, if that has just been measured."""
    if not job.attempt:
        return Counter()
    logs = log_bytes(engine.stores, job)
    folders = engine.backend.checkpoint_bytes(job) if known is None else max(known - logs, 0)
    checkpoints = 0
    # A cluster would start a pod to list a volume, whose files are not in the server's storage anyway.
    if folders and engine.backend.name == "local":
        entries = engine.backend.written(job, "checkpoints").entries
        checkpoints = min(sum(entry.stored_size for entry in entries), folders)
    return Counter(logs=logs, checkpoints=checkpoints, working_files=folders - checkpoints)
