"""Reads folders that tasks wrote. They are untrusted: no link is followed, and only plain files open."""

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from rota.snapshot.tree import Entry, file_kind, link_stays_inside, parents
from rota.text import quote

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_MAX_DEPTH = 100
_MAX_WARNINGS = 20


class Source(NamedTuple):
    folder: Path
    task: str = ""
    attempt: int = 0


class Merged:
    """Several folders as one. Where two hold the same path, the earlier source wins."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._found: dict[str, tuple[Entry, Source]] = {}
        self.warnings: list[str] = []
        self.is_whole = True
        """False once something could not be read."""
        for source in sources:
            for entry in _walk(source.folder, self):
                self._add(entry, source)

    @property
    def entries(self) -> list[Entry]:
        return sorted(entry for entry, _ in self._found.values())

    def open(self, entry: Entry) -> IO[bytes]:
        *folders, name = entry.path.split("/")
        with _opened(self._found[entry.path][1].folder, folders) as folder:
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise FileNotFoundError(entry.path)
        return os.fdopen(descriptor, "rb")

    def warn(self, message: str) -> None:
        if len(self.warnings) < _MAX_WARNINGS:
            self.warnings.append(message)
        elif len(self.warnings) == _MAX_WARNINGS:
            self.warnings.append("there are more warnings of these kinds")

    def skip_unreadable(self, path: str, error: OSError) -> None:
        self.is_whole = False
        self.warn(f"{quote(path)} is left out: {error.strerror}")

    def _add(self, entry: Entry, source: Source) -> None:
        for path in (*parents(entry.path), entry.path):
            if path not in self._found:
                continue
            kept, winner = self._found[path]
            if kept.kind != "folder" or (path == entry.path and entry.kind != "folder"):
                if winner.attempt == source.attempt and path == entry.path:
                    self.warn(
                        f"{winner.task} and {source.task} both wrote {quote(path)}; {winner.task}'s is kept"
                    )
                return
        self._found.setdefault(entry.path, (entry, source))


@contextmanager
def _opened(root: Path, folders: Sequence[str]) -> Iterator[int]:
    descriptor = os.open(root, _FOLDER)
    try:
        for name in folders:
            outer, descriptor = descriptor, os.open(name, _FOLDER, dir_fd=descriptor)
            os.close(outer)
        yield descriptor
    finally:
        os.close(descriptor)


def _walk(root: Path, merged: Merged) -> Iterator[Entry]:
    """Folders come before what they hold."""
    pending: list[tuple[str, ...]] = [()]
    while pending:
        folders = pending.pop()
        try:
            with _opened(root, folders) as descriptor, os.scandir(descriptor) as listing:
                for child in listing:
                    # A running task may delete a file between the listing and the look at it.
                    with suppress(FileNotFoundError):
                        if entry := _entry(child, folders, descriptor, merged.warn):
                            yield entry
                            if entry.kind == "folder":
                                pending.append((*folders, child.name))
        except FileNotFoundError:
            pass
        except (PermissionError, NotADirectoryError) as error:
            merged.skip_unreadable("/".join(folders) or root.name, error)


def _entry(
    child: os.DirEntry[str], folders: Sequence[str], parent: int, warn: Callable[[str], None]
) -> Entry | None:
    path = "/".join((*folders, child.name))
    status = child.stat(follow_symlinks=False)
    if stat.S_ISREG(status.st_mode):
        return Entry(path, file_kind(status.st_mode), status.st_size)
    if stat.S_ISDIR(status.st_mode):
        if len(folders) < _MAX_DEPTH:
            return Entry(path, "folder")
        warn(f"{quote(path)} is left out: it lies more than {_MAX_DEPTH} folders deep")
    elif stat.S_ISLNK(status.st_mode):
        target = os.readlink(child.name, dir_fd=parent)
        if link_stays_inside(path, target):
            return Entry(path, "link", content=target)
        warn(f"the link {quote(path)} is left out: {quote(target)} is not a relative path inside the folder")
    else:
        warn(f"{quote(path)} is left out: it is not a file, folder or link")
    return None
