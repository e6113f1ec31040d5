"""Unpacks a job's files into a folder. Nothing is written outside it, and no file is left half-written."""

import os
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from tarfile import ReadError, TarError, TarInfo
from typing import IO, cast

from rota.client.partial import PartialFile, clear_leftovers, new_name
from rota.errors import Conflict, InvalidInput, Unavailable
from rota.snapshot.tars import ranges_of, streamed
from rota.snapshot.tree import is_safe_path, link_stays_inside
from rota.text import quote

Progress = Callable[[int, int], None]
MayReplace = Callable[[str], bool]
"""The callback says whether a different file at this path may be overwritten."""
_CHUNK = 256 * 1024


class _Body:
    """`tarfile` takes a cut between two files for the end. A whole tar has an end marker before its EOF."""

    def __init__(self, response: HTTPResponse) -> None:
        self._response = response

    def read(self, size: int) -> bytes:
        if not (data := self._response.read(size)):
            raise ConnectionError
        return data


def unpack(response: HTTPResponse, folder: Path, progress: Progress, may_replace: MayReplace) -> list[Path]:
    """Returns the files and links that were written."""
    total, done = int(response.headers["rota-size"]), 0

    def advance(size: int) -> None:
        nonlocal done
        done += size
        progress(min(done, total), total)

    written, cleared, folder_times = [], set(), {}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        advance(0)
        for member, content in streamed(cast(IO[bytes], _Body(response))):
            target = _target_of(member, folder)
            if target.parent not in cleared:
                target.parent.mkdir(parents=True, exist_ok=True)
                clear_leftovers(target.parent)
                cleared.add(target.parent)
            if member.isdir():
                # The folder's owner can always write in it, or neither this download nor the next could.
                target.mkdir(member.mode & 0o777 | 0o700, exist_ok=True)
                folder_times[target] = _time_of(member)
                continue
            if member.issym():
                _link(member, target, may_replace)
            else:
                _write(member, content, target, advance, may_replace)
            written.append(target)
        # Each file that is written changes its folder's time, so those come last.
        for target, at in folder_times.items():
            _set_time(target, at)
    except (TarError, HTTPException, ConnectionError, TimeoutError):
        cause = "the server stopped, or a file changed"
        raise Unavailable(f"the download was cut short: {cause}; try again") from None
    except OSError as error:
        path = error.filename2 or error.filename or folder
        raise InvalidInput(f"cannot write {path}: {error.strerror}") from None
    return written


def _target_of(member: TarInfo, folder: Path) -> Path:
    is_inner_link = member.issym() and link_stays_inside(member.name, member.linkname)
    target = folder / member.name
    if not ((member.isfile() or member.isdir() or is_inner_link) and is_safe_path(member.name)):
        raise InvalidInput(f"the server sent {quote(member.name)}, which could reach outside {folder}")
    if target.parent.resolve() != (folder.resolve() / member.name).parent:
        raise InvalidInput(f"{target.parent} is reached through a link; download into an empty folder")
    return target


def _write(
    member: TarInfo, content: IO[bytes], target: Path, advance: Callable[[int], None], may_replace: MayReplace
) -> None:
    with PartialFile(target, member.mode & 0o777 | 0o400) as partial:
        file = partial.file
        for offset, length in ranges_of(member):
            advance(offset - file.tell())
            file.seek(offset)
            while length:
                if not (chunk := content.read(min(length, _CHUNK))):
                    raise ReadError("a file ends too soon")
                advance(file.write(chunk))
                length -= len(chunk)
        if (hole := member.size - file.tell()) > 0:
            file.truncate(member.size)
            advance(hole)
        if target.is_file() and not may_replace(member.name) and not _is_same(file, target):
            raise _differs(target)
        file.flush()
        _set_time(file.fileno(), _time_of(member))
        partial.finish()


def _link(member: TarInfo, target: Path, may_replace: MayReplace) -> None:
    try:
        target.symlink_to(member.linkname)
    except FileExistsError:
        if target.is_symlink() and os.readlink(target) == member.linkname:
            return
        if target.is_file() and not target.is_symlink() and not may_replace(member.name):
            raise _differs(target) from None
        (partial := new_name(target.parent)).symlink_to(member.linkname)
        try:
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    _set_time(target, _time_of(member))


def _is_same(file: IO[bytes], target: Path) -> bool:
    file.seek(0)
    with target.open("rb") as present:
        while (chunk := file.read(_CHUNK)) == present.read(_CHUNK):
            if not chunk:
                return True
    return False


def _differs(target: Path) -> Conflict:
    return Conflict(f"{target} differs from the job's; download into another folder, or give --force")


def _time_of(member: TarInfo) -> int | None:
    """Returns nanoseconds, which the float that `tarfile` makes of them cannot hold."""
    with suppress(ArithmeticError, ValueError):
        if abs(seconds := Decimal(member.pax_headers.get("mtime", member.mtime))) < 2**33:
            return int(seconds * 10**9)
    return None


def _set_time(target: Path | int, at: int | None) -> None:
    """Ignores a failure, since another user's folder, and some file systems, refuse to take a time."""
    if at is not None:
        with suppress(OSError):
            os.utime(target, ns=(at, at), follow_symlinks=isinstance(target, int))
