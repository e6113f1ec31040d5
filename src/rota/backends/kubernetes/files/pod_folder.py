"""Reads files out of one folder of a pod, as a stream that never touches the server's disk."""

import io
import os
import shlex
import tarfile
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import IO, cast

from rota.backends.kubernetes.link.api import Unreachable
from rota.backends.kubernetes.link.streams import Keeper, Output
from rota.backends.kubernetes.plan import scripts
from rota.snapshot.tars import streamed
from rota.snapshot.tree import Entry
from rota.store.holes import as_file
from rota.store.tars import as_content

_BATCH_FILES, _BATCH_BYTES = 5000, 64 * 1024**2
"""One tar holds this much, which is also the most that a reader who skips ahead can waste."""
_BATCH_LETTERS = 200_000
"""The names are arguments of `tar`, for which Linux has 2 MiB."""
_HASHED_AT_ONCE, _MOST_HASH_BYTES = 2000, 2 * 1024**2


class PodFolder:
    """Opening `wanted` in their order takes few requests. Each must be read before the next is opened."""

    def __init__(self, keeper: Keeper, root: str, wanted: list[Entry]) -> None:
        self._keeper, self._root = keeper, root
        self._wanted = sorted(wanted, key=_path_of)
        self._output: Output | None = None
        self._members: Iterator[tuple[tarfile.TarInfo, IO[bytes]]] = iter(())
        self._coming: set[str] = set()

    def open(self, entry: Entry) -> IO[bytes]:
        """It raises FileNotFoundError if the file has gone or cannot be read."""
        found = self._find(entry.path) if entry.path in self._coming else None
        if found is None:
            self._ask(self._batch_from(entry))
            found = self._find(entry.path)
        if found and found[0].islnk():
            # BusyBox sends a file's second name without its content.
            self._ask([entry.path])
            found = self._find(entry.path)
        if not (found and found[0].isfile()):
            raise FileNotFoundError(2, self._complaint(), entry.path)
        return as_file(as_content(*found))

    def _batch_from(self, entry: Entry) -> list[str]:
        start, paths = bisect_left(self._wanted, entry.path, key=_path_of), [entry.path]
        size, letters = entry.size, 0
        for each in self._wanted[start + 1 : start + _BATCH_FILES]:
            size, letters = size + each.size, letters + len(each.path)
            if size > _BATCH_BYTES or letters > _BATCH_LETTERS:
                break
            paths.append(each.path)
        return paths

    def _ask(self, paths: list[str]) -> None:
        if self._output:
            self._output.close()
        self._output = self._keeper.run(scripts.PACK_FILES, [self._root], _as_words(paths))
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

    def _complaint(self) -> str:
        result = self._output and self._output.result
        return (result and result.said[-200:]) or "it has gone, or cannot be read"


def differing(keeper: Keeper, root: str, entries: list[Entry]) -> Iterator[Entry]:
    """Those that the pod cannot show to have their digests, as it cannot with no `sha256sum`."""
    for start in range(0, len(entries), _HASHED_AT_ONCE):
        batch = entries[start : start + _HASHED_AT_ONCE]
        with keeper.run(scripts.HASH_FILES, [root], _as_words(each.path for each in batch)) as output:
            lines = set(io.BufferedReader(output).read(_MOST_HASH_BYTES).splitlines())
        yield from (each for each in batch if os.fsencode(f"{each.content}  ./{each.path}") not in lines)


def _as_words(paths: Iterable[str]) -> bytes:
    return os.fsencode(shlex.join(f"./{path}" for path in paths))


def _path_of(entry: Entry) -> str:
    return entry.path
