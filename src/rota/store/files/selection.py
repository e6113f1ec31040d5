"""Decides which files of a working folder are kept."""

from collections.abc import Collection, Iterable, Sequence
from posixpath import normpath, splitext

from rota.snapshot.patterns import parse_pattern
from rota.snapshot.tree import is_within, parents

CACHE_NAMES = {
    *("__pycache__", ".cache", ".ipynb_checkpoints", ".mypy_cache", ".pytest_cache", ".ruff_cache"),
    *(".nv", ".triton", ".nox", ".tox", ".venv", "node_modules"),
}
CACHE_MARKERS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
"""A folder that holds one of these is a virtual environment or a cache, whatever its name."""
UNSEARCHED_NAMES = CACHE_NAMES | {".git"}


class Selection:
    def __init__(self, patterns: Sequence[str] | None, inputs: Collection[str], *, shares: bool) -> None:
        """`patterns` are the job's `outputs`. `shares` says that it has several tasks on a common disk."""
        self.inputs = frozenset(inputs)
        self._patterns = [(text, each) for text in patterns or () if (each := parse_pattern(_as_line(text)))]
        self.named = [text for text in patterns or () if not text.startswith("!")]
        self._keeps_the_rest = patterns is None or (bool(patterns) and not self.named)
        plain = [text for text in self.named if set(text).isdisjoint("*?[") and normpath(text) != "."]
        self.spared = {path for text in plain for path in (normpath(text), *parents(normpath(text)))}
        """These folders are kept even if they are caches, since the job names them or something in them."""
        folders = {normpath(text) for text in plain if shares and _names_a_folder(text)}
        taken = {*self.inputs, *(parent for path in self.inputs for parent in parents(path))}
        covering = folders | self.inputs
        self.shared = sorted(path for path in folders - taken if covering.isdisjoint(parents(path)))
        """All tasks share one copy of these folders."""
        self._last_in_folder: dict[str, int] = {"": -1}

    @property
    def keeps_nothing(self) -> bool:
        return not (self._keeps_the_rest or self.named)

    def keeps(self, path: str, *, is_folder: bool) -> bool:
        """The last pattern that matches the path, or a folder above it, decides."""
        last = self._last_match(path, is_folder) if self._patterns else -1
        return self._patterns[last][1].ignores if last >= 0 else self._keeps_the_rest

    def is_cache(self, folder: str) -> bool:
        """Judges by the name alone. The caller that lists the folder also looks for CACHE_MARKERS."""
        return folder.rpartition("/")[2] in CACHE_NAMES and folder not in self.spared

    def is_rotas(self, path: str, *, is_link: bool) -> bool:
        """Returns whether the path is an input, or the link to a shared folder."""
        return path in self.inputs or (is_link and path in self.shared)

    def is_shared(self, path: str) -> bool:
        return any(is_within(path, folder) for folder in self.shared)

    def unmatched(self, files: Iterable[str]) -> list[str]:
        """Returns the patterns that match none of these files or their folders, as a misspelt one would."""
        paths = {path for file in files for path in (file, *parents(file))} if self.named else ()
        keeping = ((text, pattern) for text, pattern in self._patterns if pattern.ignores)
        return [text for text, each in keeping if not any(each.matches(p, is_folder=True) for p in paths)]

    def _last_match(self, path: str, is_folder: bool) -> int:
        folder = path.rpartition("/")[0]
        if folder not in self._last_in_folder:
            self._last_in_folder[folder] = self._last_match(folder, True)
        above = self._last_in_folder[folder]
        later = range(len(self._patterns) - 1, above, -1)
        return next((at for at in later if self._patterns[at][1].matches(path, is_folder=is_folder)), above)


def _names_a_folder(pattern: str) -> bool:
    """Judges by the spelling, since a shared folder must be made before anything is written."""
    return pattern.endswith("/") or not splitext(normpath(pattern))[1]


def _as_line(pattern: str) -> str:
    """Returns the pattern in .gitignore's syntax, where `./out` is `/out` and `#` starts a comment."""
    negation, text = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    if (path := normpath(text)) == ".":
        return f"{negation}*"
    start = "/" if text.startswith("./") else "\\" if path.startswith("#") else ""
    return f"{negation}{start}{path}{'/' if text.endswith('/') else ''}"
