"""`.gitignore` and `.rotaignore` rules."""

from typing import NamedTuple

from pathspec import GitIgnoreSpec

IGNORE_FILES = (".gitignore", ".rotaignore")
"""In rising precedence, so `!name` in .rotaignore brings back what git ignores."""

_NEVER_CODE = frozenset({".git", "__pycache__", "__MACOSX", ".DS_Store"})


class _Layer(NamedTuple):
    folder: str
    patterns: GitIgnoreSpec


class Rules(NamedTuple):
    """The rules in force in one folder. Paths are relative to the top of the walk."""

    layers: tuple[_Layer, ...] = ()

    def with_file(self, folder: str, content: bytes) -> "Rules":
        """Adds an ignore file found in `folder`, which is empty or ends with a slash."""
        lines = content.decode("utf-8-sig", "surrogateescape").splitlines()
        patterns = GitIgnoreSpec.from_lines(filter(_is_pattern, lines), backend="simple")
        return Rules((*self.layers, _Layer(folder, patterns)))

    def ignores(self, path: str, *, is_folder: bool) -> bool:
        if path.rpartition("/")[2] in _NEVER_CODE:
            return True
        for folder, patterns in reversed(self.layers):
            verdict = patterns.check_file(path[len(folder) :] + "/" * is_folder).include
            if verdict is not None:
                return verdict
        return False


def _is_pattern(line: str) -> bool:
    """Git passes over a line that it cannot read."""
    try:
        GitIgnoreSpec.from_lines([line], backend="simple")
    except ValueError:
        return False
    return True
