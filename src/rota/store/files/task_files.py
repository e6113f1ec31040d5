"""Reads a folder that a task wrote, and distrusts it: no link is followed, and only plain files open."""

import errno
import fcntl
import os
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from rota.snapshot.tree import Entry, file_kind, link_stays_inside
from rota.store.files.overlay import FileOverlay, Source
from rota.store.files.selection import CACHE_MARKERS, Selection
from rota.text import quote

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
MAX_DEPTH = 100
_TAKEN = stat.S_ISVTX
"""This bit marks a file that the server has taken from its user, so that it can go on after a crash."""


class FolderSource(Source):
    def __init__(
        self,
        folder: Path,
        task: str = "",
        attempt: int = 0,
        *,
        is_foreign: bool = False,
        within: str = "",
        selection: Selection | None = None,
        names_of: Callable[[int], int] = lambda inode: 1,
        aliases: Sequence[str] = (),
    ) -> None:
        """Reads the subfolder `within`. `names_of` counts an inode's hard links in the job's folders.

        `aliases` are other paths under which tasks see its files, and which their links may start with.
        A foreign folder is another Unix user's, who may have hard-linked a file that they cannot read.
        """
        self.folder, self.task, self.attempt = folder, task, attempt
        self._is_foreign, self._selection, self._names_of = is_foreign, selection, names_of
        self._within = (within,) if within else ()
        self._roots = (str(folder.joinpath(*self._within)), *aliases)

    def walk(self, merged: FileOverlay) -> Iterator[Entry]:
        pending: list[tuple[str, ...]] = [()]

        def read(child: os.DirEntry[str], folders: tuple[str, ...], parent: int) -> Iterator[Entry]:
            path, selection = "/".join((*folders, child.name)), self._selection
            status = child.stat(follow_symlinks=False)
            is_folder, is_link = stat.S_ISDIR(status.st_mode), stat.S_ISLNK(status.st_mode)
            if selection and is_left_out(selection, path, parent, is_folder=is_folder, is_link=is_link):
                return
            if is_folder and len(folders) < MAX_DEPTH:
                pending.append((*folders, child.name))
            if selection and not selection.keeps(path, is_folder=is_folder):
                return
            target = os.readlink(child.name, dir_fd=parent) if is_link else ""
            size, mtime = status.st_size, status.st_mtime_ns
            if entry := entry_for(path, status.st_mode, size, mtime, target, self._roots, merged):
                yield entry

        while pending:
            folders = pending.pop()
            try:
                with self._opened(folders) as descriptor, os.scandir(descriptor) as listing:
                    for child in listing:
                        # A running task may delete a file between the listing and its `stat`.
                        with suppress(FileNotFoundError):
                            yield from read(child, folders, descriptor)
            except FileNotFoundError:
                pass
            except PermissionError as error:
                merged.leave_out("/".join(folders) or self.folder.name, error.strerror)
            except OSError as error:
                if error.errno not in (errno.ENOTDIR, errno.ELOOP):
                    raise
                merged.warn(f"{quote('/'.join(folders) or self.folder.name)} is left out: it is not a folder")

    def open(self, entry: Entry) -> IO[bytes]:
        *folders, name = entry.path.split("/")
        with self._opened(folders) as folder:
            descriptor = _open_own(name, _FILE, folder)
        try:
            self._check(os.fstat(descriptor), entry)
        except OSError:
            os.close(descriptor)
            raise
        return os.fdopen(descriptor, "rb")

    def link(self, entry: Entry, target: str, *, permanent: bool) -> bool:
        *folders, name = entry.path.split("/")
        try:
            with self._opened(folders) as folder:
                os.link(name, target, src_dir_fd=folder, follow_symlinks=False)
        except OSError:
            return False
        # The checks are made on the new name, which the task's user cannot swap.
        with suppress(OSError):
            self._check(os.lstat(target), entry)
            if not permanent or self._take(target):
                return True
        os.unlink(target)
        return False

    def _take(self, path: str) -> bool:
        """Ensures that the file has no name outside the job's folders, and that its user cannot write it."""
        status = os.lstat(path)
        if status.st_nlink > 2 and status.st_nlink > 1 + self._names_of(status.st_ino):
            return False
        if not self._is_foreign:
            return bool(status.st_mode & stat.S_IRUSR)
        if sys.platform != "linux":
            return False
        with open(path, "rb") as file:
            # The mode is set on both sides of the change of owner, since until then the user can set it too.
            os.fchmod(file.fileno(), mode := status.st_mode & 0o755 | _TAKEN)
            os.fchown(file.fileno(), os.geteuid(), os.getegid())
            os.fchmod(file.fileno(), mode)
            # The kernel refuses a read lease while any process has the file open for writing.
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        return True

    def _check(self, status: os.stat_result, entry: Entry) -> None:
        if not stat.S_ISREG(status.st_mode):
            raise FileNotFoundError(errno.ENOENT, "it is no longer a file", entry.path)
        is_taken = status.st_uid == os.geteuid() and status.st_mode & _TAKEN
        if self._is_foreign and not is_taken and status.st_uid != self.folder.lstat().st_uid:
            raise PermissionError(errno.EACCES, "it is not the user's own file", entry.path)

    @contextmanager
    def _opened(self, folders: Sequence[str]) -> Iterator[int]:
        descriptor = _open_own(str(self.folder), _FOLDER, None)
        try:
            for name in (*self._within, *folders):
                outer, descriptor = descriptor, _open_own(name, _FOLDER, descriptor)
                os.close(outer)
            yield descriptor
        finally:
            os.close(descriptor)


def is_left_out(selection: Selection, path: str, parent: int, *, is_folder: bool, is_link: bool) -> bool:
    """Returns whether the path is Rota's own, a virtual environment or a cache. `parent` holds it."""
    if selection.is_rotas(path, is_link=is_link):
        return True
    if not is_folder or path in selection.spared:
        return False
    markers = (f"{path.rpartition('/')[2]}/{marker}" for marker in CACHE_MARKERS)
    return selection.is_cache(path) or any(os.access(each, os.F_OK, dir_fd=parent) for each in markers)


def entry_for(
    path: str, mode: int, size: int, mtime: int, target: str, roots: Sequence[str], merged: FileOverlay
) -> Entry | None:
    """Returns None, with a warning, for what cannot be kept. The task saw `path` under each of `roots`."""
    # An entry's time of 0 means that it has none, and archives often hold files of that very time.
    mtime = mtime or 1
    if stat.S_ISREG(mode):
        return Entry(path, file_kind(mode), size, "", mtime, _MODES[mode & 0o777])
    if stat.S_ISDIR(mode) and path.count("/") < MAX_DEPTH:
        # A folder's owner can always write in it, or it could be neither filled nor deleted.
        return Entry(path, "folder", mtime=mtime, mode=_MODES[mode & 0o777 | 0o700])
    if root := next((each for each in roots if target.startswith(f"{each}/")), None):
        target = os.path.relpath(target, os.path.dirname(f"{root}/{path}"))
    if stat.S_ISLNK(mode) and link_stays_inside(path, target):
        return Entry(path, "link", content=target)
    if stat.S_ISDIR(mode):
        merged.leave_out(path, f"it lies more than {MAX_DEPTH} folders deep")
    elif stat.S_ISLNK(mode):
        why = f"{quote(target)} lies outside its folder"
        merged.warn_permanently(f"the link {quote(path)} is not kept, since {why}")
    else:
        merged.warn_permanently(f"{quote(path)} is left out: it is not a file, folder or link")
    return None


_MODES = list(range(0o1000))
"""Entries share these numbers, which saves an object for each file."""


def _open_own(name: str, flags: int, folder: int | None) -> int:
    """Opens a file or folder, and restores the read permission if the task has removed its own."""
    try:
        return os.open(name, flags, dir_fd=folder)
    except PermissionError:
        mode = os.lstat(name, dir_fd=folder).st_mode
        os.chmod(name, stat.S_IMODE(mode) | (0o500 if stat.S_ISDIR(mode) else 0o400), dir_fd=folder)
        return os.open(name, flags, dir_fd=folder)
