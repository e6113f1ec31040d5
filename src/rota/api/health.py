"""Routes for probes and for Prometheus."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from rota import threads
from rota.api.context import Anyone, SignedIn
from rota.errors import Unavailable

router = APIRouter(tags=["health"], default_response_class=PlainTextResponse)


@router.get("/healthz")
async def is_alive(_: Anyone) -> str:
    """Whether all its threads work. If not, a restart may help, and lets another replica lead."""
    _require_working_threads()
    return "ok"


@router.get("/readyz")
def is_ready(call: Anyone) -> str:
    """Whether the database answers too. Kubernetes need not: jobs can be queued and read without it."""
    _require_working_threads()
    with call.engine.stores.database.read():
        return "ok"


@router.get("/metrics")
def show_metrics(call: SignedIn) -> Response:
    from rota.api import metrics

    return Response(metrics.exposition(*call), media_type=metrics.CONTENT_TYPE)


def _require_working_threads() -> None:
    if lasting := [each.message for each in threads.ailments() if each.is_lasting]:
        raise Unavailable("; ".join(lasting))
