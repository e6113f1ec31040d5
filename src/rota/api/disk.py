"""Routes that show what takes the space, and free it."""

import asyncio

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool

from rota import wire
from rota.api.context import ChangingJob, PageSize, ReadingJob, SignedIn
from rota.api.routing import StrictRoute
from rota.control import disk
from rota.control.purging import Purge
from rota.errors import Unavailable

_LOOK_SECONDS = 1.0

router = APIRouter(tags=["disk"], route_class=StrictRoute)


@router.get("/disk")
def show_disk_usage(call: SignedIn, limit: PageSize = 20) -> wire.DiskUsage:
    """The largest of the jobs that the caller may see, and what all of them take."""
    return disk.report(*call, limit)


@router.get("/jobs/{job}/disk")
def show_job_disk_usage(call: ReadingJob) -> wire.JobDiskUsage:
    return disk.of_job(*call)


@router.post("/jobs/{job}/purge")
async def purge_job(call: ChangingJob, request: Request, force: bool = False) -> wire.Purged:
    """Deletes the job for good, and answers once its space is free. `force` cancels it first.

    A job that is removed already is named by its whole id.
    """
    bell, purge = call.engine.bell, await run_in_threadpool(Purge, *call)
    with bell.listening(purge.id) as listener:
        await run_in_threadpool(purge.remove, force=force)
        while not await run_in_threadpool(purge.has_stopped):
            if bell.is_closed or await request.is_disconnected():
                raise Unavailable(f"job {purge.id} is removed, and has yet to stop; purge it again")
            await listener.wait(_LOOK_SECONDS)
    deleting = asyncio.wrap_future(await run_in_threadpool(purge.start))
    while not (await asyncio.wait([deleting], timeout=_LOOK_SECONDS))[0]:
        if bell.is_closed:
            raise Unavailable(f"the server is stopping; the next one finishes the purge of job {purge.id}")
    try:
        deleting.result()
    except OSError as error:
        raise Unavailable(f"cannot delete all of job {purge.id} yet, and will try again: {error}") from None
    return wire.Purged(id=purge.id, freed=purge.freed)
