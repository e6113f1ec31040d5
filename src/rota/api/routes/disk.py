import asyncio
import json
from collections.abc import AsyncIterator

from fastapi import APIRouter
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from rota import wire
from rota.api.dependencies import ChangingJob, PageSize, ReadingJob, SignedIn
from rota.api.strict_route import StrictRoute
from rota.control.cluster import disk
from rota.control.jobs.purge import Purge
from rota.errors import RotaError

_KEEPALIVE_SECONDS = 15.0

router = APIRouter(tags=["disk"], route_class=StrictRoute)


@router.get("/disk")
def show_disk_usage(call: SignedIn, limit: PageSize = 20) -> wire.DiskUsage:
    """Returns the largest of the jobs that the caller may see, and the space that all of them take."""
    return disk.report(*call, limit)


@router.get("/jobs/{job}/disk")
def show_job_disk_usage(call: ReadingJob) -> wire.JobDiskUsage:
    return disk.of_job(*call)


@router.post("/jobs/{job}/purge", response_model=wire.Purged)
async def purge_job(call: ChangingJob, force: bool = False) -> wire.Purged | StreamingResponse:
    """Deletes the job for good, and answers once its space is free. `force` cancels it first.

    A job that is removed already is named by its whole id. If the purge takes long, spaces precede the
    JSON, so that the connection stays open, and a failure is then reported in `problem`.
    """
    purge = await run_in_threadpool(Purge, *call)
    await run_in_threadpool(purge.remove, force=force)
    finishing = asyncio.create_task(purge.finish())
    await asyncio.wait([finishing], timeout=_KEEPALIVE_SECONDS)
    if not finishing.done():
        return StreamingResponse(_late_answer(purge, finishing), media_type="application/json")
    finishing.result()
    return wire.Purged(id=purge.id, freed=purge.freed, problem=None)


async def _late_answer(purge: Purge, finishing: asyncio.Task[None]) -> AsyncIterator[bytes]:
    try:
        while not finishing.done():
            yield b" "
            await asyncio.wait([finishing], timeout=_KEEPALIVE_SECONDS)
        finishing.result()
        answer = wire.Purged(id=purge.id, freed=purge.freed, problem=None)
    except RotaError as error:
        answer = wire.Purged(id=purge.id, freed=0, problem=str(error))
    finally:
        finishing.cancel()
    yield json.dumps(answer).encode()
