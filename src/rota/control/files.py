"""A job's code, outputs and checkpoints: uploading, listing, and streaming them as a tar."""

import os
import tarfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import IO

from rota.control.outputs import output_sources
from rota.errors import NotFound
from rota.lifecycle.model import Job
from rota.snapshot.archive import CodeArchive
from rota.snapshot.tree import Entry, is_within
from rota.store import queries
from rota.store.jobs import load_jobs
from rota.store.stores import Stores
from rota.store.written import Merged, Source
from rota.text import quote, suggest
from rota.wire import Area, CodeInfo

_PIECE = 1024 * 1024


@dataclass
class Files:
    entries: list[Entry]
    open: Callable[[Entry], IO[bytes]]


def store_code(stores: Stores, user: str, upload: IO[bytes], *, filtered: bool) -> CodeInfo:
    archive = CodeArchive(upload, filtered=filtered)
    with stores.trees.staging() as staging:
        entries = archive.entries(staging.keep)
        digest = stores.trees.add(staging, entries, user, time.time())
    return CodeInfo(digest=digest, files=sum(e.is_file for e in entries), size=sum(e.size for e in entries))


def files_of(stores: Stores, reference: str, area: Area, path: str) -> Files:
    """Those at or under `path`."""
    job = _load(stores, reference)
    if area == "code":
        if job.code is None:
            raise NotFound(f"job {job.id} has no `code`, so none was stored")
        files = _stored(stores, job.code)
    elif area == "checkpoints":
        merged = Merged([Source(stores.layout.checkpoints(job.id))])
        files = Files(merged.entries, merged.open)
    else:
        files = _outputs(stores, job)
    path = os.path.normpath(path).strip("/") if path.strip("./") else ""
    chosen = [entry for entry in files.entries if is_within(entry.path, path)]
    if path and not chosen:
        tops = dict.fromkeys(entry.path.partition("/")[0] for entry in files.entries)
        raise NotFound(f"{quote(path)} is not in the {area} of job {job.id}; {suggest(path, tops, 'files')}")
    return Files(chosen, files.open)


def as_tar(files: Files) -> Iterator[bytes]:
    buffer = bytearray()
    for piece in _tar_pieces(files):
        buffer += piece
        if len(buffer) >= _PIECE:
            yield bytes(buffer)
            buffer.clear()
    yield bytes(buffer) + bytes(2 * tarfile.BLOCKSIZE)


def _load(stores: Stores, reference: str) -> Job:
    with stores.database.read() as connection:
        return load_jobs(connection, [queries.find(connection, reference).id])[0]


def _stored(stores: Stores, digest: str) -> Files:
    return Files(stores.trees.entries(digest), stores.trees.open)


def _outputs(stores: Stores, job: Job) -> Files:
    if job.outputs:
        return _stored(stores, job.outputs)
    merged = Merged(output_sources(job, stores.layout))
    # The job may end at any moment, and its files then move into the store.
    if digest := _load(stores, job.id).outputs:
        return _stored(stores, digest)

    @cache
    def saved(digest: str) -> dict[str, Entry]:
        return {entry.path: entry for entry in stores.trees.entries(digest) if entry.is_file}

    def open_either(entry: Entry) -> IO[bytes]:
        try:
            return merged.open(entry)
        except FileNotFoundError:
            digest = _load(stores, job.id).outputs
            if digest is None or entry.path not in saved(digest):
                raise
            return stores.trees.open(saved(digest)[entry.path])

    return Files(merged.entries, open_either)


def _tar_pieces(files: Files) -> Iterator[bytes]:
    for entry in files.entries:
        header = tarfile.TarInfo(entry.path)
        header.mode = 0o644 if entry.kind == "file" else 0o755
        header.mtime = int(time.time())
        if not entry.is_file:
            header.type = tarfile.DIRTYPE if entry.kind == "folder" else tarfile.SYMTYPE
            header.linkname = entry.content
            yield header.tobuf()
            continue
        try:
            file = files.open(entry)
        except (FileNotFoundError, PermissionError):
            if entry.content:
                raise
            continue  # The running task deleted or locked it.
        with file:
            header.size = left = os.fstat(file.fileno()).st_size
            yield header.tobuf()
            while left:
                piece = file.read(min(left, _PIECE))
                if not piece:
                    raise EOFError(f"{entry.path} shrank while it was being sent")
                left -= len(piece)
                yield piece
            yield bytes(-header.size % tarfile.BLOCKSIZE)
