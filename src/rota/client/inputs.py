import os
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from rota.client.hashes import hashed
from rota.client.transport import Transport
from rota.client.uploads import errors_at, upload_tree
from rota.errors import InvalidInput
from rota.home import Home
from rota.snapshot.homes import KEYS, is_a_home
from rota.snapshot.listing import LIMITS
from rota.snapshot.tree import Entry, digest_of, file_kind, link_stays_inside
from rota.spec.env_files import parse_env_file
from rota.spec.yaml.source import read_source
from rota.text import quote, suggest


class Input:
    """`where` is the input's place in the job file, and `private` files are never sent."""

    def __init__(self, path: Path, where: str, home: Home, private: Collection[Path] = ()) -> None:
        self._where, self._home = where, home
        self.path = Path(os.path.realpath(path))
        self._private = {os.path.realpath(each) for each in (home.path, *private)}
        self._paths_by_warning: dict[str, list[str]] = {}
        self._with_location = partial(errors_at, where, self.path)
        with self._with_location():
            if not path.exists():
                near = suggest(path.name, _names_in(path.parent), "files beside it")
                raise InvalidInput(f"there is no folder or file {str(path)!r}; {near}")
            self._is_folder = path.is_dir()
            if not (self._is_folder or path.is_file()):
                raise InvalidInput(f"{str(path)!r} is a pipe or a device; save its data in a file first")
            if not os.access(path, os.R_OK):
                raise InvalidInput(f"you may not read {str(path)!r}")
        self._root = self.path if self._is_folder else self.path.parent

    @property
    def warnings(self) -> list[str]:
        """Says what the stored copy has in another form than the folder, or not at all."""
        return [
            f"{self._where}: {quote(first)}{f' (and {len(rest):,} more)' if rest else ''} {what}"
            for what, (first, *rest) in self._paths_by_warning.items()
        ]

    def in_place(self) -> dict[str, str]:
        return {"path": str(self.path)}

    def by_content(self) -> dict[str, str]:
        return {"tree": digest_of(self._entries)} | ({} if self._is_folder else {"file": self.path.name})

    def upload(self, transport: Transport) -> None:
        entries = self._entries
        with self._with_location():
            upload_tree(transport, entries, "input", lambda path: (self._root / path).open("rb"))

    @cached_property
    def _entries(self) -> list[Entry]:
        entries, size = [], 0
        with self._with_location():
            if self._is_private(str(self.path), is_folder=self._is_folder):
                raise InvalidInput("is ROTA_HOME or the job's env file, which are never stored; name another")
            for entry in self._walk() if self._is_folder else [_file(self.path.name, self.path.stat())]:
                entries.append(entry)
                size += entry.size
                LIMITS["input"].check(len(entries), size)
            return hashed(self._root, entries, self._home)

    def _walk(self) -> Iterator[Entry]:
        # Each folder comes with the real paths of itself and those above it, which reveal a loop of links.
        folders = [("", [str(self._root)])]
        while folders:
            folder, above = folders.pop()
            with os.scandir(above[-1]) as listing:
                children = sorted(listing, key=lambda child: child.name)
            for child in children:
                path, real = folder + child.name, child.path
                if child.is_symlink():
                    target, real = os.readlink(real), os.path.realpath(real)
                    if self._can_stay_a_link(path, target, real):
                        yield Entry(path, "link", content=target)
                        continue
                    if not os.path.exists(real):
                        self._note(path, "links to nothing, and is left out")
                        continue
                    if any(Path(each).is_relative_to(real) for each in above):
                        self._note(path, "links to a folder that holds it, and is left out")
                        continue
                if self._is_private(real, is_folder=child.is_dir()):
                    self._note(path, "holds secrets of this job or of Rota, and is left out")
                    continue
                if child.is_symlink():
                    self._note(path, "is a link, and what it points to is sent in its place")
                if stat.S_ISDIR((status := os.stat(real)).st_mode):
                    folders.append((f"{path}/", [*above, real]))
                    yield Entry(path, "folder")
                elif stat.S_ISREG(status.st_mode):
                    yield _file(path, status)
                else:
                    self._note(path, "is a pipe, a socket or a device, and is left out")

    def _is_private(self, real: str, *, is_folder: bool) -> bool:
        if real in self._private or (is_folder and is_a_home(real)):
            return True
        folder, name = os.path.split(real)
        return name in KEYS and is_a_home(folder)

    def _can_stay_a_link(self, path: str, target: str, real: str) -> bool:
        """Says whether the link will lead to the same file wherever the tree is laid out."""
        as_laid_out = os.path.normpath(os.path.join(self._root, os.path.dirname(path), target))
        return link_stays_inside(path, target) and os.path.realpath(as_laid_out) == real

    def _note(self, path: str, what: str) -> None:
        self._paths_by_warning.setdefault(what, []).append(path)


def read_env_file(path: Path, where: str) -> dict[str, str]:
    with errors_at(where, path):
        return parse_env_file(read_source(path), str(path), os.environ)


def _file(path: str, status: os.stat_result) -> Entry:
    return Entry(path, file_kind(status.st_mode), status.st_size, mtime=max(status.st_mtime_ns, 0))


def _names_in(folder: Path) -> list[str]:
    with suppress(OSError):
        return os.listdir(folder)
    return []
