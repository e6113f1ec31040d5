from collections.abc import Sequence

from sqlalchemy import Connection

from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.control.submission import inputs
from rota.control.submission.models import NewJob
from rota.errors import Conflict
from rota.lifecycle import services
from rota.lifecycle.model import Job
from rota.lifecycle.status import ServiceStatus
from rota.spec.services import MODEL
from rota.spec.yaml.document import Document
from rota.store.jobs import queries


def prepare(context: Context, caller: Caller, job: Job, document: Document) -> list[str]:
    """Makes a new job a service, and finds its model. Returns any warnings."""
    assert job.spec.service is not None
    service = job.spec.service
    job.status = ServiceStatus(total=services.replicas_of(job))
    if service.model is None:
        return []
    where = document.where(("service", "model"))
    id, job.model, warnings = inputs.outputs_of(context, caller, service.model, where)
    job.inputs = job.inputs | {"trees": {"model": job.model}, "folders": {MODEL: "model"}}
    # The id is pinned, so that a review or a clone means this very job.
    job.spec = job.spec.model_copy(update={"service": service.model_copy(update={"model": id})})
    return warnings


def require_names(connection: Connection, new_jobs: Sequence[NewJob]) -> None:
    """Refuses a service whose name is taken. Call it in the transaction that stores the jobs."""
    if not (wanted := [new for new in new_jobs if isinstance(new.job.status, ServiceStatus)]):
        return
    known = queries.taken_service_names(connection)
    for new in wanted:
        job, where = new.job, new.loaded.document.where(("name",))
        others = [each[1:] for each in known if each[0] == job.name]
        if any((owner, queue) != (job.owner, job.queue) for _, owner, queue in others):
            problem = f"another user or queue has a service named {job.name}"
            raise Conflict(f"{where}: {problem}; choose another `name`")
        if len(others) > 1:
            raise Conflict(f"{where}: {services.being_updated(job.name, others[-1][0])}")
        if others and not new.may_replace:
            problem = f"the service {job.name} is running, and this would replace it"
            raise Conflict(f"{where}: {problem}; choose another `name`", {"running_service": job.name})
        known.append((job.name, job.id, job.owner, job.queue))
