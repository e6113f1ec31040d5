"""Routes for probes and for Prometheus."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from rota.api.context import Anyone, SignedIn

router = APIRouter(tags=["health"], default_response_class=PlainTextResponse)


@router.get("/healthz")
async def is_alive(_: Anyone) -> str:
    return "ok"


@router.get("/readyz")
def is_ready(call: Anyone) -> str:
    """Whether the database answers. Kubernetes need not: jobs can be queued and read without it."""
    with call.engine.stores.database.read():
        return "ok"


@router.get("/metrics")
def show_metrics(call: SignedIn) -> Response:
    from rota.api import metrics

    return Response(metrics.exposition(call.engine), media_type=metrics.CONTENT_TYPE)
