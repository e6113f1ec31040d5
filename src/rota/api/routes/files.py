from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query
from fastapi.responses import StreamingResponse

from rota import wire
from rota.api.console import downloads
from rota.api.dependencies import ReadingJob, SignedIn
from rota.api.strict_route import StrictRoute
from rota.control.jobs import files

router = APIRouter(tags=["files"], route_class=StrictRoute)

Within = Annotated[str, Query(description="Only this file or folder.")]
BINARY = {"schema": {"type": "string", "format": "binary"}}
TAR: dict[int | str, dict[str, Any]] = {200: {"content": {"application/x-tar": BINARY}}}
BYTES: dict[int | str, dict[str, Any]] = {200: {"content": {"application/octet-stream": BINARY}}}


@router.get("/jobs/{job}/files/{area}")
def list_files(call: ReadingJob, area: wire.Area, path: Within = "") -> list[wire.ListedFile]:
    return files.listing(*call, area, path)


@router.get("/jobs/{job}/archive/{area}", response_class=StreamingResponse, responses=TAR)
def download_files(call: ReadingJob, area: wire.Area, path: Within = "") -> StreamingResponse:
    """Returns a tar, also while the job runs. The `Rota-Size` header is the total size of its files."""
    return as_download(*files.archive(*call, area, path))


@router.get("/jobs/{job}/file/{area}", response_class=StreamingResponse, responses=BYTES)
def download_file(call: ReadingJob, area: wire.Area, path: str) -> StreamingResponse:
    return as_bytes(files.content_of(*call, area, path))


@router.post("/downloads", status_code=201)
def make_download(
    call: SignedIn, path: Annotated[str, Body(embed=True, max_length=8192, description="With its query.")]
) -> wire.Download:
    """Makes a link that downloads one log, file or archive of a job with no token, for a minute."""
    return wire.Download(path=downloads.address_for(*call, path))


def as_bytes(chunks: Iterator[bytes]) -> StreamingResponse:
    """Serves what a task wrote as plain bytes, so that no browser renders it."""
    headers = {"X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox"}
    return StreamingResponse(chunks, media_type="application/octet-stream", headers=headers)


def as_download(size: int, tar: Iterator[bytes]) -> StreamingResponse:
    return StreamingResponse(tar, media_type="application/x-tar", headers={"Rota-Size": str(size)})
