import asyncio
import tempfile
from io import BufferedReader, RawIOBase
from typing import Annotated, Any

from anyio import CapacityLimiter, from_thread, to_thread
from fastapi import APIRouter, Body, Query, Request
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from rota import wire
from rota.api.dependencies import Submitting
from rota.api.routes.files import BINARY, BYTES
from rota.api.strict_route import StrictRoute
from rota.control.submission import submit, uploads
from rota.errors import InvalidInput
from rota.lifecycle.federated_model import Digest
from rota.snapshot.listing import Purpose

router = APIRouter(tags=["files"], route_class=StrictRoute)

_ZIP = {"content": {"application/zip": BINARY}}
_BUFFER_BYTES = 1024 * 1024
_IDLE_SECONDS = 300


@router.post("/code", status_code=201, openapi_extra={"requestBody": _ZIP})
async def upload_code(
    call: Submitting,
    request: Request,
    filtered: Annotated[bool, Query(description="The ignore files in the zip have been applied.")] = False,
) -> wire.CodeInfo:
    """Stores a zip by its content, and returns the digest to submit with."""
    stores = call.context.stores
    with submit.within_rate(*call, 1), tempfile.TemporaryFile(dir=stores.scratch) as upload:
        async for chunk in request.stream():
            await run_in_threadpool(upload.write, chunk)
        return await run_in_threadpool(uploads.store_code, stores, call.caller, upload, filtered=filtered)


@router.post("/trees/missing")
def find_missing_contents(
    call: Submitting, contents: Annotated[list[Digest], Body(embed=True, max_length=100_000)]
) -> list[str]:
    """Takes the SHA-256 of files, and returns those that the caller has yet to upload."""
    return uploads.missing_contents(call.context.stores, call.caller, contents)


@router.post("/trees", status_code=201, openapi_extra={"requestBody": BYTES[200]})
async def upload_tree(call: Submitting, request: Request, purpose: Purpose = "input") -> wire.CodeInfo:
    """Stores a folder by its content, and returns the digest to submit with.

    The body has a line of JSON for each entry, `[path, kind, size, content]`, and then an empty line. A file
    of an input may add its time in nanoseconds. Each missing file follows, as a line with its SHA-256 and
    then its bytes.
    """
    body = BufferedReader(_Body(request), _BUFFER_BYTES)
    with submit.within_rate(*call, 1):
        # An upload can last for hours, so it must not take one of the threads that all routes share.
        return await to_thread.run_sync(
            uploads.store_tree, call.context.stores, call.caller, body, purpose, limiter=CapacityLimiter(1)
        )


class _Body(RawIOBase):
    """Lets a worker thread read a request's body as it arrives."""

    def __init__(self, request: Request) -> None:
        self._chunks = request.stream()
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        self._unread = self._unread or memoryview(from_thread.run(self._next_chunk))
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size

    async def _next_chunk(self) -> bytes:
        try:
            async with asyncio.timeout(_IDLE_SECONDS):
                return await anext(self._chunks, b"")
        except (ClientDisconnect, TimeoutError):
            raise InvalidInput("the upload stopped before its end") from None
