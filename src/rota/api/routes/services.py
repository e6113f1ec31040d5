"""These routes list, show and change services. Requests to a service go through `proxy`."""

from typing import Annotated

from fastapi import APIRouter, Body

from rota import wire
from rota.api.dependencies import ChangingJob, ReadingJob, SignedIn
from rota.api.strict_route import StrictRoute
from rota.control.jobs import service_details, services
from rota.control.jobs.actions import Actions
from rota.spec.models import MAX_TASKS
from rota.wire.services import ServiceAction, ServiceDetails

router = APIRouter(tags=["services"], route_class=StrictRoute)


@router.get("/services")
def list_services(call: SignedIn) -> list[wire.ServiceInfo]:
    """Returns the services that have not ended, oldest first. One that is being updated appears twice."""
    return services.listing(*call)


@router.get("/jobs/{job}/service")
def show_service(call: ReadingJob) -> ServiceDetails:
    """Returns the whole service that the job is a version of, even if that version has ended."""
    return service_details.details(call.context, call.job)


@router.post("/jobs/{job}/service/{action}")
def change_service(call: ChangingJob, action: ServiceAction, force: bool = False) -> wire.JobSummary:
    """Acts on the whole service that the job is a version of. `force` lets `remove` cancel it first."""
    return Actions(*call).change_service(action, force=force)


@router.post("/jobs/{job}/scale")
def scale_service(
    call: ChangingJob, replicas: Annotated[int, Body(embed=True, ge=0, le=MAX_TASKS)]
) -> wire.JobSummary:
    """Sets the number of replicas of the service, and of any update to it."""
    return Actions(*call).scale(replicas)
