"""Lists a tar that nobody vouches for. `tarfile` believes each size in it, and fails in many ways."""

import tarfile
from collections.abc import Iterator
from typing import IO, Any

MAX_HEADER_BYTES = 64 * 1024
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
                if member.size < 0 or archive.offset < member.offset_data:
                    raise tarfile.ReadError("a size is below zero")
                yield member
    except (IndexError, OSError, OverflowError, RecursionError, ValueError):
        raise tarfile.ReadError("a header cannot be read") from None
