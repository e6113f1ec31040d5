from collections.abc import Iterator
from typing import IO

from rota.snapshot.tree import Entry, decode
from rota.store.files.holes import Content, as_file
from rota.store.files.layout import blob_key
from rota.store.files.overlay import FileOverlay, Source
from rota.store.files.storage import Storage


def entries_of(storage: Storage, digest: str) -> list[Entry]:
    with storage.open(blob_key(digest)) as manifest:
        return decode(manifest.read())


def open_stored(storage: Storage, entry: Entry) -> IO[bytes]:
    blob = storage.open(blob_key(entry.content))
    return blob if entry.extents is None else as_file(Content(entry.size, entry.extents, blob))


class StoredSource(Source):
    def __init__(self, storage: Storage, entries: list[Entry], task: str = "", attempt: int = 0) -> None:
        self._storage, self._entries, self.task, self.attempt = storage, entries, task, attempt

    def walk(self, merged: FileOverlay) -> Iterator[Entry]:
        return iter(self._entries)

    def open(self, entry: Entry) -> IO[bytes]:
        return open_stored(self._storage, entry)
