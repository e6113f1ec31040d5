from sqlalchemy import Connection

from rota import wire
from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.control.jobs import views
from rota.control.jobs.exec import PortTarget
from rota.errors import NotFound, Unavailable
from rota.lifecycle import services
from rota.lifecycle.model import Job
from rota.lifecycle.status import ServiceStatus
from rota.store.jobs import children, queries
from rota.store.jobs.renderings import first_port
from rota.store.jobs.unit_of_work import load_jobs
from rota.text import quote, suggest

PATH = "/api/v1/services/"


def listing(context: Context, caller: Caller) -> list[wire.ServiceInfo]:
    with context.stores.database.read() as connection:
        return [
            wire.ServiceInfo(
                **views.summary(row),
                path=f"{PATH}{row.name}/",
                replicas=row.status.total,
                ready=len(_ready(connection, row.id)),
            )
            for row in filter(caller.sees, queries.open_services(connection))
        ]


def ready_replicas(context: Context, caller: Caller, name: str) -> list[PortTarget]:
    """Whoever may read a service may call it."""
    with context.stores.database.read() as connection:
        seen = list(filter(caller.sees, queries.open_services(connection)))
        if not (versions := load_jobs(connection, (row.id for row in seen if row.name == name))):
            advice = suggest(name, (row.name for row in seen), "services")
            raise NotFound(f"there is no service {quote(name)}; {advice}")
        targets = [
            PortTarget(replica, task, first_port(connection, replica, task, port), port)
            for service in versions
            for replica in _ready(connection, service.id)
            for task, port in [(replica.tasks[0], services.port_of(service))]
        ]
    if not targets:
        latest = versions[-1]
        advice = f"see `rota why {latest.id}`" if ServiceStatus.of(latest).total else f"`rota scale {name} 1`"
        raise Unavailable(f"the service {name} is not ready ({latest.state}: {latest.reason}); {advice}")
    return targets


def _ready(connection: Connection, service_id: str) -> list[Job]:
    return list(filter(services.is_ready, load_jobs(connection, children.uncounted(connection, service_id))))
