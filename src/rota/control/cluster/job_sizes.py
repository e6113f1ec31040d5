"""Measures what jobs keep beside their trees: their logs, and their folders on this machine.

The sum is recorded for a job that has ended, so that a long history is measured only once.
"""

import time
from collections.abc import Iterator

from rota.backends.registry import Backends
from rota.lifecycle.model import Job, output_order
from rota.store.files.layout import log_key, points_key
from rota.store.jobs import space
from rota.store.jobs.unit_of_work import load_jobs
from rota.store.stores import Stores

_CLEANUP_SECONDS = 60.0
"""A job's folders may still shrink for this long after its end."""


def log_bytes(stores: Stores, job: Job) -> int:
    tasks = output_order(job)
    return sum(stores.storage.log_size(key(job.id, *task)) for task in tasks for key in (log_key, points_key))


def is_settled(job: Job) -> bool:
    return job.ended_at is not None and job.ended_at < time.time() - _CLEANUP_SECONDS


def measure(stores: Stores, backends: Backends, which: space.Jobs) -> Iterator[tuple[Job, int]]:
    """Records the size of each job that has none yet, and yields those whose size may still change."""
    for page in space.unmeasured(stores.database, which):
        with stores.database.read() as connection:
            loaded = load_jobs(connection, page)
        settled = {}
        for job in loaded:
            is_final = is_settled(job)
            size = log_bytes(stores, job) + backends.bytes_on_disk(job)
            if is_final:
                settled[job.id] = size
            else:
                yield job, size
        space.record(stores.database, settled)


def measure_history(stores: Stores, backends: Backends) -> None:
    for _ in measure(stores, backends, space.ended_before(time.time() - _CLEANUP_SECONDS)):
        pass
