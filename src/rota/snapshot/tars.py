"""Reads a tar that nobody vouches for. `tarfile` believes each size in it, and fails in many ways."""

import io
import tarfile
from collections.abc import Iterator
from typing import IO, Any

MAX_HEADER_BYTES = 64 * 1024
_PIECE = 256 * 1024
_UNREADABLE = (IndexError, OverflowError, RecursionError, ValueError)
_EXTENSIONS = (tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK, tarfile.XHDTYPE, tarfile.SOLARIS_XHDTYPE)


class _Header(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        """What `tarfile` has for subclasses to override. It reads a header's extension whole."""
        if self.type == tarfile.XGLTYPE:
            raise tarfile.ReadError("it has a global header")
        if self.type in _EXTENSIONS and not 0 <= self.size <= MAX_HEADER_BYTES:
            raise tarfile.ReadError(f"a header is longer than {MAX_HEADER_BYTES:,} bytes")
        return super()._proc_member(archive)  # type: ignore[misc]


def members_of(file: IO[bytes]) -> Iterator[tarfile.TarInfo]:
    """Raises only TarError."""
    try:
        with tarfile.open(fileobj=file, mode="r:", tarinfo=_Header) as archive:
            for member in archive:
                yield _checked(member, archive)
    except (OSError, *_UNREADABLE):
        raise tarfile.ReadError("a header cannot be read") from None


def streamed(stream: IO[bytes]) -> Iterator[tuple[tarfile.TarInfo, IO[bytes]]]:
    """Each member of a tar that Rota wrote, with its content. Raises TarError, or what `stream` does."""
    try:
        with tarfile.open(fileobj=stream, mode="r|", bufsize=_PIECE, tarinfo=_Header) as archive:
            while member := archive.next():
                # It would remember every member.
                archive.members.clear()  # type: ignore[attr-defined]
                if _checked(member, archive).issparse():
                    raise tarfile.ReadError("it has a sparse file")
                yield member, (member.isfile() and archive.extractfile(member)) or io.BytesIO()
    except _UNREADABLE:
        raise tarfile.ReadError("a header cannot be read") from None


def _checked(member: tarfile.TarInfo, archive: tarfile.TarFile) -> tarfile.TarInfo:
    if member.size < 0 or archive.offset < member.offset_data:
        raise tarfile.ReadError("a size is below zero")
    return member
