"""These routes list and scale services. Requests to a service go through `proxy`."""

from typing import Annotated

from fastapi import APIRouter, Body

from rota import wire
from rota.api.dependencies import ChangingJob, SignedIn
from rota.api.strict_route import StrictRoute
from rota.control.jobs import services
from rota.control.jobs.actions import Actions
from rota.spec.models import MAX_TASKS

router = APIRouter(tags=["services"], route_class=StrictRoute)


@router.get("/services")
def list_services(call: SignedIn) -> list[wire.ServiceInfo]:
    """Returns the services that have not ended, oldest first. One that is being updated appears twice."""
    return services.listing(*call)


@router.post("/jobs/{job}/scale")
def scale_service(
    call: ChangingJob, replicas: Annotated[int, Body(embed=True, ge=0, le=MAX_TASKS)]
) -> wire.JobSummary:
    return Actions(*call).scale(replicas)
