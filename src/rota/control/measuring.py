"""Measures what jobs keep beside their trees: their logs, and their folders on this machine.

The sum is recorded for a job that has ended, so that a long history is measured only once.
"""

import time
from collections.abc import Iterator

from rota.backends.protocol import Backend
from rota.lifecycle.model import Job, task_slots
from rota.store import space
from rota.store.jobs import load_jobs
from rota.store.layout import log_key, points_key
from rota.store.stores import Stores
from rota.store.tables import jobs

_TIDYING_SECONDS = 60.0
"""A job's folders may still shrink for this long after its end."""


def log_bytes(stores: Stores, job: Job) -> int:
    return sum(
        stores.storage.log_size(key_of(job.id, attempt, f"{role}-{replica}"))
        for attempt in range(1, job.attempt + 1)
        for role, replica in task_slots(job.spec)
        for key_of in (log_key, points_key)
    )


def is_settled(job: Job) -> bool:
    return job.ended_at is not None and job.ended_at < time.time() - _TIDYING_SECONDS


def measure(stores: Stores, backend: Backend, which: space.Jobs) -> Iterator[tuple[Job, int]]:
    """Records the size of each job that has none yet. It yields those whose size may still change."""
    for page in space.unmeasured(stores.database, which):
        with stores.database.read() as connection:
            loaded = load_jobs(connection, page)
        settled = {}
        for job in loaded:
            is_final = is_settled(job)
            size = log_bytes(stores, job) + backend.checkpoint_bytes(job)
            if is_final:
                settled[job.id] = size
            else:
                yield job, size
        space.record(stores.database, settled)


def measure_history(stores: Stores, backend: Backend) -> None:
    """Spares the next `rota du` this work."""
    for _ in measure(stores, backend, jobs.c.ended_at < time.time() - _TIDYING_SECONDS):
        pass
