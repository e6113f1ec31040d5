"""A job's `code` on the submitter's machine: finding it, naming it by content, and uploading it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING

from rota.client.hashes import hashed
from rota.client.transport import Transport
from rota.client.uploads import upload_tree
from rota.errors import InvalidInput, TooLarge
from rota.home import Home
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
        self._folder = None
        with self._blaming_the_file():
            if path.is_dir():
                self._folder = CodeFolder(path, private, left_out=left_out)
            elif not path.is_file():
                siblings = (
                    entry.name for entry in path.parent.glob("*") if entry.is_dir() or entry.suffix == ".zip"
                )
                raise InvalidInput(
                    f"there is no folder or zip {str(path)!r}; {suggest(path.name, siblings, 'folders')}"
                )
            elif path.stat().st_size > MAX_UPLOAD_BYTES:
                raise TooLarge(
                    f"{quote(path.name)} is larger than the limit of {format_bytes(MAX_UPLOAD_BYTES)}; "
                    "leave data out of it"
                )
        self.warnings = [f"{where}: {warning}" for warning in self._folder.warnings] if self._folder else []

    def digest(self) -> str | None:
        """None for a zip, which only the server reads."""
        return digest_of(self._entries) if self._folder else None

    def check(self) -> None:
        if self._folder is None:
            from rota.snapshot.archive import CodeArchive

            with self._blaming_the_file(), self.path.open("rb") as file:
                CodeArchive(file)

    @contextmanager
    def as_a_job(self) -> "Iterator[Folder]":
        """For a folder or zip that is given in place of a job file."""
        from rota.formats.folders import Folder

        if self._folder:
            paths = [entry.path for entry in self._folder.entries if entry.kind != "folder"]
            yield Folder(self._where, paths, self._open, self._where)
            return
        from rota.snapshot.archive import CodeArchive

        with self._open("") as file:
            with self._blaming_the_file():
                archive = CodeArchive(file)
            yield Folder(self._where, archive.paths, archive.open, self._where)

    def upload(self, transport: Transport) -> str:
        entries = self._entries
        with self._blaming_the_file():
            if self._folder:
                return upload_tree(transport, entries, "code", lambda path: (self.path / path).open("rb"))
            with self.path.open("rb") as file:
                return str(transport.upload("/code", file, filtered=False)["digest"])

    @cached_property
    def _entries(self) -> list[Entry]:
        with self._blaming_the_file():
            return hashed(self.path, self._folder.entries, Home(self._private)) if self._folder else []

    def _open(self, path: str) -> IO[bytes]:
        with self._blaming_the_file():
            return (self.path / path).open("rb")

    @contextmanager
    def _blaming_the_file(self) -> Iterator[None]:
        try:
            yield
        except InvalidInput as error:
            raise type(error)(f"{self._where}: {error}") from None
        except OSError as error:
            problem = f"{error.filename or self.path}: {error.strerror}"
            raise InvalidInput(f"{self._where}: {problem}; fix it, or list it in .rotaignore") from None
