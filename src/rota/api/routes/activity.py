from fastapi import APIRouter

from rota.api.dependencies import PageSize, SignedIn
from rota.api.strict_route import StrictRoute
from rota.control.jobs import activity
from rota.wire.activity import Activity

router = APIRouter(tags=["nodes"], route_class=StrictRoute)


@router.get("/activity")
def show_activity(call: SignedIn, limit: PageSize = 50) -> Activity:
    """Returns the nodes, queues and GPUs now, with the running and waiting jobs that the caller may see."""
    return activity.now(*call, limit)
