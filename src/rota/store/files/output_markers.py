"""An output marker is a file in the storage that names the tree to which a job's outputs were moved.

The database names it too, but one restored from a backup may date from before the job ended.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from rota.snapshot.tree import Entry
from rota.store.files.layout import output_marker_key
from rota.store.files.overlay import FileOverlay, Source
from rota.store.files.storage import Storage, read_json
from rota.store.files.stored import entries_of, open_stored


@dataclass
class OutputMarker(Source):
    storage: Storage
    tree: str
    warnings: list[str]
    attempt: int = 0

    def entries(self) -> list[Entry]:
        return entries_of(self.storage, self.tree)

    def walk(self, merged: FileOverlay) -> Iterator[Entry]:
        merged.warnings += self.warnings
        try:
            yield from self.entries()
        except FileNotFoundError:
            merged.warn(f"the outputs of attempt {self.attempt} were purged")

    def open(self, entry: Entry) -> IO[bytes]:
        return open_stored(self.storage, entry)


def write(storage: Storage, job_id: str, tree: str, attempt: int, warnings: list[str]) -> None:
    marker = {"tree": tree, "attempt": attempt, "warnings": warnings}
    storage.put(output_marker_key(job_id), json.dumps(marker).encode())


def find(storage: Storage, job_id: str) -> OutputMarker | None:
    stored = read_json(storage, output_marker_key(job_id))
    return OutputMarker(storage, **stored) if stored else None
