import stat
import tarfile
import time
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from rota.snapshot.tars import data_of, members_of, ranges_of
from rota.snapshot.tree import Entry, Extents, is_safe_path, parents
from rota.store.files.holes import CHUNK, Content, as_file, content_of
from rota.store.files.overlay import FileOverlay, Source
from rota.store.files.task_files import MAX_DEPTH, entry_for
from rota.text import quote

_Open = Callable[[Entry], IO[bytes]]
_KINDS = {tarfile.DIRTYPE: stat.S_IFDIR, tarfile.SYMTYPE: stat.S_IFLNK}
_MAX_MTIME = 2**33
_SIZE_FIELD, _CHECKSUM_FIELD = slice(124, 136), slice(148, 156)


def as_tar(entries: Iterable[Entry], open_entry: _Open, *, keep_holes: bool = False) -> Iterator[bytes]:
    """Set `keep_holes` only for a reader that knows GNU's sparse members. Other readers get zeros."""
    buffer = bytearray()
    for entry in entries:
        for chunk in member_for(entry, open_entry, keep_holes=keep_holes):
            buffer += chunk
            if len(buffer) >= CHUNK:
                yield bytes(buffer)
                buffer.clear()
    yield bytes(buffer) + bytes(2 * tarfile.BLOCKSIZE)


def member_for(entry: Entry, open_entry: _Open, *, keep_holes: bool) -> Iterator[bytes]:
    header = tarfile.TarInfo(entry.path)
    header.mode = entry.mode or (0o644 if entry.kind == "file" else 0o755)
    header.mtime, fraction = divmod(entry.mtime, 10**9) if entry.mtime else (int(time.time()), 0)
    if fraction:
        header.pax_headers = {"mtime": f"{Decimal(entry.mtime).scaleb(-9):f}"}
    if not entry.is_file:
        header.type = tarfile.DIRTYPE if entry.kind == "folder" else tarfile.SYMTYPE
        header.linkname = entry.content
        yield header.tobuf()
        return
    try:
        file = open_entry(entry)
    except (FileNotFoundError, PermissionError):
        if entry.content:
            raise
        return  # The running task deleted or locked the file.
    with file:
        content = content_of(file, entry)
        if content.extents is not None and not keep_holes:
            content = Content(content.size, None, as_file(content))
        header.size = content.size
        yield header.tobuf() if content.extents is None else _sparse_start(header, content.extents)
        sent = 0
        for _, chunk in content.chunks():
            sent += len(chunk)
            yield chunk
        yield bytes(-sent % tarfile.BLOCKSIZE)


def _sparse_start(header: tarfile.TarInfo, extents: Extents) -> bytes:
    """Returns the header and map of a member in GNU's sparse format 1.0, which `tarfile` cannot write."""
    listed = [len(extents) + 1, *(number for extent in extents for number in extent), header.size, 0]
    table = "".join(f"{number}\n" for number in listed).encode()
    table += bytes(-len(table) % tarfile.BLOCKSIZE)
    facts = {"major": "1", "minor": "0", "name": header.name, "realsize": str(header.size)}
    header.pax_headers = {**header.pax_headers, **{f"GNU.sparse.{key}": facts[key] for key in facts}}
    header.name, header.size = "GNUSparseFile.0/file", 0
    start = header.tobuf()
    # `tarfile` would put a size past 8 GiB in the extended header, where it then misreads it.
    block, size = bytearray(start[-tarfile.BLOCKSIZE :]), len(table) + sum(length for _, length in extents)
    block[_SIZE_FIELD] = b"%011o\0" % size if size < 8**11 else b"\x80" + size.to_bytes(11)
    block[_CHECKSUM_FIELD] = b" " * 8
    block[_CHECKSUM_FIELD] = b"%06o\0 " % sum(block)
    return start[: -tarfile.BLOCKSIZE] + block + table


def as_content(member: tarfile.TarInfo, data: IO[bytes]) -> Content:
    """The member must come from `members_of` or `streamed`, which have checked its map of holes."""
    return Content(member.size, ranges_of(member) if member.issparse() else None, data)


class TarSource(Source):
    """Reads a tar without unpacking it, so that no name or link in it can reach the disk."""

    def __init__(
        self, folder: TemporaryDirectory[str], name: str, root: str, task: str = "", attempt: int = 0
    ) -> None:
        """The tar is `name` in `folder`, which lasts as long as the source. The task packed `root`."""
        self.task, self.attempt = task, attempt
        self._folder, self._path, self._root = folder, Path(folder.name, name), root
        self._members: dict[str, tarfile.TarInfo] = {}

    def walk(self, merged: FileOverlay) -> Iterator[Entry]:
        is_folder: dict[str, bool] = {}
        try:
            with self._path.open("rb") as file:
                for member in members_of(file):
                    path = member.name.removeprefix("./")
                    if path == "." or not (entry := self._entry(path, member, merged)):
                        continue
                    entries = [*(Entry(parent, "folder") for parent in parents(path)), entry]
                    kinds = ((each.path, each.kind == "folder") for each in entries)
                    if all(is_folder.setdefault(name, kind) == kind for name, kind in kinds):
                        yield from entries
                    else:
                        merged.warn(f"{quote(path)} is left out: the tar has something else in its place")
        except tarfile.TarError as error:
            merged.leave_out(self._root, f"its tar is damaged ({error})")

    def open(self, entry: Entry) -> IO[bytes]:
        archive = tarfile.open(self._path, "r:")  # noqa: SIM115 - it closes when the member is let go
        member = self._members[entry.path]
        return as_file(as_content(member, data_of(member, archive)))

    def _entry(self, path: str, member: tarfile.TarInfo, merged: FileOverlay) -> Entry | None:
        if member.islnk():
            member = self._members.get(member.linkname.removeprefix("./"), member)
        if path.count("/") > MAX_DEPTH:
            merged.leave_out(path, f"it lies more than {MAX_DEPTH} folders deep")
            return None
        if not (is_safe_path(path) and self._is_whole(member)):
            merged.warn(f"{quote(path)} is left out: it is not stored plainly inside the folder")
            return None
        if member.isfile():
            member = self._members.setdefault(path, member)
        mode = member.mode & 0o777 | (stat.S_IFREG if member.isfile() else _KINDS.get(member.type, 0))
        mtime = int(member.mtime * 10**9) if 0 < member.mtime < _MAX_MTIME else 0
        return entry_for(path, mode, member.size, mtime, member.linkname, [self._root], merged)

    def _is_whole(self, member: tarfile.TarInfo) -> bool:
        stored = sum(length for _, length in ranges_of(member))
        return member.offset_data + stored <= self._path.stat().st_size
