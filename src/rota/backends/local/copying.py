"""Writes files into a folder that no task can reach yet, sharing their blocks where that is safe."""

import fcntl
import os
import stat
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import IO

from rota.snapshot.tree import Entry
from rota.store.files import holes
from rota.store.files.layout import blob_key
from rota.store.files.overlay import FileOverlay
from rota.store.files.storage import Folder
from rota.store.files.stored import open_stored

LARGE = 8 * 1024**2
"""A file of this size or more is hard-linked where it would otherwise be copied."""
_FICLONE = 0x40049409
_BLOCK = 4096

Put = Callable[[Entry, str], None]


def lay_out(entries: Iterable[tuple[str, Entry]], root: str, put: Put) -> None:
    """Each entry comes with its path under `root`. No path may lead through a link or be taken already."""
    made, dated = {root}, []
    for name, entry in entries:
        path = f"{root}/{name}"
        if (folder := path if entry.kind == "folder" else os.path.dirname(path)) not in made:
            os.makedirs(folder, exist_ok=True)
            made.add(folder)
        if entry.kind == "link":
            os.symlink(entry.content, path)
        elif entry.is_file:
            put(entry, path)
        elif entry.mtime:
            dated.append((path, entry))
    # Scripts often pick the newest checkpoint by its folder's time.
    for path, entry in dated:
        os.utime(path, ns=(entry.mtime, entry.mtime))
        if entry.mode:
            os.chmod(path, entry.mode)


def copy(file: IO[bytes], entry: Entry, path: str) -> None:
    with open(path, "xb", _BLOCK) as target:
        content = holes.content_of(file, entry)
        if not (content.size > _BLOCK and content.data is file and _clone(file, target)):
            holes.write(content, target)
        target.flush()
        os.fchmod(target.fileno(), entry.mode or (0o755 if entry.kind == "executable" else 0o644))
        if entry.mtime:
            os.utime(target.fileno(), ns=(entry.mtime, entry.mtime))


def from_the_store(storage: Folder) -> Put:
    def put(entry: Entry, path: str) -> None:
        with open_stored(storage, entry) as file:
            copy(file, entry, path)

    return put


def read_only_from_the_store(storage: Folder, *, may_link: bool) -> Put:
    """Set `may_link`, to link large files to their blobs, only if the task cannot write through the link."""

    def put(entry: Entry, path: str) -> None:
        entry = entry._replace(mode=0o555 if entry.kind == "executable" else 0o444)
        if may_link and entry.size >= LARGE and entry.extents is None:
            with suppress(OSError):
                return _link_blob(str(storage.root / blob_key(entry.content)), entry, path)
        return from_the_store(storage)(entry, path)

    return put


def from_tasks(merged: FileOverlay, links: Callable[[Entry], bool]) -> Put:
    def put(entry: Entry, path: str) -> None:
        if not (links(entry) and merged.link(entry, path)):
            # A task that is still running may delete an old checkpoint meanwhile.
            with suppress(FileNotFoundError, EOFError), merged.open(entry) as file:
                copy(file, entry, path)

    return put


def _link_blob(blob: str, entry: Entry, path: str) -> None:
    """All of a file's names share its time and mode, so those of a blob that is in use must fit already."""
    if os.stat(blob).st_nlink == 1:
        os.chmod(blob, entry.mode)
        if entry.mtime:
            os.utime(blob, ns=(entry.mtime, entry.mtime))
    status = os.stat(blob)
    if stat.S_IMODE(status.st_mode) != entry.mode or entry.mtime not in (0, status.st_mtime_ns):
        raise FileExistsError(blob)
    os.link(blob, path)


def _clone(file: IO[bytes], target: IO[bytes]) -> bool:
    """Btrfs, XFS and ZFS can share the blocks of two files until one is written."""
    with suppress(OSError):
        if sys.platform == "linux":
            fcntl.ioctl(target, _FICLONE, file.fileno())
            return True
    return False
