"""Stores the code and inputs that users upload."""

import shutil
import time
from collections.abc import Mapping
from io import RawIOBase
from typing import IO, cast

from rota.control.access import Caller
from rota.errors import InvalidInput, TooLarge
from rota.snapshot.archive import CodeArchive
from rota.snapshot.listing import Purpose, read_listing
from rota.snapshot.tree import Entry
from rota.store.contents import missing_for
from rota.store.layout import blob_key
from rota.store.staging import Staging
from rota.store.stores import Stores
from rota.text import format_bytes, quote
from rota.wire import CodeInfo

_HASH_LINE_BYTES = 65


def store_code(stores: Stores, caller: Caller, upload: IO[bytes], *, filtered: bool) -> CodeInfo:
    archive = CodeArchive(upload, filtered=filtered)
    with stores.trees.staging() as staging:
        return _add(stores, caller, staging, archive.entries(staging.keep), "code")


def store_tree(stores: Stores, caller: Caller, upload: IO[bytes], purpose: Purpose) -> CodeInfo:
    """Stores a list of entries, with those of its files that the caller has not stored before."""
    entries = read_listing(upload, purpose)
    files: dict[str, Entry] = {}
    for entry in entries:
        if entry.is_file and files.setdefault(entry.content, entry).size != entry.size:
            raise _not_as_listed(entry)
    with stores.database.read() as connection:
        missing = missing_for(connection, caller.name, files)
    _require_room(stores, sum(files[content].size for content in missing))
    with stores.trees.staging() as staging:
        unsent = files.keys() - _receive(upload, files, staging)
        # The upload may have taken hours, and what the caller had at its start may be purged by now.
        with stores.database.read() as connection:
            missing = missing_for(connection, caller.name, unsent)
        if missing:
            raise InvalidInput(f"the content of {quote(files[missing[0]].path)} was not sent; try again")
        for content in unsent:
            if stores.storage.size(blob_key(content)) != files[content].size:
                raise _not_as_listed(files[content])
        return _add(stores, caller, staging, entries, purpose)


def _require_room(stores: Stores, size: int) -> None:
    """An upload that filled the disk would fail other jobs."""
    if size > (free := shutil.disk_usage(stores.scratch).free):
        raise TooLarge(
            f"{format_bytes(size)} must be sent, and the server's disk has {format_bytes(free)} free; "
            "send less, or free some space there"
        )


def _receive(upload: IO[bytes], files: Mapping[str, Entry], staging: Staging) -> set[str]:
    received = set[str]()
    while line := upload.readline(_HASH_LINE_BYTES):
        content = line.decode("latin-1").removesuffix("\n")
        if content not in files or content in received:
            raise InvalidInput("expected a line with the SHA-256 of a listed file that has not been sent yet")
        entry = files[content]
        if staging.keep(cast(IO[bytes], _Part(upload, entry.size))) != (content, entry.size):
            raise _not_as_listed(entry)
        received.add(content)
    return received


class _Part(RawIOBase):
    """Reads the next `size` bytes of a stream as a file of their own."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream, self._left = stream, size

    def read(self, size: int = -1, /) -> bytes:
        data = self._stream.read(self._left if size < 0 else min(size, self._left))
        self._left -= len(data)
        return data


def _not_as_listed(entry: Entry) -> InvalidInput:
    return InvalidInput(
        f"{quote(entry.path)} does not have its listed size and SHA-256; if it has just changed, try again"
    )


def _add(
    stores: Stores, caller: Caller, staging: Staging, entries: list[Entry], purpose: Purpose
) -> CodeInfo:
    digest = stores.trees.add(staging, entries, caller.name, time.time())
    with stores.database.write() as connection:
        caller.did(connection, f"{purpose}.upload", digest)
    return CodeInfo(digest=digest, files=sum(e.is_file for e in entries), size=sum(e.size for e in entries))
