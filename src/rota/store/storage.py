"""Where logs and files are kept. A missing key raises FileNotFoundError, and any other trouble OSError."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Protocol

from rota.store.disk import remove_tree, sync


class Storage(Protocol):
    linger: float
    """How long a writer should gather output before it writes, and a reader wait between looks."""
    is_near: bool
    """It is on this machine's own disk, so asking for a size never takes long."""

    def has(self, key: str) -> bool: ...

    def size(self, key: str) -> int: ...

    def open(self, key: str) -> IO[bytes]: ...

    def keep(self, files: Mapping[str, Path]) -> None:
        """Stores each file under its key, whole and for good. The files may be gone afterwards."""

    def put(self, key: str, data: bytes) -> None: ...

    def names_in(self, folder: str) -> list[str]: ...

    def delete(self, key: str) -> None: ...

    def delete_folder(self, folder: str) -> None: ...

    def log_size(self, key: str) -> int:
        """0 for a log that is not there."""

    def read_log(self, key: str, offset: int, limit: int) -> bytes: ...

    def write_log(self, key: str, offset: int, data: bytes) -> None:
        """Never shortens the log, so writing the same bytes at the same place again is harmless."""

    def sync_log(self, key: str) -> None: ...


class Folder:
    """On this machine, or on a volume that all replicas mount."""

    linger = 0.02

    def __init__(self, root: Path, *, is_near: bool = False) -> None:
        self.root, self.is_near = root, is_near

    def has(self, key: str) -> bool:
        return (self.root / key).exists()

    def size(self, key: str) -> int:
        return (self.root / key).stat().st_size

    def open(self, key: str) -> IO[bytes]:
        return (self.root / key).open("rb")

    def keep(self, files: Mapping[str, Path]) -> None:
        for key, file in files.items():
            partial = self._partial(key)
            shutil.move(file, partial)
            self._finish(partial, key)
        for folder in {folder for key in files for folder in Path(key).parents}:
            sync(self.root / folder)

    def put(self, key: str, data: bytes) -> None:
        partial = self._partial(key)
        partial.write_bytes(data)
        self._finish(partial, key)
        sync(partial.parent)

    def names_in(self, folder: str) -> list[str]:
        return [path.name for path in (self.root / folder).glob("[!.]*")]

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

    def _partial(self, key: str) -> Path:
        folder = (self.root / key).parent
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f".{os.urandom(8).hex()}"

    def _finish(self, partial: Path, key: str) -> None:
        sync(partial)
        partial.replace(self.root / key)
