from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import IO, TYPE_CHECKING

from rota.client.hashes import hashed
from rota.client.transport import Transport
from rota.client.uploads import errors_at, upload_tree
from rota.errors import InvalidInput, TooLarge
from rota.home import Home
from rota.snapshot.archive import CodeArchive
from rota.snapshot.folder import CodeFolder
from rota.snapshot.tree import MAX_UPLOAD_BYTES, Entry, digest_of
from rota.text import format_bytes, quote, suggest

if TYPE_CHECKING:
    from rota.formats.folders import Folder


class Code:
    """`where` is the place in the job file that errors point to."""

    def __init__(self, path: Path, where: str, private: Path, left_out: Collection[Path] = ()) -> None:
        self.path = path
        self._where, self._private = where, private
        self._with_location = partial(errors_at, where, path, "; fix it, or list it in .rotaignore")
        self._folder = None
        with self._with_location():
            if path.is_dir():
                self._folder = CodeFolder(path, private, left_out=left_out)
            elif not path.is_file():
                near = (each.name for each in path.parent.glob("*") if each.is_dir() or each.suffix == ".zip")
                advice = suggest(path.name, near, "folders")
                raise InvalidInput(f"there is no folder or zip {str(path)!r}; {advice}")
            elif path.stat().st_size > MAX_UPLOAD_BYTES:
                limit = format_bytes(MAX_UPLOAD_BYTES)
                raise TooLarge(
                    f"{quote(path.name)} is larger than the limit of {limit}; leave data out of it"
                )
        self.warnings = [f"{where}: {warning}" for warning in self._folder.warnings] if self._folder else []

    def digest(self) -> str | None:
        """Returns the folder's digest, or None for a zip, which only the server reads."""
        return digest_of(self._entries) if self._folder else None

    def check(self) -> None:
        if self._folder is None:
            with self._with_location(), self.path.open("rb") as file:
                CodeArchive(file)

    @contextmanager
    def as_a_job(self) -> "Iterator[Folder]":
        """Opens a folder or zip that was given in place of a job file."""
        from rota.formats.folders import Folder

        if self._folder:
            paths = [entry.path for entry in self._folder.entries if entry.kind != "folder"]
            yield Folder(self._where, paths, self._open, self._where)
            return
        with self._open("") as file:
            with self._with_location():
                archive = CodeArchive(file)
            yield Folder(self._where, archive.paths, archive.open, self._where)

    def upload(self, transport: Transport) -> str:
        entries = self._entries
        with self._with_location():
            if self._folder:
                return upload_tree(transport, entries, "code", lambda path: (self.path / path).open("rb"))
            with self.path.open("rb") as file:
                return str(transport.upload("/code", file, filtered=False)["digest"])

    @cached_property
    def _entries(self) -> list[Entry]:
        with self._with_location():
            return hashed(self.path, self._folder.entries, Home(self._private)) if self._folder else []

    def _open(self, path: str) -> IO[bytes]:
        with self._with_location():
            return (self.path / path).open("rb")
