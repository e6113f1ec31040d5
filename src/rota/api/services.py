"""Routes about services. Their own requests go through `proxy`."""

from typing import Annotated

from fastapi import APIRouter, Body

from rota import wire
from rota.api.context import ChangingJob, SignedIn
from rota.api.routing import StrictRoute
from rota.control import services
from rota.control.actions import Actions
from rota.spec.models import MAX_TASKS

router = APIRouter(tags=["services"], route_class=StrictRoute)


@router.get("/services")
def list_services(call: SignedIn) -> list[wire.ServiceInfo]:
    """Those that have not ended, oldest first. One that is being updated is there twice."""
    return services.listing(*call)


@router.post("/jobs/{job}/scale")
def scale_service(
    call: ChangingJob, replicas: Annotated[int, Body(embed=True, ge=0, le=MAX_TASKS)]
) -> wire.JobSummary:
    return Actions(*call).scale(replicas)
