import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def open_descriptor(path: str | Path, flags: int = os.O_RDONLY, mode: int = 0o777) -> Iterator[int]:
    descriptor = os.open(path, flags, mode)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def sync(path: Path) -> None:
    with open_descriptor(path) as descriptor:
        os.fsync(descriptor)


def private_file(path: Path, make: Callable[[], bytes]) -> bytes:
    """Returns the content of a file that only its owner can read, and creates the file on first use."""
    if not path.exists():
        partial = path.with_suffix(".partial")
        partial.touch(0o600)
        partial.write_bytes(make())
        sync(partial)
        partial.replace(path)
        sync(path.parent)
    return path.read_bytes()


def remove_tree(path: Path) -> None:
    """Removes what a task left, read-only folders included, without following links."""
    if path.is_symlink() or path.is_file():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if not path.exists():
        return
    # Another replica may be removing the same folder.
    with suppress(FileNotFoundError):
        path.chmod(stat.S_IRWXU)
        for parent, folders, _ in os.walk(path):
            for folder in (Path(parent, name) for name in folders):
                if not folder.is_symlink():
                    folder.chmod(stat.S_IRWXU)
        shutil.rmtree(path)
