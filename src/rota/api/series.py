"""The route that gives a job's metrics."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from rota import wire
from rota.api.context import ReadingJob
from rota.api.routing import StrictRoute
from rota.control import series
from rota.errors import Conflict
from rota.metrics.points import thinned
from rota.store import queries
from rota.store.jobs import load_jobs

router = APIRouter(tags=["metrics"], route_class=StrictRoute)

_NUMBERS_AT_ONCE = 10_000
_NOT_JSON = re.compile("NaN|-?Infinity")


@router.get("/jobs/{job}/metrics", responses={200: {"model": list[wire.Series]}})
def read_metrics(
    call: ReadingJob,
    name: Annotated[list[str] | None, Query(max_length=100)] = None,
    points: Annotated[
        int | None, Query(ge=5, description="Thins each series to this many, with its extremes.")
    ] = None,
    system: Annotated[
        bool, Query(description="Also what its tasks use, as `system/cpu` and the like.")
    ] = False,
    attempt: Annotated[
        int | None,
        Query(ge=1, description="Only this attempt's points, also those that a later one replaced."),
    ] = None,
) -> StreamingResponse:
    """A value that is not finite is the text `NaN`, `Infinity` or `-Infinity`."""
    with call.engine.stores.database.read() as connection:
        row = queries.find(connection, call.job)
        if row.kind in ("workflow", "service") or (row.kind == "sweep" and "best" not in row.progress):
            raise Conflict(
                f"{row.id} is a {row.kind}; ask for one of its jobs, which `rota show {row.id}` lists"
            )
        found = load_jobs(connection, [row.progress["best"]["id"] if row.kind == "sweep" else row.id])
    if not found:
        raise Conflict(f"the best trial of {row.id} has been purged")
    with_use = system or any(each.startswith(series.SYSTEM) for each in name or ())
    chosen = series.series_of(call.engine.stores, found[0], name or (), attempt=attempt, with_use=with_use)
    return StreamingResponse(_as_json(chosen, points), media_type="application/json")


def _as_json(chosen: Sequence[series.Series], most: int | None) -> Iterator[str]:
    """In pieces, since one call of the encoder holds up every other request."""
    yield "["
    for at, (name, task, whole, counts) in enumerate(chosen):
        points = thinned(whole, most) if most else whole
        about = {"name": name, "task": task, "attempt": max(counts), "count": len(whole)}
        head = json.dumps(about | ({"attempts": list(counts.items())} if len(counts) > 1 else {}))
        yield f'{"," * bool(at)}{head[:-1]}, "steps": ['
        yield from _numbers(points.steps)
        yield '], "values": ['
        yield from _numbers(points.values)
        yield "]}"
    yield "]"


def _numbers(numbers: Sequence[float]) -> Iterator[str]:
    for start in range(0, len(numbers), _NUMBERS_AT_ONCE):
        text = json.dumps(list(numbers[start : start + _NUMBERS_AT_ONCE]))[1:-1]
        yield "," * bool(start) + _NOT_JSON.sub(r'"\g<0>"', text)
