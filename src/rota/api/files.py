"""Routes that give code, outputs and checkpoints out."""

import os
from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query
from fastapi.responses import StreamingResponse

from rota import wire
from rota.api.console import downloads
from rota.api.context import ReadingJob, SignedIn
from rota.api.routing import StrictRoute
from rota.control import files
from rota.store.tars import as_tar

router = APIRouter(tags=["files"], route_class=StrictRoute)

Within = Annotated[str, Query(description="Only this file or folder.")]
_BINARY = {"schema": {"type": "string", "format": "binary"}}
TAR: dict[int | str, dict[str, Any]] = {200: {"content": {"application/x-tar": _BINARY}}}
BYTES: dict[int | str, dict[str, Any]] = {200: {"content": {"application/octet-stream": _BINARY}}}


@router.get("/jobs/{job}/files/{area}")
def list_files(call: ReadingJob, area: wire.Area, path: Within = "") -> list[wire.FileInfo]:
    return [
        wire.FileInfo(path=os.fsencode(entry.path).decode(errors="replace"), kind=entry.kind, size=entry.size)
        for entry in files.files_of(*call, area, path).entries
        if entry.kind != "folder"
    ]


@router.get(
    "/jobs/{job}/archive/{area}",
    response_class=StreamingResponse,
    responses=TAR,
)
def download_files(call: ReadingJob, area: wire.Area, path: Within = "") -> StreamingResponse:
    """A tar, also while the job runs. The `Rota-Size` header is the total size of its files."""
    chosen = files.files_of(*call, area, path)
    return as_download(
        sum(entry.size for entry in chosen.entries),
        as_tar(chosen.downloadable(), chosen.open, keep_holes=True),
    )


@router.get("/jobs/{job}/file/{area}", response_class=StreamingResponse, responses=BYTES)
def download_file(call: ReadingJob, area: wire.Area, path: str) -> StreamingResponse:
    return as_bytes(files.content_of(*call, area, path))


@router.post("/downloads", status_code=201)
def make_download(
    call: SignedIn, path: Annotated[str, Body(embed=True, max_length=8192, description="With its query.")]
) -> wire.Download:
    """For a browser's link, which sends no token: one log, file or archive of a job, for a minute."""
    return wire.Download(path=downloads.address_for(*call, path))


def as_bytes(pieces: Iterator[bytes]) -> StreamingResponse:
    """Never as a page: a task wrote it."""
    headers = {"X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox"}
    return StreamingResponse(pieces, media_type="application/octet-stream", headers=headers)


def as_download(size: int, tar: Iterator[bytes]) -> StreamingResponse:
    return StreamingResponse(tar, media_type="application/x-tar", headers={"Rota-Size": str(size)})
