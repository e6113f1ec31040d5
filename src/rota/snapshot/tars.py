"""Reads untrusted tars safely. On its own, `tarfile` believes every size and fails in many ways."""

import copy
import io
import tarfile
from collections.abc import Iterator
from typing import IO, Any, cast

MAX_HEADER_BYTES = 64 * 1024
MAX_MAP_BYTES = 8 * 1024**2
"""The limit allows a sparse file about 400,000 ranges."""
_MAX_FILE_BYTES = 2**63 - 1
_CHUNK = 256 * 1024
_UNREADABLE = (IndexError, OverflowError, RecursionError, ValueError)
_EXTENSIONS = (tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK, tarfile.XHDTYPE, tarfile.SOLARIS_XHDTYPE)


class _Bounded:
    """Wraps the tar's file while one member's headers are read, and limits how much is read."""

    def __init__(self, file: Any) -> None:
        self._file, self._left, self.tell = file, MAX_MAP_BYTES, file.tell

    def read(self, size: int) -> Any:
        self._left -= size
        if self._left < 0:
            raise tarfile.ReadError(f"a file's headers are longer than {MAX_MAP_BYTES:,} bytes")
        return self._file.read(size)


class _Header(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        """Overrides the hook that `tarfile` offers subclasses, which reads a header's extension whole."""
        if self.type == tarfile.XGLTYPE:
            raise tarfile.ReadError("it has a global header")
        if self.type in _EXTENSIONS and not 0 <= self.size <= MAX_HEADER_BYTES:
            raise tarfile.ReadError(f"a header is longer than {MAX_HEADER_BYTES:,} bytes")
        file, archive.fileobj = archive.fileobj, cast(Any, _Bounded(archive.fileobj))
        try:
            return super()._proc_member(archive)  # type: ignore[misc]
        finally:
            archive.fileobj = file


def members_of(file: IO[bytes]) -> Iterator[tarfile.TarInfo]:
    """Yields the members of a seekable tar. Raises only TarError."""
    try:
        with tarfile.open(fileobj=file, mode="r:", tarinfo=_Header) as archive:
            for member in archive:
                yield _checked(member, archive)
    except (OSError, *_UNREADABLE):
        raise tarfile.ReadError("a header cannot be read") from None


def streamed(stream: IO[bytes]) -> Iterator[tuple[tarfile.TarInfo, IO[bytes]]]:
    """Yields each member with its content. Raises TarError, or whatever `stream` raises.

    The content of a sparse file has no holes: it is the ranges of `ranges_of`, one after the other.
    """
    try:
        with tarfile.open(fileobj=stream, mode="r|", bufsize=_CHUNK, tarinfo=_Header) as archive:
            while member := archive.next():
                # TarFile would otherwise remember every member.
                archive.members.clear()  # type: ignore[attr-defined]
                yield member, data_of(_checked(member, archive), archive)
    except _UNREADABLE:
        raise tarfile.ReadError("a header cannot be read") from None


def ranges_of(member: tarfile.TarInfo) -> list[tuple[int, int]]:
    """Returns the offset and length of each part of a file that holds data, in order."""
    return cast(list[tuple[int, int]], member.sparse) if member.issparse() else [(0, member.size)]


def data_of(member: tarfile.TarInfo, archive: tarfile.TarFile) -> IO[bytes]:
    """Returns a member's content. For a sparse file, that is the ranges of `ranges_of`, concatenated."""
    if member.issparse():
        size, member = sum(length for _, length in ranges_of(member)), copy.copy(member)
        member.size, member.sparse = size, None
    return (member.isfile() and archive.extractfile(member)) or io.BytesIO()


def _checked(member: tarfile.TarInfo, archive: tarfile.TarFile) -> tarfile.TarInfo:
    if member.issparse():
        _check_sparse(member, archive)
    if member.size < 0 or archive.offset < member.offset_data:
        raise tarfile.ReadError("a size is below zero")
    return member


def _check_sparse(member: tarfile.TarInfo, archive: tarfile.TarFile) -> None:
    # A long name, or 8 GiB of data, adds a `path` or `size` that `tarfile` takes for the file's own.
    headers = member.pax_headers
    member.name = headers.get("GNU.sparse.name", member.name)
    member.size = int(headers.get("GNU.sparse.realsize") or headers.get("GNU.sparse.size") or member.size)
    ranges = [(offset, length) for offset, length in ranges_of(member) if length]
    end = stored = 0
    for offset, length in ranges:
        if offset < end or length < 0:
            raise tarfile.ReadError("the ranges of a sparse file overlap")
        end, stored = offset + length, stored + length
    if "size" in headers:
        archive.offset = member.offset_data + stored + -stored % tarfile.BLOCKSIZE
    if not end <= member.size <= _MAX_FILE_BYTES or member.offset_data + stored > archive.offset:
        raise tarfile.ReadError("the ranges of a sparse file do not fit its size")
    member.sparse = cast(Any, ranges)
