"""Changes that users make to a job."""

import time
from collections.abc import Callable

from rota.control import views
from rota.control.engine import Engine
from rota.lifecycle.model import Job
from rota.store import purge, queries
from rota.store.jobs import changing
from rota.wire import JobSummary


def change(
    engine: Engine, reference: str, request: Callable[[Job, float], None], *, removed: bool | None = False
) -> JobSummary:
    """Applies one of `lifecycle.requests` to the job. The reconciler does the rest."""
    with changing(engine.stores.database) as changes:
        (job,) = changes.load([queries.find(changes.connection, reference, removed=removed).id])
        request(job, time.time())
        if job.removed_at is not None:
            purge.forget_keys(changes.connection, job.seq)
    engine.changed([job.id])
    return views.summary(job)
