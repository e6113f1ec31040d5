import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import filterfalse
from typing import IO, Any

from sqlalchemy import Row

from rota.backends import capabilities
from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.control.jobs import lookup, privacy, starting_files
from rota.errors import Conflict, Forbidden, NotFound
from rota.lifecycle.model import Job
from rota.lifecycle.status import CountingStatus, WorkflowStatus
from rota.snapshot.private import PrivateFiles
from rota.snapshot.tree import Entry, is_within, parents
from rota.store.files.holes import CHUNK
from rota.store.files.tars import as_tar
from rota.store.jobs import children, queries
from rota.store.stores import Stores
from rota.text import quote, suggest, timestamp
from rota.wire import Area, ListedFile

_MAX_SEARCHED_UP_FRONT = 2000


@dataclass
class Files:
    entries: list[Entry]
    open: Callable[[Entry], IO[bytes]]
    unsearched: PrivateFiles | None = None
    """The filter is set if there are too many entries to search for keys before answering."""

    def downloadable(self) -> Iterable[Entry]:
        """Returns the entries whose content may be served. `entries` may still hold private files."""
        return filterfalse(self.unsearched.includes, self.entries) if self.unsearched else self.entries


def files_of(context: Context, caller: Caller, reference: str, area: Area, path: str) -> Files:
    job = _load(context.stores, reference)
    may_read = privacy.may_read(context.stores, caller, job, area)
    if area == "inputs":
        if not starting_files.may_read(caller, job):
            raise Forbidden(f"only the owner of job {job.id}, and its reviewers, can read its inputs")
        entries, private = starting_files.all_files(context.stores, job)
        files = Files(entries, context.stores.trees.open)
        return _chosen(files, None if may_read else private, job, area, path)
    files = _all_files(context, job, area)
    return _chosen(files, None if may_read else _private_among(context, job, files), job, area, path)


def listing(context: Context, caller: Caller, reference: str, area: Area, path: str) -> list[ListedFile]:
    return [
        ListedFile(
            path=os.fsencode(entry.path).decode(errors="replace"),
            kind=entry.kind,
            size=entry.size,
            modified_at=_modified_at(entry),
        )
        for entry in files_of(context, caller, reference, area, path).entries
        if entry.kind != "folder"
    ]


def archive(
    context: Context, caller: Caller, reference: str, area: Area, path: str
) -> tuple[int, Iterator[bytes]]:
    files = files_of(context, caller, reference, area, path)
    size = sum(entry.size for entry in files.entries)
    return size, as_tar(files.downloadable(), files.open, keep_holes=True)


def shared_outputs(context: Context, job: Job, path: str) -> Files:
    """Returns the outputs at or under `path` that another site may read once they are shared."""
    files = _outputs(context, job)
    private = _private_among(context, job, files)
    # A folder that holds only unnamed outputs would reveal that they exist.
    hinting = {folder for entry in files.entries if entry.is_unnamed for folder in parents(entry.path)}
    named = [entry for entry in files.entries if not entry.is_unnamed]
    hinting.difference_update(f for entry in named if entry.path not in hinting for f in parents(entry.path))
    named = [entry for entry in named if entry.path not in hinting]
    return _chosen(Files(named, files.open), private, job, "outputs", path)


def require_outputs(source: Row[Any], where: str) -> None:
    if source.state != "succeeded":
        problem = f"is {source.state}"
    elif source.outputs:
        return
    elif isinstance(source.status, CountingStatus):
        problem = f"is a {source.kind}, whose outputs belong to the jobs that `rota show {source.id}` lists"
    else:
        problem = "left no outputs"
    raise Conflict(f"{where}: job {source.id} {problem}; name one that has succeeded and has outputs")


def require_resumable(context: Context, caller: Caller, job: Job) -> None:
    """A clone that resumes gets a copy of all that the job wrote, and its owner could read that."""
    areas: tuple[Area, ...] = ("checkpoints", "outputs")
    for area in areas:
        if not privacy.may_read(context.stores, caller, job, area):
            files = _all_files(context, job, area)
            if any(map(_private_among(context, job, files).includes, files.entries)):
                problem = f"the {area} of job {job.id} hold a private file"
                advice = f"only {job.owner} can resume from them; clone it without resuming"
                raise Forbidden(f"{problem}, so {advice}")


def content_of(context: Context, caller: Caller, reference: str, area: Area, path: str) -> Iterator[bytes]:
    files = files_of(context, caller, reference, area, path)
    if (entry := next((e for e in files.entries if e.path == path and e.is_file), None)) is None:
        raise NotFound(f"{quote(path)} is a folder or a link, and not a file")

    def chunks(file: IO[bytes]) -> Iterator[bytes]:
        with file:
            while chunk := file.read(CHUNK):
                yield chunk

    return chunks(files.open(entry))


def _modified_at(entry: Entry) -> str | None:
    """A task can give a file a time that no calendar has."""
    with suppress(OverflowError, ValueError, OSError):
        return timestamp(entry.mtime / 10**9) if entry.mtime else None
    return None


def _all_files(context: Context, job: Job, area: Area) -> Files:
    if area == "code":
        if job.code is not None:
            job.require_its_code()
        if job.code is None or not privacy.has_code(context.stores, job):
            if job.federation_spec and job.spec.code_paths and not job.is_approved:
                raise NotFound(f"job {job.id} ended without an approval, so its code was deleted")
            raise NotFound(f"job {job.id} has no `code`, so none was stored")
        return _stored(context.stores, job.code)
    if area == "checkpoints":
        merged = context.backends.of(job, capabilities.Files).task_files(job, "checkpoints")
        return Files(merged.entries, merged.open)
    return _outputs(context, job)


def _private_among(context: Context, job: Job, files: Files) -> PrivateFiles:
    return PrivateFiles(files.entries, files.open, privacy.originals_of(context.stores, job))


def _chosen(files: Files, private: PrivateFiles | None, job: Job, area: Area, path: str) -> Files:
    path = os.path.normpath(path).strip("/") if path.strip("./") else ""
    chosen = [entry for entry in files.entries if is_within(entry.path, path)]
    if path and not chosen:
        tops = dict.fromkeys(entry.path.partition("/")[0] for entry in files.entries)
        raise NotFound(f"{quote(path)} is not in the {area} of job {job.id}; {suggest(path, tops, 'files')}")
    if private is None:
        return Files(chosen, files.open)
    if len(chosen) > _MAX_SEARCHED_UP_FRONT:
        return Files(list(filterfalse(private.is_known, chosen)), files.open, private)
    public = list(filterfalse(private.includes, chosen))
    if not public and chosen and chosen[0].path == path:
        raise Forbidden(f"{quote(path)} may hold a secret, so only the owner of job {job.id} can read it")
    return Files(public, files.open)


def _load(stores: Stores, reference: str) -> Job:
    with stores.database.read() as connection:
        return lookup.load(connection, reference)


def _stored(stores: Stores, digest: str) -> Files:
    return Files(stores.trees.entries(digest), stores.trees.open)


def _outputs(context: Context, job: Job) -> Files:
    stores = context.stores
    if job.outputs:
        return _stored(stores, job.outputs)
    if best := job.status.best_trial:
        # A sweep takes its best trial's outputs only as it ends.
        with stores.database.read() as connection:
            trials = queries.rows_of(connection, [best["id"]])
        if trials and trials[0].outputs:
            return _stored(stores, trials[0].outputs)
    if isinstance(job.status, WorkflowStatus):
        with stores.database.read() as connection:
            ended = [row for row in children.children(connection, job.id) if row.outputs]
        found = ((row.name, entry) for row in ended for entry in stores.trees.entries(row.outputs))
        return Files([e._replace(path=f"{name}/{e.path}") for name, e in found], stores.trees.open)
    merged = context.backends.of(job, capabilities.Files).task_files(job, "outputs")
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
