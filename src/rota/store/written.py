"""Reads what tasks wrote. It is untrusted: no link is followed, and only plain files open."""

import errno
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol

from rota.snapshot.tree import Entry, file_kind, link_stays_inside, parents
from rota.text import quote

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
MAX_DEPTH = 100
_MAX_WARNINGS = 20
_EARLIER = "earlier-attempts"


class Source(Protocol):
    task: str
    attempt: int

    def walk(self, merged: "Merged") -> Iterator[Entry]:
        """Folders come before what they hold."""

    def open(self, entry: Entry) -> IO[bytes]: ...


class Merged:
    """Several sources as one. Where two hold the same path, the earlier source wins."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._found: dict[str, tuple[Entry, Source]] = {}
        self._moved: dict[str, Entry] = {}
        self.warnings: list[str] = []
        self.is_whole = True
        """False once something could not be read."""
        for source in sources:
            self.include(source)

    def include(self, source: Source) -> None:
        for entry in source.walk(self):
            self._add(entry, source)

    @property
    def entries(self) -> list[Entry]:
        return sorted(entry for entry, _ in self._found.values())

    def open(self, entry: Entry) -> IO[bytes]:
        return self._found[entry.path][1].open(self._moved.get(entry.path, entry))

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
                elif winner.attempt != source.attempt and entry.is_file:
                    self._set_aside(entry, source)
                return
        self._found.setdefault(entry.path, (entry, source))

    def _set_aside(self, entry: Entry, source: Source) -> None:
        """What an earlier attempt wrote may be the first half of the work."""
        aside = entry._replace(path=f"{_EARLIER}/{source.attempt}/{entry.path}")
        in_the_way = (self._found.get(folder, (None,))[0] for folder in parents(aside.path))
        if aside.path not in self._found and all(not kept or kept.kind == "folder" for kept in in_the_way):
            self._found[aside.path], self._moved[aside.path] = (aside, source), entry
            self.warn(f"{quote(entry.path)} was written again; attempt {source.attempt}'s is in {_EARLIER}")


@dataclass
class FolderSource:
    folder: Path
    task: str = ""
    attempt: int = 0
    is_foreign: bool = False
    """It is another Unix user's, who may have put a hard link in it to a file that they cannot read."""

    def walk(self, merged: Merged) -> Iterator[Entry]:
        return _walk(self.folder, merged)

    def open(self, entry: Entry) -> IO[bytes]:
        *folders, name = entry.path.split("/")
        with _opened(self.folder, folders) as folder:
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            os.close(descriptor)
            raise FileNotFoundError(entry.path)
        if self.is_foreign and status.st_uid != self.folder.lstat().st_uid:
            os.close(descriptor)
            raise PermissionError(errno.EACCES, "it is not the user's own file", entry.path)
        return os.fdopen(descriptor, "rb")


def checked(path: str, kind: str | None, target: str, root: str, merged: Merged) -> Entry | None:
    """The entry for something that is not a plain file, if it may be kept. The task saw it under `root`."""
    if target.startswith(f"{root}/"):
        target = os.path.relpath(target, os.path.dirname(f"{root}/{path}"))
    if kind == "folder" and path.count("/") < MAX_DEPTH:
        return Entry(path, "folder")
    if kind == "link" and link_stays_inside(path, target):
        return Entry(path, "link", content=target)
    if kind == "folder":
        merged.warn(f"{quote(path)} is left out: it lies more than {MAX_DEPTH} folders deep")
    elif kind == "link":
        merged.warn(
            f"the link {quote(path)} is left out: {quote(target)} is not a relative path inside the folder"
        )
    else:
        merged.warn(f"{quote(path)} is left out: it is not a file, folder or link")
    return None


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
    pending: list[tuple[str, ...]] = [()]
    while pending:
        folders = pending.pop()
        try:
            with _opened(root, folders) as descriptor, os.scandir(descriptor) as listing:
                for child in listing:
                    # A running task may delete a file between the listing and the look at it.
                    with suppress(FileNotFoundError):
                        if entry := _entry(child, folders, descriptor, str(root), merged):
                            yield entry
                            if entry.kind == "folder":
                                pending.append((*folders, child.name))
        except FileNotFoundError:
            pass
        except (PermissionError, NotADirectoryError) as error:
            merged.skip_unreadable("/".join(folders) or root.name, error)


def _entry(
    child: os.DirEntry[str], folders: Sequence[str], parent: int, root: str, merged: Merged
) -> Entry | None:
    path = "/".join((*folders, child.name))
    status = child.stat(follow_symlinks=False)
    if stat.S_ISREG(status.st_mode):
        return Entry(path, file_kind(status.st_mode), status.st_size)
    if stat.S_ISLNK(status.st_mode):
        return checked(path, "link", os.readlink(child.name, dir_fd=parent), root, merged)
    return checked(path, "folder" if stat.S_ISDIR(status.st_mode) else None, "", root, merged)
