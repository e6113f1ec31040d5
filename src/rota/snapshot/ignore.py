import re
from collections.abc import Sequence
from typing import NamedTuple

from rota.errors import InvalidInput
from rota.snapshot.patterns import Pattern, parse_pattern
from rota.snapshot.tree import parents

_ROTAIGNORE = ".rotaignore"
IGNORE_FILES = (".gitignore", _ROTAIGNORE)

_NEVER_CODE = frozenset({".git", "__pycache__", "__MACOSX", ".DS_Store"})


class _Layer(NamedTuple):
    is_rotas: bool
    folder: str
    patterns: list[Pattern]


class Rules(NamedTuple):
    """Holds the rules in force in one folder. Paths are relative to the top of the walk."""

    layers: tuple[_Layer, ...] = ()
    """Later layers win. Any .rotaignore overrides any .gitignore, and then a deeper file a shallower one."""

    def with_file(self, folder: str, name: str, content: bytes) -> "Rules":
        """Adds an ignore file found in `folder`, which is empty or ends with a slash."""
        is_rotas = name == _ROTAIGNORE
        lines = re.split(r"\r?\n|\r\Z", content.decode("utf-8-sig", "surrogateescape"))
        if is_rotas:
            _check_text(folder + name, lines)
        layer = _Layer(is_rotas, folder, list(filter(None, map(parse_pattern, lines))))
        return Rules(tuple(sorted((*self.layers, layer), key=lambda layer: layer.is_rotas)))

    def ignores(self, path: str, *, is_folder: bool) -> bool:
        return bool(self.verdict(path, is_folder=is_folder))

    def verdict(self, path: str, *, is_folder: bool) -> bool | None:
        """Says whether the path is left out, or returns None if no rule matches it."""
        return _verdict(self.layers, path, is_folder)

    def rotas_verdict(self, path: str, *, is_folder: bool) -> bool | None:
        """Returns the `verdict` of the `.rotaignore` files alone."""
        return _verdict([layer for layer in self.layers if layer.is_rotas], path, is_folder)

    def sparing(self, folder: str) -> "Rules":
        """Drops the rules that match `folder` or a folder above it. Every layer must be above `folder`."""
        layers = []
        for layer in self.layers:
            above = parents(folder[len(layer.folder) :] + "/")
            kept = [p for p in layer.patterns if not any(p.matches(each, is_folder=True) for each in above)]
            layers.append(layer._replace(patterns=kept))
        return Rules(tuple(layers))


def _verdict(layers: Sequence[_Layer], path: str, is_folder: bool) -> bool | None:
    if path.rpartition("/")[2] in _NEVER_CODE:
        return True
    for _, folder, patterns in reversed(layers):
        relative = path[len(folder) :]
        for pattern in reversed(patterns):
            if pattern.matches(relative, is_folder=is_folder):
                return pattern.ignores
    return None


def _check_text(path: str, lines: list[str]) -> None:
    """Refuses other encodings, in which a pattern would match nothing and its files would be uploaded."""
    for number, line in enumerate(lines, 1):
        if re.search("[\0\r\udc80-\udcff]", line):
            advice = "save the file as UTF-8"
            raise InvalidInput(f"{path}:{number}: not UTF-8 text with LF or CRLF line ends; {advice}")
