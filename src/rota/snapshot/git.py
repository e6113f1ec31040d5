import os
import subprocess
import unicodedata
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from rota.errors import InvalidInput
from rota.snapshot.ignore import Rules
from rota.snapshot.repository import git_environment
from rota.snapshot.tree import parents

_SUBMODULE = "160000"


class Repository:
    """Paths in a repository are relative to `top`, and only the tracked files under `within` are known."""

    def __init__(self, top: Path, within: str = "") -> None:
        self._top = top
        self._tracked: set[str] = set()
        self._submodules: set[str] = set()
        listing = self._git("--literal-pathspecs", "ls-files", "-z", "--stage", "--", within or ".")
        for row in listing.split("\0")[:-1]:
            details, _, path = _composed(row).partition("\t")
            self._tracked.add(path)
            if details.startswith(_SUBMODULE):
                self._submodules.add(path)
        folders = {path.rpartition("/")[0] for path in self._tracked}
        self._tracked.update(parent for folder in folders for parent in parents(folder + "/"))

    def tracks(self, path: str) -> bool:
        """Says whether git tracks this file, or any file in this folder."""
        return _composed(path) in self._tracked

    def is_submodule(self, path: str) -> bool:
        return _composed(path) in self._submodules

    def ignored(self, paths: Collection[str]) -> set[str]:
        """Returns the paths that git's rules match, whether they are tracked or not."""
        if not paths:
            return set()
        # Without the dot, git would read a name that starts with a colon as an option.
        request = "".join(f"./{path}\0" for path in paths)
        # With the index, git would search all of it for each path.
        answer = self._git("check-ignore", "-z", "--stdin", "--no-index", given=request)
        return {path.removeprefix("./") for path in answer.split("\0")[:-1]}

    @cached_property
    def excludes(self) -> Rules:
        """Returns the global excludes and `info/exclude`, for use in a folder that git does not enter."""
        default = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git/ignore")
        rules = Rules()
        for answer in (
            self._git("config", "--path", "core.excludesFile") or str(default),
            self._git("rev-parse", "--git-path", "info/exclude"),
        ):
            if os.path.isfile(file := self._top / answer.removesuffix("\n")):
                rules = rules.with_file("", "exclude", file.read_bytes())
        return rules

    def _git(self, *arguments: str, given: str = "") -> str:
        env = git_environment() | {"GIT_FLUSH": "0", "LC_ALL": "C"}
        try:
            done = subprocess.run(
                ["git", *arguments], cwd=self._top, env=env, input=os.fsencode(given), capture_output=True
            )
        except OSError as error:
            raise self._refusal(f"git cannot be run: {error.strerror}") from None
        # Git exits with 1, and says nothing, when no path is ignored or a setting has no value.
        only_warns = all(line.startswith(b"warning: ") for line in done.stderr.splitlines())
        if done.returncode not in (0, 1) or (done.returncode and not only_warns):
            stderr = " ".join(done.stderr.decode(errors="replace").split())
            raise self._refusal(f"git says: {stderr or done.returncode}")
        return os.fsdecode(done.stdout)

    def _refusal(self, cause: str) -> InvalidInput:
        """Returns the error to raise. Guessing could upload a file that git hides, which cannot be undone."""
        return InvalidInput(
            f"cannot ask git which files of the repository {self._top} it ignores ({cause}); "
            "make `git status` work there, or give a zip as `code`"
        )


def _composed(path: str) -> str:
    """Normalises accents, which git and the disk can spell differently on macOS."""
    return unicodedata.normalize("NFC", path)
