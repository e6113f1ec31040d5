import shutil
import time
from collections.abc import Collection, Mapping, Sequence
from io import RawIOBase
from typing import IO, Any, cast

from sqlalchemy import Connection

from rota.control.identity.permissions import Caller
from rota.control.submission import code, inputs
from rota.control.submission.models import NewJob
from rota.errors import InvalidInput, TooLarge
from rota.snapshot.archive import CodeArchive
from rota.snapshot.listing import Purpose, read_listing
from rota.snapshot.tree import Entry
from rota.store.files.layout import blob_key
from rota.store.files.staging import Staging
from rota.store.files.trees import missing_for, owns
from rota.store.stores import Stores
from rota.text import format_bytes, quote
from rota.wire import CodeInfo

_HASH_LINE_BYTES = 65


def store_code(stores: Stores, caller: Caller, upload: IO[bytes], *, filtered: bool) -> CodeInfo:
    archive = CodeArchive(upload, filtered=filtered)
    with stores.trees.staging() as staging:
        return _add(stores, caller, staging, archive.entries(staging.keep), "code")


def missing_contents(stores: Stores, caller: Caller, contents: Collection[str]) -> list[str]:
    with stores.database.read() as connection:
        return missing_for(connection, caller.name, contents)


def store_tree(stores: Stores, caller: Caller, upload: IO[bytes], purpose: Purpose) -> CodeInfo:
    """Stores a list of entries, with those of its files that the caller has not stored before."""
    entries = read_listing(upload, purpose)
    files: dict[str, Entry] = {}
    for entry in entries:
        if entry.is_file and files.setdefault(entry.content, entry).size != entry.size:
            raise _not_as_listed(entry)
    missing = missing_contents(stores, caller, files)
    _require_disk_space(stores, sum(files[content].size for content in missing))
    with stores.trees.staging() as staging:
        unsent = files.keys() - _receive(upload, files, staging)
        # The upload may have taken hours, and what the caller had at its start may be purged by now.
        if missing := missing_contents(stores, caller, unsent):
            raise InvalidInput(f"the content of {quote(files[missing[0]].path)} was not sent; try again")
        for content in unsent:
            if stores.storage.size(blob_key(content)) != files[content].size:
                raise _not_as_listed(files[content])
        return _add(stores, caller, staging, entries, purpose)


def _require_disk_space(stores: Stores, size: int) -> None:
    """Refuses an upload that would fill the disk, since that would fail other jobs."""
    if size > (free := shutil.disk_usage(stores.scratch).free):
        problem = f"{format_bytes(size)} must be sent, and the server's disk has {format_bytes(free)} free"
        raise TooLarge(f"{problem}; send less, or free some space there")


def _receive(upload: IO[bytes], files: Mapping[str, Entry], staging: Staging) -> set[str]:
    received = set[str]()
    while line := upload.readline(_HASH_LINE_BYTES):
        content = line.decode("latin-1").removesuffix("\n")
        if content not in files or content in received:
            raise InvalidInput("expected a line with the SHA-256 of a listed file that has not been sent yet")
        entry = files[content]
        if staging.keep(cast(IO[bytes], _Slice(upload, entry.size))) != (content, entry.size):
            raise _not_as_listed(entry)
        received.add(content)
    return received


class _Slice(RawIOBase):
    """Reads the next `size` bytes of a stream as a file of their own."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream, self._left = stream, size

    def read(self, size: int = -1, /) -> bytes:
        data = self._stream.read(self._left if size < 0 else min(size, self._left))
        self._left -= len(data)
        return data


def _not_as_listed(entry: Entry) -> InvalidInput:
    advice = "if it has just changed, try again"
    return InvalidInput(f"{quote(entry.path)} does not have its listed size and SHA-256; {advice}")


def _add(
    stores: Stores, caller: Caller, staging: Staging, entries: list[Entry], purpose: Purpose
) -> CodeInfo:
    digest = stores.trees.add(staging, entries, caller.name, time.time())
    with stores.database.write() as connection:
        caller.audit(connection, f"{purpose}.upload", digest)
    return CodeInfo(digest=digest, files=sum(e.is_file for e in entries), size=sum(e.size for e in entries))


def require_supplied(connection: Connection | None, user: str, new_jobs: Sequence[NewJob]) -> None:
    """Raises one error for all that is missing. A dry run has no connection, because it uploads nothing."""
    for_code: list[dict[str, Any]] = []
    for_inputs: dict[object, dict[str, Any]] = {}
    for_env_files: dict[object, dict[str, Any]] = {}
    for position, new in enumerate(new_jobs):
        for each in new.runnable:
            for item in inputs.missing(connection, each):
                # Jobs that share a source are given the same one, so it is in place for all or for none.
                if not item["in_place"] or (position, item["path"]) not in for_inputs:
                    for_inputs[position, item["path"]] = item | {"position": position}
            if (path := each.job.spec.env_file) is not None and each.variables is None:
                where = each.loaded.document.where(("env_file",))
                for_env_files[position, path] = {"position": position, "path": path, "where": where}
    if connection:
        for_code = code.missing_code(connection, user, _codes_of(new_jobs))
        for_code = [item | new_jobs[item["position"]].loaded.snapshot_exclusions for item in for_code]
    code.ask_for(for_code, list(for_inputs.values()), list(for_env_files.values()))


def are_supplied(connection: Connection, jobs: Sequence[NewJob]) -> bool:
    """Checks quickly that jobs which have passed `require_supplied` still have their code and inputs."""
    codes = {(new.job.owner, new.job.code) for new in jobs if new.job.code}
    has_code = all(owns(connection, owner, digest) for owner, digest in codes)
    return has_code and not any(any(inputs.missing(connection, new)) for new in jobs)


def _codes_of(new_jobs: Sequence[NewJob]) -> list[tuple[int, str, str | None, str]]:
    wanted = {
        (position, path): (each.codes.get(path, each.job.code), each.loaded.where_code(path))
        for position, new in enumerate(new_jobs)
        for each in (*new.steps, new)
        for path in each.loaded.spec.code_paths
        if not each.job.is_final
    }
    return [(position, path, *rest) for (position, path), rest in wanted.items()]
