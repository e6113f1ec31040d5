"""Trees as tar streams, and tars that tasks made as trees."""

import os
import tarfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from rota.snapshot.tars import members_of
from rota.snapshot.tree import Entry, file_kind, is_safe_path, parents
from rota.store.written import MAX_DEPTH, Merged, checked
from rota.text import quote

_PIECE = 1024 * 1024


def as_tar(entries: Iterable[Entry], open_entry: Callable[[Entry], IO[bytes]]) -> Iterator[bytes]:
    buffer = bytearray()
    for piece in _pieces(entries, open_entry):
        buffer += piece
        if len(buffer) >= _PIECE:
            yield bytes(buffer)
            buffer.clear()
    yield bytes(buffer) + bytes(2 * tarfile.BLOCKSIZE)


def _pieces(entries: Iterable[Entry], open_entry: Callable[[Entry], IO[bytes]]) -> Iterator[bytes]:
    for entry in entries:
        header = tarfile.TarInfo(entry.path)
        header.mode = 0o644 if entry.kind == "file" else 0o755
        header.mtime = int(time.time())
        if not entry.is_file:
            header.type = tarfile.DIRTYPE if entry.kind == "folder" else tarfile.SYMTYPE
            header.linkname = entry.content
            yield header.tobuf()
            continue
        try:
            file = open_entry(entry)
        except (FileNotFoundError, PermissionError):
            if entry.content:
                raise
            continue  # The running task deleted or locked it.
        with file:
            header.size = left = _size_now(file) if file.seekable() else entry.size
            yield header.tobuf()
            while left:
                piece = file.read(min(left, _PIECE))
                if not piece:
                    raise EOFError(f"{entry.path} shrank while it was being sent")
                left -= len(piece)
                yield piece
            yield bytes(-header.size % tarfile.BLOCKSIZE)


def _size_now(file: IO[bytes]) -> int:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    return size


class TarSource:
    """Nothing is unpacked, so no name or link in it can reach the disk."""

    def __init__(
        self, folder: TemporaryDirectory[str], name: str, root: str, task: str = "", attempt: int = 0
    ) -> None:
        """The tar is `name` in `folder`, which lasts as long as this does. `root` is what the task packed."""
        self.task, self.attempt = task, attempt
        self._folder, self._path, self._root = folder, Path(folder.name, name), root
        self._members: dict[str, tarfile.TarInfo] = {}

    def walk(self, merged: Merged) -> Iterator[Entry]:
        try:
            with self._path.open("rb") as file:
                for member in members_of(file):
                    path = member.name.removeprefix("./")
                    if path != "." and (entry := self._entry(path, member, merged)):
                        yield from (Entry(parent, "folder") for parent in parents(path))
                        yield entry
        except tarfile.TarError as error:
            merged.warn(f"some files of {self.task} are left out: its tar is damaged ({error})")

    def open(self, entry: Entry) -> IO[bytes]:
        archive = tarfile.open(self._path, "r:")  # noqa: SIM115 - it closes when the member is let go
        if (file := archive.extractfile(self._members[entry.path])) is None:
            raise FileNotFoundError(entry.path)
        return file

    def _entry(self, path: str, member: tarfile.TarInfo, merged: Merged) -> Entry | None:
        if member.islnk():
            member = self._members.get(member.linkname.removeprefix("./"), member)
        if (
            not is_safe_path(path)
            or member.issparse()
            or member.offset_data + member.size > self._path.stat().st_size
        ):
            merged.warn(f"{quote(path)} is left out: it is not stored plainly inside the folder")
            return None
        if path.count("/") > MAX_DEPTH:
            return checked(path, "folder", "", self._root, merged)
        if member.isfile():
            self._members.setdefault(path, member)
            return Entry(path, file_kind(member.mode), self._members[path].size)
        kind = "folder" if member.isdir() else "link" if member.issym() else None
        return checked(path, kind, member.linkname, self._root, merged)
