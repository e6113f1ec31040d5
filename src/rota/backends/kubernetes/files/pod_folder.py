"""Reads files out of one folder of a pod, as a stream that never touches the server's disk."""

import io
import os
import shlex
import tarfile
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import IO, cast

from rota.backends.kubernetes.client.api import Unreachable
from rota.backends.kubernetes.client.sidecar import Output, Sidecar
from rota.backends.kubernetes.render import scripts
from rota.snapshot.tars import streamed
from rota.snapshot.tree import Entry
from rota.store.db.batches import in_batches
from rota.store.files.holes import as_file
from rota.store.files.tars import as_content

_BATCH_FILES, _BATCH_BYTES = 5000, 64 * 1024**2
"""One tar holds this much, which is also the most that a reader who skips ahead can waste."""
_BATCH_NAME_BYTES = 200_000
"""The names are arguments of `tar`, for which Linux has 2 MiB."""
_HASH_BATCH, _MAX_HASH_BYTES = 2000, 2 * 1024**2


class PodFolder:
    """Reads a pod's folder. Files opened in order share requests, and each must be read before the next."""

    def __init__(self, sidecar: Sidecar, root: str, wanted: list[Entry]) -> None:
        self._sidecar, self._root = sidecar, root
        self._wanted = sorted(wanted, key=attrgetter("path"))
        self._output: Output | None = None
        self._members: Iterator[tuple[tarfile.TarInfo, IO[bytes]]] = iter(())
        self._coming: set[str] = set()

    def open(self, entry: Entry) -> IO[bytes]:
        """Opens a file. Raises FileNotFoundError if it has gone or cannot be read."""
        found = self._find(entry.path) if entry.path in self._coming else None
        if found is None:
            self._ask(self._batch_from(entry))
            found = self._find(entry.path)
        if found and found[0].islnk():
            # BusyBox sends a file's second name without its content.
            self._ask([entry.path])
            found = self._find(entry.path)
        if not (found and found[0].isfile()):
            raise FileNotFoundError(2, self._error_text(), entry.path)
        return as_file(as_content(*found))

    def _batch_from(self, entry: Entry) -> list[str]:
        start, paths = bisect_left(self._wanted, entry.path, key=attrgetter("path")), [entry.path]
        size, name_bytes = entry.size, 0
        for each in self._wanted[start + 1 : start + _BATCH_FILES]:
            size, name_bytes = size + each.size, name_bytes + len(each.path)
            if size > _BATCH_BYTES or name_bytes > _BATCH_NAME_BYTES:
                break
            paths.append(each.path)
        return paths

    def _ask(self, paths: list[str]) -> None:
        if self._output:
            self._output.close()
        self._output = self._sidecar.run(scripts.PACK_FILES, [self._root], _as_words(paths))
        self._members, self._coming = streamed(cast(IO[bytes], self._output)), set(paths)

    def _find(self, path: str) -> tuple[tarfile.TarInfo, IO[bytes]] | None:
        try:
            for member, data in self._members:
                self._coming.discard(name := member.name.removeprefix("./"))
                if name == path:
                    return member, data
                if name > path:
                    break
        except tarfile.TarError as error:
            # A tar that could read nothing may print nothing.
            if not (self._output and self._output.result and self._output.result.code):
                raise Unreachable(f"its tar is damaged: {error}") from None
        self._coming = set()
        return None

    def _error_text(self) -> str:
        result = self._output and self._output.result
        return (result and result.output[-200:]) or "it has gone, or cannot be read"


def differing(sidecar: Sidecar, root: str, entries: list[Entry]) -> Iterator[Entry]:
    """Yields the entries whose digests the pod does not confirm, which with no `sha256sum` is all."""
    for batch in in_batches(entries, _HASH_BATCH):
        with sidecar.run(scripts.HASH_FILES, [root], _as_words(each.path for each in batch)) as output:
            lines = set(io.BufferedReader(output).read(_MAX_HASH_BYTES).splitlines())
        yield from (each for each in batch if os.fsencode(f"{each.content}  ./{each.path}") not in lines)


def _as_words(paths: Iterable[str]) -> bytes:
    return os.fsencode(shlex.join(f"./{path}" for path in paths))
