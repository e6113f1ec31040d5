"""`.gitignore` and `.rotaignore` rules."""

import re
from typing import NamedTuple

from rota.errors import InvalidInput
from rota.snapshot.patterns import Pattern, parse_pattern

_ROTAIGNORE = ".rotaignore"
IGNORE_FILES = (".gitignore", _ROTAIGNORE)

_NEVER_CODE = frozenset({".git", "__pycache__", "__MACOSX", ".DS_Store"})


class _Layer(NamedTuple):
    is_rotas: bool
    folder: str
    patterns: list[Pattern]


class Rules(NamedTuple):
    """The rules in force in one folder. Paths are relative to the top of the walk."""

    layers: tuple[_Layer, ...] = ()
    """In rising precedence. Any .rotaignore goes over any .gitignore, and then the deeper file wins."""

    def with_file(self, folder: str, name: str, content: bytes) -> "Rules":
        """Adds an ignore file found in `folder`, which is empty or ends with a slash."""
        is_rotas = name == _ROTAIGNORE
        lines = re.split(r"\r?\n|\r\Z", content.decode("utf-8-sig", "surrogateescape"))
        if is_rotas:
            _check_text(folder + name, lines)
        layer = _Layer(is_rotas, folder, list(filter(None, map(parse_pattern, lines))))
        return Rules(tuple(sorted((*self.layers, layer), key=lambda layer: layer.is_rotas)))

    def ignores(self, path: str, *, is_folder: bool) -> bool:
        if path.rpartition("/")[2] in _NEVER_CODE:
            return True
        for _, folder, patterns in reversed(self.layers):
            relative = path[len(folder) :]
            for pattern in reversed(patterns):
                if pattern.matches(relative, is_folder=is_folder):
                    return pattern.ignores
        return False


def _check_text(path: str, lines: list[str]) -> None:
    """A pattern in another encoding would match nothing, and what it names would be uploaded."""
    for number, line in enumerate(lines, 1):
        if re.search("[\0\r\udc80-\udcff]", line):
            raise InvalidInput(
                f"{path}:{number}: not UTF-8 text with LF or CRLF line ends; save the file as UTF-8"
            )
