"""Finds a job's code, outputs and checkpoints."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import IO

from rota.control.engine import Engine
from rota.errors import NotFound
from rota.lifecycle.model import Job
from rota.snapshot.tree import Entry, is_within
from rota.store import groups, queries
from rota.store.jobs import load_jobs
from rota.store.stores import Stores
from rota.text import quote, suggest
from rota.wire import Area


@dataclass
class Files:
    entries: list[Entry]
    open: Callable[[Entry], IO[bytes]]


def files_of(engine: Engine, reference: str, area: Area, path: str) -> Files:
    """Those at or under `path`."""
    stores = engine.stores
    job = _load(stores, reference)
    if area == "code":
        if job.code is None:
            raise NotFound(f"job {job.id} has no `code`, so none was stored")
        job.require_its_code()
        files = _stored(stores, job.code)
    elif area == "checkpoints":
        merged = engine.backend.written(job, "checkpoints")
        files = Files(merged.entries, merged.open)
    else:
        files = _outputs(engine, job)
    path = os.path.normpath(path).strip("/") if path.strip("./") else ""
    chosen = [entry for entry in files.entries if is_within(entry.path, path)]
    if path and not chosen:
        tops = dict.fromkeys(entry.path.partition("/")[0] for entry in files.entries)
        raise NotFound(f"{quote(path)} is not in the {area} of job {job.id}; {suggest(path, tops, 'files')}")
    return Files(chosen, files.open)


def content_of(engine: Engine, reference: str, area: Area, path: str) -> Iterator[bytes]:
    files = files_of(engine, reference, area, path)
    if (entry := next((e for e in files.entries if e.path == path and e.is_file), None)) is None:
        raise NotFound(f"{quote(path)} is a folder or a link, and not a file")

    def pieces(file: IO[bytes]) -> Iterator[bytes]:
        with file:
            while piece := file.read(1024**2):
                yield piece

    return pieces(files.open(entry))


def _load(stores: Stores, reference: str) -> Job:
    with stores.database.read() as connection:
        return load_jobs(connection, [queries.find(connection, reference).id])[0]


def _stored(stores: Stores, digest: str) -> Files:
    return Files(stores.trees.entries(digest), stores.trees.open)


def _outputs(engine: Engine, job: Job) -> Files:
    stores = engine.stores
    if job.outputs:
        return _stored(stores, job.outputs)
    if job.kind == "workflow":
        with stores.database.read() as connection:
            ended = [row for row in groups.children(connection, job.id) if row.outputs]
        entries = [
            e._replace(path=f"{row.name}/{e.path}")
            for row in ended
            for e in stores.trees.entries(row.outputs)
        ]
        return Files(entries, stores.trees.open)
    merged = engine.backend.written(job, "outputs")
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
