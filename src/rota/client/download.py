"""Unpacks a job's files into a folder. Nothing is written outside it, and no file is left half-written."""

import filecmp
import os
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, cast

from rota.client.connection import Response
from rota.errors import Conflict, InvalidInput, Unavailable
from rota.snapshot.tars import streamed
from rota.snapshot.tree import is_safe_path, link_stays_inside
from rota.text import quote

Progress = Callable[[int, int], None]
_CHUNK = 256 * 1024


def unpack(response: Response, folder: Path, progress: Progress, *, overwrite: bool) -> list[Path]:
    """The files and links that were written."""
    total, done = int(response.headers["rota-size"]), 0

    def advance(size: int) -> None:
        nonlocal done
        done += size
        progress(done, total)

    written = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        advance(0)
        for member, content in streamed(cast(IO[bytes], response)):
            target = _target_of(member, folder)
            (target if member.isdir() else target.parent).mkdir(parents=True, exist_ok=True)
            if not member.isdir():
                _write(member, content, target, advance, overwrite)
                written.append(target)
        # A tar that was cut between two files looks whole, but the response around it does not.
        response.read()
    except (tarfile.TarError, ConnectionError, TimeoutError):
        raise Unavailable(
            "the download was cut short: the server stopped, or a file changed; try again"
        ) from None
    except OSError as error:
        raise InvalidInput(
            f"cannot write {error.filename2 or error.filename or folder}: {error.strerror}"
        ) from None
    return written


def _target_of(member: tarfile.TarInfo, folder: Path) -> Path:
    plain = (
        member.isfile()
        or member.isdir()
        or (member.issym() and link_stays_inside(member.name, member.linkname))
    )
    target = folder / member.name
    if not (plain and is_safe_path(member.name)):
        raise InvalidInput(f"the server sent {quote(member.name)}, which could reach outside {folder}")
    if target.parent.resolve() != (folder.resolve() / member.name).parent:
        raise InvalidInput(f"{target.parent} is reached through a link; download into an empty folder")
    return target


def _write(
    member: tarfile.TarInfo,
    content: IO[bytes],
    target: Path,
    advance: Callable[[int], None],
    overwrite: bool,
) -> None:
    partial = target.with_name(f".rota-{os.urandom(6).hex()}")
    try:
        if member.issym():
            partial.symlink_to(member.linkname)
        else:
            mode = 0o777 if member.mode & 0o100 else 0o666
            with open(partial, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as file:
                while chunk := content.read(_CHUNK):
                    advance(file.write(chunk))
        if (
            not overwrite
            and target.is_file()
            and not (member.issym() or filecmp.cmp(partial, target, shallow=False))
        ):
            raise Conflict(f"{target} differs from the job's; download into another folder, or give --force")
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
