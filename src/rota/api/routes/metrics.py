import json
import re
from collections.abc import Iterator, Sequence
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from rota import wire
from rota.api.dependencies import ReadingJob
from rota.api.strict_route import StrictRoute
from rota.control.jobs import metrics
from rota.metrics.points import downsample

router = APIRouter(tags=["metrics"], route_class=StrictRoute)

_NUMBERS_PER_CHUNK = 10_000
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
    """Returns the job's series. A value that is not finite is the text `NaN`, `Infinity` or `-Infinity`."""
    chosen = metrics.series_for(call.context.stores, call.job, name or (), attempt, system)
    return StreamingResponse(_as_json(chosen, points), media_type="application/json")


def _as_json(chosen: Sequence[metrics.Series], max_points: int | None) -> Iterator[str]:
    """Encodes the series in chunks, since one long call of the encoder would hold up every other request."""
    yield "["
    for at, (name, task, whole, counts) in enumerate(chosen):
        points = downsample(whole, max_points) if max_points else whole
        about = {"name": name, "task": task, "attempt": max(counts), "count": len(whole)}
        head = json.dumps(about | ({"attempts": list(counts.items())} if len(counts) > 1 else {}))
        yield f'{"," if at else ""}{head[:-1]}, "steps": ['
        yield from _numbers(points.steps)
        yield '], "values": ['
        yield from _numbers(points.values)
        yield "]}"
    yield "]"


def _numbers(numbers: Sequence[float]) -> Iterator[str]:
    for start in range(0, len(numbers), _NUMBERS_PER_CHUNK):
        text = json.dumps(list(numbers[start : start + _NUMBERS_PER_CHUNK]))[1:-1]
        yield ("," if start else "") + _NOT_JSON.sub(r'"\g<0>"', text)
