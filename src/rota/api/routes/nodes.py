import time
from typing import Annotated

from fastapi import APIRouter, Body, Query
from pydantic import AwareDatetime

from rota import wire
from rota.api.dependencies import Administering, SignedIn
from rota.api.strict_route import StrictRoute
from rota.control.cluster import nodes, usage
from rota.spec.fields import Line

router = APIRouter(tags=["nodes"], route_class=StrictRoute)


@router.get("/nodes")
def list_nodes(call: SignedIn) -> list[wire.NodeInfo]:
    return nodes.listing(*call)


@router.get("/gpus")
def list_gpu_holdings(call: SignedIn) -> list[wire.GpuAllocation]:
    """Returns who holds each GPU. For a job that the caller may not see, it gives only the queue."""
    return nodes.gpu_allocations(*call)


@router.post("/nodes/{node}/drain", status_code=204)
def drain_node(
    call: Administering, node: Line, reason: Annotated[Line | None, Body(embed=True)] = None
) -> None:
    """Stops new tasks from starting on the node. Its running tasks go on."""
    nodes.drain(*call, node, reason)


@router.post("/nodes/{node}/undrain", status_code=204)
def undrain_node(call: Administering, node: Line) -> None:
    """Lets tasks start on a drained or quarantined node again."""
    nodes.undrain(*call, node)


@router.get("/usage")
def show_usage(
    call: SignedIn,
    by: Annotated[
        list[usage.Grouping] | None, Query(max_length=3, description="By default, user and queue.")
    ] = None,
    since: AwareDatetime | None = None,
    until: AwareDatetime | None = None,
) -> list[wire.UsageRow]:
    """Returns the usage of the jobs that the caller may see, running ones included, by most GPU-hours."""
    start, end = since.timestamp() if since else 0, until.timestamp() if until else time.time()
    return usage.totals(*call, list(dict.fromkeys(by or ["user", "queue"])), start, end)


@router.get("/usage/series")
def show_usage_series(
    call: SignedIn,
    by: usage.Grouping = "queue",
    last: Annotated[float, Query(ge=1, le=10 * 366 * 86400, description="Seconds, up to now.")] = 86400,
    points: Annotated[int, Query(ge=1, le=1000)] = 120,
) -> wire.UsageSeries:
    """Returns what the jobs that the caller may see have held, over time."""
    return usage.series(*call, by, last, points)


@router.get("/history")
def show_history(call: Administering, since: AwareDatetime | None = None) -> list[wire.PastJob]:
    """Returns what jobs asked for and how long they ran, for the simulator."""
    return usage.history(call.context, since.timestamp() if since else 0)
