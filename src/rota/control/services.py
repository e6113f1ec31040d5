"""Services as users submit, list and call them."""

from collections.abc import Sequence

from sqlalchemy import Connection

from rota import wire
from rota.control import files, privacy, views
from rota.control.access import Caller
from rota.control.drafts import Draft
from rota.control.engine import Engine
from rota.control.entering import Place
from rota.errors import Conflict, InvalidInput, NotFound, Unavailable
from rota.lifecycle import services
from rota.lifecycle.model import Job
from rota.spec.document import Document
from rota.spec.services import MODEL
from rota.store import groups, queries
from rota.store.jobs import first_port, load_jobs
from rota.text import quote, suggest

PATH = "/api/v1/services/"


def prepare(engine: Engine, caller: Caller, job: Job, document: Document) -> list[str]:
    """Makes a new job a service, and finds its model. Returns the warnings."""
    assert job.spec.service is not None
    service = job.spec.service
    job.kind, job.progress = "service", {"total": services.replicas_of(job)}
    if service.model is None:
        return []
    where = document.where(("service", "model"))
    with engine.stores.database.read() as connection:
        try:
            # A clone names it by id, and it may have been removed since.
            source = queries.find(connection, service.model, removed=None, sight=caller.sight)
        except (NotFound, InvalidInput) as error:
            raise type(error)(f"{where}: {error}") from None
    files.require_outputs(source, where)
    job.model, warnings = privacy.outputs_for(engine.stores, source.id, caller.name)
    job.inputs = job.inputs | {"trees": {"model": job.model}, "folders": {MODEL: "model"}}
    # A review, or a clone, then means this very job.
    job.spec = job.spec.model_copy(update={"service": service.model_copy(update={"model": source.id})})
    return [f"{where}: {warning}" for warning in warnings]


def require_names(connection: Connection, drafts: Sequence[Draft]) -> None:
    """Call in the transaction that stores them."""
    if not (new := [draft for draft in drafts if draft.job.kind == "service"]):
        return
    known = [(row.name, row.id, row.owner, row.queue) for row in queries.open_services(connection)]
    for draft in new:
        job, where = draft.job, draft.loaded.document.where(("name",))
        others = [each[1:] for each in known if each[0] == job.name]
        if any((owner, queue) != (job.owner, job.queue) for _, owner, queue in others):
            raise Conflict(
                f"{where}: another user or queue has a service named {job.name}; choose another `name`"
            )
        if len(others) > 1:
            raise Conflict(f"{where}: {services.being_updated(job.name, others[-1][0])}")
        known.append((job.name, job.id, job.owner, job.queue))


def listing(engine: Engine, caller: Caller) -> list[wire.ServiceInfo]:
    with engine.stores.database.read() as connection:
        return [
            wire.ServiceInfo(
                **views.summary(row),
                path=f"{PATH}{row.name}/",
                replicas=row.progress["total"],
                ready=sum(
                    map(services.is_ready, load_jobs(connection, groups.uncounted(connection, row.id)))
                ),
            )
            for row in queries.open_services(connection)
            if caller.sight is None or caller.sight.covers(row)
        ]


def ready_replicas(engine: Engine, caller: Caller, name: str) -> list[Place]:
    """Whoever may read a service may call it."""
    with engine.stores.database.read() as connection:
        seen = [
            row for row in queries.open_services(connection) if not caller.sight or caller.sight.covers(row)
        ]
        if not (versions := load_jobs(connection, (row.id for row in seen if row.name == name))):
            raise NotFound(
                f"there is no service {quote(name)}; {suggest(name, (row.name for row in seen), 'services')}"
            )
        places = [
            Place(replica, replica.tasks[0], first_port(connection, replica, replica.tasks[0], port), port)
            for service in versions
            for port in [services.port_of(service)]
            for replica in load_jobs(connection, groups.uncounted(connection, service.id))
            if services.is_ready(replica)
        ]
    if not places:
        latest = versions[-1]
        advice = f"`rota scale {name} 1`" if not latest.progress["total"] else f"see `rota why {latest.id}`"
        raise Unavailable(f"the service {name} is not ready ({latest.state}: {latest.reason}); {advice}")
    return places
