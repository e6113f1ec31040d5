"""Routes that take code and inputs in."""

import tempfile
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from rota import wire
from rota.api.context import Submitting
from rota.api.routing import StrictRoute
from rota.control import submit, uploads

router = APIRouter(tags=["files"], route_class=StrictRoute)

_BINARY = {"schema": {"type": "string", "format": "binary"}}


@router.post(
    "/code", status_code=201, openapi_extra={"requestBody": {"content": {"application/zip": _BINARY}}}
)
async def upload_code(
    call: Submitting,
    request: Request,
    filtered: Annotated[bool, Query(description="The ignore files in the zip have been applied.")] = False,
) -> wire.CodeInfo:
    """Stores a zip by its content, and returns the digest to submit with."""
    stores = call.engine.stores
    with submit.within_rate(*call, 1), tempfile.TemporaryFile(dir=stores.scratch) as upload:
        async for chunk in request.stream():
            await run_in_threadpool(upload.write, chunk)
        return await run_in_threadpool(uploads.store_code, stores, call.caller, upload, filtered=filtered)
