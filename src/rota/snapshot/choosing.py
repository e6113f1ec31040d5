"""Selects the files of a code folder: those that git would take, unless `.rotaignore` says otherwise."""

import os
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from rota.snapshot.git import Repository
from rota.snapshot.homes import KEYS, is_a_home
from rota.snapshot.ignore import IGNORE_FILES, Rules
from rota.snapshot.repository import is_repository, repository_of


class _Folder(NamedTuple):
    path: str
    """The path is relative to the code folder, and is empty or ends with a slash."""
    rules: Rules
    excludes: Rules | None = None
    """Git's excludes are applied by hand in a folder that git ignores, since git cannot be asked there."""


class _Child(NamedTuple):
    path: str
    entry: os.DirEntry[str]
    folder: _Folder
    verdict: bool | None
    """The verdict is true if a `.rotaignore` leaves the path out, and None if none matches it."""


class Selection:
    """Iterates over the path and directory entry of everything selected under `root`."""

    def __init__(self, root: Path, left_out: Collection[str]) -> None:
        self._root = root
        self._left_out = left_out
        self._top = repository_of(root) or root
        self._prefix = "".join(f"{name}/" for name in root.relative_to(self._top).parts)
        self.ignored_by_git: list[str] = []
        """Git's rules left out these paths, which no `.rotaignore` mentions. They go from the top down."""
        self.missing_submodules: list[str] = []
        self.homes: list[str] = []
        """The files of these Rota homes are left out."""
        self.lacks_git = False

    def __iter__(self) -> Iterator[tuple[str, os.DirEntry[str]]]:
        git = self._repository(self._top, self._prefix) if is_repository(self._top) else None
        return self._walk(self._start(git), git, self._top)

    def _repository(self, top: Path, within: str = "") -> Repository | None:
        self.lacks_git = shutil.which("git") is None
        return None if self.lacks_git else Repository(top, within)

    def _start(self, git: Repository | None) -> _Folder:
        rules, own = Rules(), self._prefix.removesuffix("/")
        if self.lacks_git and (exclude := self._top / ".git/info/exclude").is_file():
            rules = rules.with_file("", exclude.name, exclude.read_bytes())
        if not own:
            return _Folder("", rules)
        prefix, is_hidden = "", False
        for name in own.split("/"):
            rules = _with_files_in(self._top / prefix, prefix, rules)
            judge = rules.rotas_verdict if git else rules.verdict
            is_hidden = is_hidden or bool(judge(prefix + name, is_folder=True))
            prefix += name + "/"
        # The user named this folder, so a rule that would empty it is not meant for it.
        if git and not git.tracks(own) and git.ignored([own]):
            return _Folder("", rules.sparing(own), git.excludes.sparing(own))
        return _Folder("", rules.sparing(own) if is_hidden else rules)

    def _walk(
        self, start: _Folder, git: Repository | None, top: Path
    ) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """Walks one level at a time, so that git is asked once per level and no ignored folder is read."""
        level, skipped = [start], len(os.path.join(top, ""))
        while level:
            children = [child for folder in level for child in self._children(folder)]
            level = []
            named = [(child, child.entry.path[skipped:]) for child in children]
            unknown = [name for child, name in named if _needs_git(child, name, git)]
            ignored = git.ignored(unknown) if git else set()
            for child, name in named:
                is_ignored = name in ignored or self._is_ignored_without_git(child, name, git)
                if is_ignored and child.verdict is None and not (git and git.tracks(name)):
                    self.ignored_by_git.append(child.path)
                    continue
                yield child.path, child.entry
                if not child.entry.is_dir(follow_symlinks=False):
                    continue
                folder = child.folder._replace(path=child.path + "/")
                if is_repository(place := Path(child.entry.path)):
                    yield from self._walk(folder._replace(excludes=None), self._repository(place), place)
                    continue
                if git and git.is_submodule(name) and not os.listdir(place):
                    self.missing_submodules.append(child.path)
                level.append(folder._replace(excludes=git.excludes) if git and name in ignored else folder)

    def _children(self, folder: _Folder) -> Iterator[_Child]:
        rules = _with_files_in(self._root / folder.path, self._prefix + folder.path, folder.rules)
        folder = folder._replace(rules=rules)
        with os.scandir(self._root / folder.path) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        if any(entry.name in KEYS for entry in entries) and is_a_home(self._root / folder.path):
            self.homes.append(folder.path.removesuffix("/"))
            return
        for entry in entries:
            path = folder.path + entry.name
            verdict = rules.rotas_verdict(self._prefix + path, is_folder=entry.is_dir(follow_symlinks=False))
            if not verdict and entry.path not in self._left_out:
                yield _Child(path, entry, folder, verdict)

    def _is_ignored_without_git(self, child: _Child, name: str, git: Repository | None) -> bool:
        _, rules, excludes = child.folder
        if git and excludes is None:
            return False
        is_folder = child.entry.is_dir(follow_symlinks=False)
        verdict = rules.verdict(self._prefix + child.path, is_folder=is_folder)
        return bool(excludes and excludes.ignores(name, is_folder=is_folder)) if verdict is None else verdict


def _needs_git(child: _Child, name: str, git: Repository | None) -> bool:
    if git is None or child.folder.excludes is not None:
        return False
    if child.verdict is None:
        return not git.tracks(name)
    # A `.rotaignore` includes it. If it is a folder that git ignores, git cannot judge what is inside.
    return child.entry.is_dir(follow_symlinks=False)


def _with_files_in(folder: Path, relative: str, rules: Rules) -> Rules:
    for name in IGNORE_FILES:
        if (folder / name).is_file():
            rules = rules.with_file(relative, name, (folder / name).read_bytes())
    return rules
