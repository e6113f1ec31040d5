"""Makes temporary files and folders that an interrupted process does not leave behind.

A file has no name until it is whole, where the file system allows that. Whatever does have a name is locked
by its maker, so that others can tell a leftover from work in progress.
"""

import fcntl
import os
import re
import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from rota.errors import Unavailable

_PREFIX = ".rota-partial-"
_NAME = re.compile(rf"(\..+)?{re.escape(_PREFIX)}[0-9a-f]{{12}}")
_FOLDERS_LOCK = ".lock"
"""NFS cannot lock a folder, so this file in it is locked."""
_OPEN_FILES = "/proc/self/fd"


class PartialFile:
    """A partial file is deleted at the end of its `with` block, unless `finish` has given it its name."""

    def __init__(self, target: Path, mode: int, *, is_listed: bool = False) -> None:
        """With `is_listed`, the file has a hidden name from the start, so that people can watch it grow."""
        self._target, self._name = target, None
        if is_listed or (descriptor := _unnamed(target.parent, mode)) is None:
            flags, stem = os.O_RDWR | os.O_CREAT | os.O_EXCL, f".{target.name[:50]}" if is_listed else ""
            self._name, descriptor = _locked(target.parent, lambda path: os.open(path, flags, mode), stem)
        self.file = open(descriptor, "r+b")  # noqa: SIM115 - `__exit__` closes it

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._name:
            self._name.unlink(missing_ok=True)
        self.file.close()

    def finish(self) -> None:
        self.file.flush()
        if self._name is None:
            try:
                self._link(self._target)
                return
            except FileExistsError:
                # A link cannot replace a file.
                _lock(self.file.fileno())
                self._name = new_name(self._target.parent)
                self._link(self._name)
        self._name.replace(self._target)
        self._name = None

    def _link(self, path: Path) -> None:
        # Python follows the link in /proc only when it is given a descriptor, which it then ignores.
        os.link(f"{_OPEN_FILES}/{self.file.fileno()}", path, src_dir_fd=self.file.fileno())


def write_private(path: Path, text: str) -> None:
    """Replaces a file in one step, with one that only its owner can read."""
    try:
        with PartialFile(path, 0o600) as partial:
            partial.file.write(os.fsencode(text + "\n"))
            partial.file.flush()
            os.fsync(partial.file.fileno())
            partial.finish()
    except OSError as error:
        raise Unavailable(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    def make(path: Path) -> int:
        path.mkdir(0o700)
        return os.open(path / _FOLDERS_LOCK, os.O_RDWR | os.O_CREAT, 0o600)

    path, descriptor = _locked(parent, make)
    try:
        yield path
    finally:
        empty_scratch(path)
        os.close(descriptor)
        shutil.rmtree(path, ignore_errors=True)


def empty_scratch(path: Path) -> None:
    """Empties the folder but for its lock, by which a removal that is cut short can be finished."""
    for each in path.iterdir():
        if each.name != _FOLDERS_LOCK:
            each.unlink()


def new_name(folder: Path, stem: str = "") -> Path:
    return folder / f"{stem}{_PREFIX}{os.urandom(6).hex()}"


def clear_leftovers(folder: Path) -> None:
    """Deletes the partial files and folders in `folder` that no live process owns."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in (each for each in entries if _NAME.fullmatch(each.name)):
            with suppress(OSError):
                is_folder = entry.is_dir(follow_symlinks=False)
                lock = Path(entry.path, _FOLDERS_LOCK) if is_folder else entry.path
                descriptor = os.open(lock, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
                try:
                    # NFS grants only this kind of lock on what is open for reading.
                    fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    (shutil.rmtree if is_folder else os.unlink)(entry.path)
                finally:
                    os.close(descriptor)


def unwind_on_signals() -> None:
    """Makes SIGTERM and SIGHUP end the process as Ctrl-C does, so that its `with` blocks clean up."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))


def _unnamed(folder: Path, mode: int) -> int | None:
    if hasattr(os, "O_TMPFILE") and os.path.isdir(_OPEN_FILES):
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_RDWR, mode)
    return None


def _locked(folder: Path, make: Callable[[Path], int], stem: str = "") -> tuple[Path, int]:
    while True:
        descriptor = make(path := new_name(folder, stem))
        _lock(descriptor)
        # Another process may have taken it for a leftover before it was locked.
        if path.exists():
            return path, descriptor
        os.close(descriptor)


def _lock(descriptor: int) -> None:
    """Locks the file. A file system without locks gives nobody one, so nothing is cleared there."""
    with suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_EX)
