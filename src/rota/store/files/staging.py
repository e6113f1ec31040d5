"""Holds files on their way into the store. None is stored unless the whole tree is."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from rota.snapshot.tree import Entry
from rota.store.files.holes import CHUNK, content_of
from rota.store.files.overlay import FileOverlay


class Staging:
    """Each file in the staging folder is named by its digest."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._partial = f"{folder}/.partial"

    def path_of(self, digest: str) -> Path:
        # With `/`, the digest would be interned for as long as its entry lives.
        return Path(f"{self.folder}/{digest}")

    def keep(self, content: IO[bytes]) -> tuple[str, int]:
        return self.keep_chunks(iter(lambda: content.read(CHUNK), b""))

    def keep_chunks(self, chunks: Iterable[bytes]) -> tuple[str, int]:
        digest, size = hashlib.sha256(), 0
        with open(self._partial, "wb") as copy:
            for chunk in chunks:
                digest.update(chunk)
                size += copy.write(chunk)
        os.replace(self._partial, f"{self.folder}/{digest.hexdigest()}")
        return digest.hexdigest(), size

    def copy(self, entry: Entry, file: IO[bytes]) -> Entry:
        content = content_of(file, entry)
        digest, _ = self.keep_chunks(chunk for _, chunk in content.chunks())
        return entry._replace(content=digest, size=content.size, extents=content.extents)

    def take(self, merged: FileOverlay, entry: Entry, *, may_move: bool) -> Entry:
        """Stages a file, by a hard link if it may. The old name stays until the caller deletes it."""
        with merged.open(entry) as file:
            is_plain = content_of(file, entry).data is file
            if not (may_move and is_plain and merged.link(entry, self._partial, permanent=True)):
                return self.copy(entry, file)
        digest, size = hashlib.sha256(), 0
        try:
            with open(self._partial, "rb", buffering=0) as moved:
                while chunk := moved.read(min(CHUNK, entry.size + 4096)):
                    digest.update(chunk)
                    size += len(chunk)
            os.replace(self._partial, f"{self.folder}/{digest.hexdigest()}")
        finally:
            # A rename onto another name of the same file leaves both, and the next copy would write into it.
            if os.path.lexists(self._partial):
                os.unlink(self._partial)
        return entry._replace(content=digest.hexdigest(), size=size)
