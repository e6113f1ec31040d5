"""Routes about the nodes, and what has been used of them."""

import time
from typing import Annotated

from fastapi import APIRouter, Body, Query
from pydantic import AwareDatetime

from rota import wire
from rota.api.context import Administering, SignedIn
from rota.control import nodes, usage
from rota.spec.fields import Line

router = APIRouter(tags=["capacity"])


@router.get("/nodes")
def list_nodes(call: SignedIn) -> list[wire.NodeInfo]:
    return nodes.listing(call.engine)


@router.post("/nodes/{node}/drain", status_code=204)
def drain_node(
    call: Administering, node: Line, reason: Annotated[Line | None, Body(embed=True)] = None
) -> None:
    """Nothing more starts on it. What runs on it goes on."""
    nodes.drain(*call, node, reason)


@router.post("/nodes/{node}/undrain", status_code=204)
def undrain_node(call: Administering, node: Line) -> None:
    """Also brings back a node that was set aside."""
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
    """Of the jobs that the caller may see, running ones included. The most GPU-hours come first."""
    start, end = since.timestamp() if since else 0, until.timestamp() if until else time.time()
    return usage.totals(*call, list(dict.fromkeys(by or ["user", "queue"])), start, end)


@router.get("/history")
def show_history(call: Administering, since: AwareDatetime | None = None) -> list[wire.PastJob]:
    """What jobs asked for and how long they ran, for the simulator."""
    return usage.history(call.engine, since.timestamp() if since else 0)
