"""Stores logs and files by key. A missing key raises FileNotFoundError, and any other error OSError."""

import ctypes
import errno
import json
import os
import shutil
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Protocol

from rota.store.files.disk import open_descriptor, remove_tree, sync

_MIN_FILES_FOR_SYNCFS = 100
_INCOMING = ".incoming"
_ABANDONED_AFTER = 60


class Storage(Protocol):
    linger: float
    """A writer gathers output for this many seconds before it writes, and a reader waits as long to poll."""
    is_local: bool
    """The storage is on this machine's own disk, so asking for a size never takes long."""

    def has(self, key: str) -> bool: ...

    def size(self, key: str) -> int: ...

    def open(self, key: str) -> IO[bytes]: ...

    def keep(self, files: Mapping[str, Path]) -> None:
        """Stores each file under its key, atomically and durably. The files may be gone afterwards."""

    def put(self, key: str, data: bytes) -> None: ...

    def names_in(self, folder: str) -> list[str]: ...

    def names_starting(self, prefix: str) -> list[str]:
        """Lists only files at the top level."""

    def delete(self, key: str) -> None: ...

    def delete_folder(self, folder: str) -> None: ...

    def log_size(self, key: str) -> int:
        """Returns 0 for a log that does not exist."""

    def read_log(self, key: str, offset: int, limit: int) -> bytes: ...

    def write_log(self, key: str, offset: int, data: bytes) -> None:
        """Never shortens the log, so writing the same bytes at the same place again is harmless."""

    def sync_log(self, key: str) -> None: ...


class Folder:
    """Stores files in a folder on this machine, or on a volume that all replicas mount."""

    linger = 0.02

    def __init__(self, root: Path, *, is_local: bool = False) -> None:
        self.root, self.is_local = root, is_local

    def has(self, key: str) -> bool:
        return (self.root / key).exists()

    def size(self, key: str) -> int:
        return (self.root / key).stat().st_size

    def open(self, key: str) -> IO[bytes]:
        return open(f"{self.root}/{key}", "rb")

    def keep(self, files: Mapping[str, Path]) -> None:
        """Moves the files if they are on the same disk, and copies them otherwise."""
        folders = {self.root / folder for key in files for folder in Path(key).parents}
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        sync_all(list(files.values()))
        for key, file in files.items():
            try:
                file.replace(self.root / key)
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
                self._copy_in(file, key)
        sync_all(list(folders))

    def put(self, key: str, data: bytes) -> None:
        partial = self._partial(key)
        partial.write_bytes(data)
        self._finish(partial, key)
        sync(partial.parent)

    def drop_abandoned_copies(self) -> None:
        """Deletes what a killed server was copying in. Another replica's copy is still being written to."""
        for partial in (self.root / _INCOMING).glob(".*"):
            with suppress(FileNotFoundError):
                if partial.stat().st_mtime < time.time() - _ABANDONED_AFTER:
                    partial.unlink()

    def names_in(self, folder: str) -> list[str]:
        return [path.name for path in (self.root / folder).glob("[!.]*")]

    def names_starting(self, prefix: str) -> list[str]:
        return sorted(path.name for path in self.root.glob(f"{prefix}*") if path.is_file())

    def delete(self, key: str) -> None:
        (self.root / key).unlink(missing_ok=True)

    def delete_folder(self, folder: str) -> None:
        remove_tree(self.root / folder)

    def log_size(self, key: str) -> int:
        try:
            return os.stat(f"{self.root}/{key}").st_size
        except FileNotFoundError:
            return 0

    def read_log(self, key: str, offset: int, limit: int) -> bytes:
        try:
            with open(f"{self.root}/{key}", "rb", buffering=0) as file:
                return os.pread(file.fileno(), limit, offset)
        except FileNotFoundError:
            return b""

    def write_log(self, key: str, offset: int, data: bytes) -> None:
        path = self.root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.seek(offset)
            file.write(data)

    def sync_log(self, key: str) -> None:
        if self.has(key):
            sync(self.root / key)

    def _copy_in(self, file: Path, key: str) -> None:
        partial = self._partial(f"{_INCOMING}/file")
        try:
            shutil.copyfile(file, partial)
            self._finish(partial, key)
        finally:
            partial.unlink(missing_ok=True)

    def _partial(self, key: str) -> Path:
        folder = (self.root / key).parent
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f".{os.urandom(8).hex()}"

    def _finish(self, partial: Path, key: str) -> None:
        sync(partial)
        partial.replace(self.root / key)


def read_json(storage: Storage, key: str) -> Any:
    """Returns None if nothing is stored under the key."""
    with suppress(FileNotFoundError), storage.open(key) as file:
        return json.load(file)


def sync_all(paths: list[Path]) -> None:
    """Flushes paths that are on one disk. Flushing the whole disk costs less than thousands of files."""
    if len(paths) < _MIN_FILES_FOR_SYNCFS or sys.platform != "linux":
        for path in paths:
            sync(path)
        return
    with open_descriptor(paths[0]) as descriptor:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
