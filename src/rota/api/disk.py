"""Routes that show what takes the space, and free it."""

import asyncio
import json
from collections.abc import AsyncIterator

from fastapi import APIRouter
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from rota import wire
from rota.api.context import ChangingJob, PageSize, ReadingJob, SignedIn
from rota.api.routing import StrictRoute
from rota.control import disk
from rota.control.bell import Bell
from rota.control.purging import Purge
from rota.errors import RotaError, Unavailable

_LOOK_SECONDS = 1.0
_LONGEST_SILENCE = 15.0

router = APIRouter(tags=["disk"], route_class=StrictRoute)


@router.get("/disk")
def show_disk_usage(call: SignedIn, limit: PageSize = 20) -> wire.DiskUsage:
    """The largest of the jobs that the caller may see, and what all of them take."""
    return disk.report(*call, limit)


@router.get("/jobs/{job}/disk")
def show_job_disk_usage(call: ReadingJob) -> wire.JobDiskUsage:
    return disk.of_job(*call)


@router.post("/jobs/{job}/purge", response_model=wire.Purged)
async def purge_job(call: ChangingJob, force: bool = False) -> wire.Purged | StreamingResponse:
    """Deletes the job for good, and answers once its space is free. `force` cancels it first.

    A job that is removed already is named by its whole id. If the purge takes long, spaces precede the
    JSON, so that the connection stays open, and a failure is then told in `problem`.
    """
    purge = await run_in_threadpool(Purge, *call)
    await run_in_threadpool(purge.remove, force=force)
    finishing = asyncio.create_task(_finish(purge, call.engine.bell))
    if not await _ends_within(finishing, _LONGEST_SILENCE):
        return StreamingResponse(_late_answer(purge, finishing), media_type="application/json")
    finishing.result()
    return wire.Purged(id=purge.id, freed=purge.freed, problem=None)


async def _finish(purge: Purge, bell: Bell) -> None:
    with bell.listening(purge.id) as listener:
        while not await run_in_threadpool(purge.has_stopped):
            if bell.is_closed:
                raise Unavailable(f"the server stops, and job {purge.id} is only removed; purge it again")
            await listener.wait(_LOOK_SECONDS)
    deleting = asyncio.wrap_future(await run_in_threadpool(purge.start))
    while not await _ends_within(deleting, _LOOK_SECONDS):
        if bell.is_closed:
            raise Unavailable(f"the server stops; the next one finishes the purge of job {purge.id}")
    try:
        deleting.result()
    except OSError as error:
        raise Unavailable(f"cannot delete all of job {purge.id} yet, and will try again: {error}") from None


async def _late_answer(purge: Purge, finishing: asyncio.Task[None]) -> AsyncIterator[bytes]:
    try:
        yield b" "
        while not await _ends_within(finishing, _LONGEST_SILENCE):
            yield b" "
        finishing.result()
        answer = wire.Purged(id=purge.id, freed=purge.freed, problem=None)
    except RotaError as error:
        answer = wire.Purged(id=purge.id, freed=0, problem=str(error))
    finally:
        finishing.cancel()
    yield json.dumps(answer).encode()


async def _ends_within(work: asyncio.Future[None], seconds: float) -> bool:
    await asyncio.wait([work], timeout=seconds)
    return work.done()
