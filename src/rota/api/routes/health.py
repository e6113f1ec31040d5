from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from rota.api.dependencies import Anyone, SignedIn
from rota.control.cluster import server

router = APIRouter(tags=["health"], default_response_class=PlainTextResponse)


@router.get("/healthz")
async def is_alive(_: Anyone) -> str:
    """Succeeds if the server's threads work. If not, a restart may help, and lets another replica lead."""
    server.require_alive()
    return "ok"


@router.get("/readyz")
def is_ready(call: Anyone) -> str:
    """Succeeds if the database answers too. Jobs can be queued and read without Kubernetes."""
    server.require_ready(call.context)
    return "ok"


@router.get("/metrics")
def show_metrics(call: SignedIn) -> Response:
    from rota.control.cluster import prometheus

    return Response(prometheus.exposition(*call), media_type=prometheus.CONTENT_TYPE)
