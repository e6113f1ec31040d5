"""The route that gives a workflow's graph."""

from fastapi import APIRouter

from rota.api.context import ReadingJob
from rota.api.routing import StrictRoute
from rota.errors import Conflict
from rota.store import groups, queries

router = APIRouter(tags=["jobs"], route_class=StrictRoute)


@router.get("/jobs/{job}/graph")
def show_graph(call: ReadingJob) -> dict[str, list[str]]:
    """For each job of a workflow, the names of those that it needs."""
    with call.engine.stores.database.read() as connection:
        row = queries.find(connection, call.job)
        if row.kind != "workflow":
            raise Conflict(f"{row.id} is a {row.kind}, not a workflow")
        return groups.needs_within(connection, row.id)
