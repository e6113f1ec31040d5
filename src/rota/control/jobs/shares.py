"""Changes what a federated job's other sites may read of this site's part."""

import time
from collections.abc import Collection

from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.control.jobs import views
from rota.errors import Conflict
from rota.store.jobs import queries
from rota.store.jobs.unit_of_work import job_transaction
from rota.wire import JobSummary, Shared


def change(
    context: Context, caller: Caller, reference: str, add: Collection[Shared], remove: Collection[Shared]
) -> JobSummary:
    with job_transaction(context.stores.database) as changes:
        (job,) = changes.load([queries.find(changes.connection, reference).id])
        if (status := job.federation_status) is None:
            raise Conflict(f"job {job.id} runs at no other site")
        if status.shares != (chosen := sorted({*status.shares, *add} - {*remove})):
            status.shares, listed = chosen, ", ".join(chosen)
            job.note(
                time.time(), "shared", f"{caller.name} shares {listed or 'nothing'} with its other sites"
            )
            caller.audit(changes.connection, "job.share", job.id, listed)
    context.changed([job.id])
    return views.summary(job)
