"""Files on their way into the store. None is stored unless the whole tree is."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from rota.snapshot.tree import Entry
from rota.store.holes import PIECE, content_of
from rota.store.merging import Merged


class Staging:
    """Each file in its folder is named by its digest."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._partial = f"{folder}/.partial"

    def path_of(self, digest: str) -> Path:
        # With `/`, the digest would be interned for as long as its entry lives.
        return Path(f"{self.folder}/{digest}")

    def keep(self, content: IO[bytes]) -> tuple[str, int]:
        """Returns its digest and size."""
        return self.keep_pieces(iter(lambda: content.read(PIECE), b""))

    def keep_pieces(self, pieces: Iterable[bytes]) -> tuple[str, int]:
        digest, size = hashlib.sha256(), 0
        with open(self._partial, "wb") as copy:
            for piece in pieces:
                digest.update(piece)
                size += copy.write(piece)
        os.replace(self._partial, f"{self.folder}/{digest.hexdigest()}")
        return digest.hexdigest(), size

    def copy(self, entry: Entry, file: IO[bytes]) -> Entry:
        content = content_of(file, entry)
        digest, _ = self.keep_pieces(content.pieces())
        return entry._replace(content=digest, size=content.size, extents=content.extents)

    def take(self, merged: Merged, entry: Entry, *, may_move: bool) -> Entry:
        """A file that it moves keeps its old name too, until the caller deletes that."""
        with merged.open(entry) as file:
            is_plain = content_of(file, entry).data is file
            if not (may_move and is_plain and merged.link(entry, self._partial, for_good=True)):
                return self.copy(entry, file)
        digest, size = hashlib.sha256(), 0
        try:
            with open(self._partial, "rb", buffering=0) as moved:
                while piece := moved.read(min(PIECE, entry.size + 4096)):
                    digest.update(piece)
                    size += len(piece)
            os.replace(self._partial, f"{self.folder}/{digest.hexdigest()}")
        finally:
            # A rename onto another name of the same file leaves both, and the next copy would write into it.
            if os.path.lexists(self._partial):
                os.unlink(self._partial)
        return entry._replace(content=digest.hexdigest(), size=size)
