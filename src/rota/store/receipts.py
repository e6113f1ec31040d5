"""A receipt says which tree a job's outputs were moved to.

The database says so too, but one from a backup may be of before that, when the job had yet to end.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from rota.snapshot.tree import Entry, decode
from rota.store.layout import blob_key, receipt_key
from rota.store.storage import Storage
from rota.store.written import Merged


@dataclass
class Receipt:
    """It is also a source of those outputs."""

    storage: Storage
    tree: str
    attempt: int
    warnings: list[str]
    task: str = ""

    def entries(self) -> list[Entry]:
        with self.storage.open(blob_key(self.tree)) as manifest:
            return decode(manifest.read())

    def walk(self, merged: Merged) -> Iterator[Entry]:
        merged.warnings += self.warnings
        try:
            yield from self.entries()
        except FileNotFoundError:
            merged.warn(f"the outputs of attempt {self.attempt} were purged")

    def open(self, entry: Entry) -> IO[bytes]:
        return self.storage.open(blob_key(entry.content))


def write(storage: Storage, job_id: str, tree: str, attempt: int, warnings: list[str]) -> None:
    told = {"tree": tree, "attempt": attempt, "warnings": warnings}
    storage.put(receipt_key(job_id), json.dumps(told).encode())


def find(storage: Storage, job_id: str) -> Receipt | None:
    try:
        with storage.open(receipt_key(job_id)) as file:
            return Receipt(storage, **json.load(file))
    except FileNotFoundError:
        return None
