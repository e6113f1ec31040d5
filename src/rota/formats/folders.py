"""Finds the meta file of a job that is a folder or zip, as NVFlare's are. The client imports this too."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from posixpath import normpath
from typing import IO

from rota.errors import InvalidInput
from rota.spec.yaml.source import decode_source

EXTENSIONS = [each + more for more in ("", ".default") for each in (".json", ".conf", ".yml", ".yaml")]
"""NVFlare tries the extensions in this order."""
_META_FILES = [f"meta{extension}" for extension in EXTENSIONS]


@dataclass
class Folder:
    name: str
    """Messages call the folder by this name."""
    paths: Collection[str]
    open: Callable[[str], IO[bytes]]
    code: str = "."
    """A job file's `code` would name the folder by this path."""

    @cached_property
    def meta(self) -> str:
        """Returns the path of the meta file, which is at the top or in the only top folder."""
        return find_meta(self.name, self.paths)

    def path_of(self, app: str) -> str:
        return normpath(f"{self.meta}/../{app}")

    def read_meta(self) -> tuple[str, str]:
        """Returns the meta file's text, and its name for messages."""
        name = normpath(f"{self.name}/{self.meta}")
        with self.open(self.meta) as file:
            return decode_source(file, name), name


def find_meta(name: str, paths: Collection[str]) -> str:
    order = {each: at for at, each in enumerate(_META_FILES)}
    found = [path.rpartition("/") for path in paths if path.count("/") < 2]
    found = sorted((each for each in found if each[2] in order), key=lambda each: (each[0], order[each[2]]))
    tops = list(dict.fromkeys(top for top, _, _ in found))
    if not tops:
        raise InvalidInput(
            f"{name}: has no meta.json, meta.conf or meta.yml, so it is not an NVFlare job; "
            "any other code needs a job file, or a command to run in it"
        )
    if tops[0] and len(tops) > 1:
        raise InvalidInput(f"{name}: holds several NVFlare jobs, such as {tops[0]} and {tops[1]}; give one")
    return "".join(found[0])


def stands_for_its_folder(name: str, siblings: Collection[str]) -> bool:
    return name == next((each for each in _META_FILES if each in siblings), None)
