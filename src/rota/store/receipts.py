"""A receipt says which tree a job's outputs were moved to.

The database says so too, but one from a backup may be of before that, when the job had yet to end.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from rota.snapshot.tree import Entry
from rota.store.layout import receipt_key
from rota.store.merging import Merged, Source
from rota.store.storage import Storage
from rota.store.stored import entries_of, open_stored


@dataclass
class Receipt(Source):
    """It is also a source of those outputs."""

    storage: Storage
    tree: str
    warnings: list[str]
    attempt: int = 0

    def entries(self) -> list[Entry]:
        return entries_of(self.storage, self.tree)

    def walk(self, merged: Merged) -> Iterator[Entry]:
        merged.warnings += self.warnings
        try:
            yield from self.entries()
        except FileNotFoundError:
            merged.warn(f"the outputs of attempt {self.attempt} were purged")

    def open(self, entry: Entry) -> IO[bytes]:
        return open_stored(self.storage, entry)


def write(storage: Storage, job_id: str, tree: str, attempt: int, warnings: list[str]) -> None:
    told = {"tree": tree, "attempt": attempt, "warnings": warnings}
    storage.put(receipt_key(job_id), json.dumps(told).encode())


def find(storage: Storage, job_id: str) -> Receipt | None:
    try:
        with storage.open(receipt_key(job_id)) as file:
            return Receipt(storage, **json.load(file))
    except FileNotFoundError:
        return None
