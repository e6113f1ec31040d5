"""Finds a job's code, outputs and checkpoints."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import filterfalse
from typing import IO, Any

from sqlalchemy import Row

from rota.control import given, privacy
from rota.control.access import Caller
from rota.control.engine import Engine
from rota.errors import Conflict, Forbidden, NotFound
from rota.lifecycle.model import Job
from rota.snapshot.private import PrivateFiles
from rota.snapshot.tree import Entry, is_within, parents
from rota.store import groups, queries
from rota.store.jobs import load_jobs
from rota.store.stores import Stores
from rota.text import quote, suggest
from rota.wire import Area

_MOST_SEARCHED_AT_ONCE = 2000


@dataclass
class Files:
    entries: list[Entry]
    open: Callable[[Entry], IO[bytes]]
    unsearched: PrivateFiles | None = None
    """Set when there are too many entries to search for keys before answering."""

    def downloadable(self) -> Iterable[Entry]:
        """Use this, and not `entries`, to give out content."""
        return filterfalse(self.unsearched.includes, self.entries) if self.unsearched else self.entries


def files_of(engine: Engine, caller: Caller, reference: str, area: Area, path: str) -> Files:
    """Returns the files at or under `path` that the caller may read."""
    job = _load(engine.stores, reference)
    may_read = privacy.may_read(engine.stores, caller, job, area)
    if area == "inputs":
        if not given.may_read(caller, job):
            raise Forbidden(f"only the owner of job {job.id}, and its reviewers, can read its inputs")
        entries, private = given.all_files(engine.stores, job)
        return _chosen(
            Files(entries, engine.stores.trees.open), None if may_read else private, job, area, path
        )
    files = _all_files(engine, job, area)
    return _chosen(files, None if may_read else _private_among(engine, job, files), job, area, path)


def shared_outputs(engine: Engine, job: Job, path: str) -> Files:
    """Returns the outputs at or under `path` that another site may read once they are shared."""
    files = _outputs(engine, job)
    private = _private_among(engine, job, files)
    # A folder that holds only unnamed outputs would tell of them.
    hinting = {folder for entry in files.entries if entry.is_unnamed for folder in parents(entry.path)}
    named = [entry for entry in files.entries if not entry.is_unnamed]
    hinting.difference_update(f for entry in named if entry.path not in hinting for f in parents(entry.path))
    named = [entry for entry in named if entry.path not in hinting]
    return _chosen(Files(named, files.open), private, job, "outputs", path)


def require_outputs(source: Row[Any], where: str) -> None:
    """Refuses a job whose outputs cannot be another's input."""
    if source.state != "succeeded":
        told = f"is {source.state}"
    elif source.outputs:
        return
    elif source.kind in ("sweep", "workflow"):
        told = f"is a {source.kind}, whose outputs belong to the jobs that `rota show {source.id}` lists"
    else:
        told = "left no outputs"
    raise Conflict(f"{where}: job {source.id} {told}; name one that has succeeded and has outputs")


def require_resumable(engine: Engine, caller: Caller, job: Job) -> None:
    """A clone that resumes gets a copy of all that the job wrote, and its owner could read that."""
    areas: tuple[Area, ...] = ("checkpoints", "outputs")
    for area in areas:
        if not privacy.may_read(engine.stores, caller, job, area):
            files = _all_files(engine, job, area)
            if any(map(_private_among(engine, job, files).includes, files.entries)):
                raise Forbidden(
                    f"the {area} of job {job.id} hold a private file, so only {job.owner} can resume from "
                    "them; clone it without `--resume`"
                )


def content_of(engine: Engine, caller: Caller, reference: str, area: Area, path: str) -> Iterator[bytes]:
    files = files_of(engine, caller, reference, area, path)
    if (entry := next((e for e in files.entries if e.path == path and e.is_file), None)) is None:
        raise NotFound(f"{quote(path)} is a folder or a link, and not a file")

    def pieces(file: IO[bytes]) -> Iterator[bytes]:
        with file:
            while piece := file.read(1024**2):
                yield piece

    return pieces(files.open(entry))


def _all_files(engine: Engine, job: Job, area: Area) -> Files:
    if area == "code":
        if job.code is not None:
            job.require_its_code()
        if job.code is None or not privacy.has_code(engine.stores, job):
            if job.pact and job.spec.code_paths and not job.is_cleared:
                raise NotFound(f"job {job.id} ended without an approval, so its code was deleted")
            raise NotFound(f"job {job.id} has no `code`, so none was stored")
        return _stored(engine.stores, job.code)
    if area == "checkpoints":
        merged = engine.backend.written(job, "checkpoints")
        return Files(merged.entries, merged.open)
    return _outputs(engine, job)


def _private_among(engine: Engine, job: Job, files: Files) -> PrivateFiles:
    return PrivateFiles(files.entries, files.open, privacy.originals_of(engine.stores, job))


def _chosen(files: Files, private: PrivateFiles | None, job: Job, area: Area, path: str) -> Files:
    path = os.path.normpath(path).strip("/") if path.strip("./") else ""
    chosen = [entry for entry in files.entries if is_within(entry.path, path)]
    if path and not chosen:
        tops = dict.fromkeys(entry.path.partition("/")[0] for entry in files.entries)
        raise NotFound(f"{quote(path)} is not in the {area} of job {job.id}; {suggest(path, tops, 'files')}")
    if private is None:
        return Files(chosen, files.open)
    if len(chosen) > _MOST_SEARCHED_AT_ONCE:
        return Files(list(filterfalse(private.is_known, chosen)), files.open, private)
    public = list(filterfalse(private.includes, chosen))
    if not public and chosen and chosen[0].path == path:
        raise Forbidden(f"{quote(path)} may hold a secret, so only the owner of job {job.id} can read it")
    return Files(public, files.open)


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
