import json
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from rota.errors import InvalidInput, TooLarge
from rota.snapshot.choosing import Selection
from rota.snapshot.homes import is_a_home
from rota.snapshot.tree import (
    MAX_CODE_BYTES,
    MAX_CODE_FILES,
    Entry,
    file_kind,
    is_utf8,
    link_stays_inside,
    parents,
)
from rota.text import format_bytes, quote


class CodeFolder:
    """Lists the files of `root` that belong in its snapshot, which excludes `private` and `left_out`."""

    def __init__(self, root: Path, private: Path, *, left_out: Collection[Path] = ()) -> None:
        self._root = root.resolve()
        if self._root == private.resolve() or is_a_home(self._root):
            raise InvalidInput("is ROTA_HOME, which holds Rota's keys; keep the code in another folder")
        self.warnings: list[str] = []
        self.entries: list[Entry] = []
        # A link is left out itself, so the last part of each path is not resolved.
        unwanted = {str(path.parent.resolve() / path.name) for path in left_out}
        selection = Selection(self._root, {str(private.resolve()), *unwanted})
        size = 0
        for entry in self._entries_of(selection):
            self.entries.append(entry)
            size += entry.size
            if size > MAX_CODE_BYTES or len(self.entries) > MAX_CODE_FILES:
                raise TooLarge(
                    f"holds more than {format_bytes(MAX_CODE_BYTES)} or {MAX_CODE_FILES:,} files (reached at "
                    f"{quote(entry.path)}); list data and environments in .rotaignore"
                )
        self.warnings += self._selection_warnings(selection)

    def _entries_of(self, selection: Selection) -> Iterator[Entry]:
        for path, child in selection:
            if "\\" in path or not is_utf8(path):
                advice = "rename it, or list it in .rotaignore"
                raise InvalidInput(f"the name {quote(path)} holds a backslash or is not UTF-8; {advice}")
            if child.is_symlink():
                yield from self._link(path)
            elif child.is_dir():
                yield Entry(path, "folder")
            elif child.is_file():
                status = child.stat()
                yield Entry(path, file_kind(status.st_mode), status.st_size)

    def _selection_warnings(self, selection: Selection) -> Iterator[str]:
        if selection.lacks_git:
            yield (
                "git is not installed, so the files were chosen by .gitignore and .git/info/exclude alone; "
                "install git to apply its other excludes, and to keep every tracked file"
            )
        for path in selection.homes:
            yield f"{quote(path)} is a Rota home, which holds keys, so its files are left out"
        for path in selection.missing_submodules:
            yield f"the submodule {quote(path)} is empty; check it out with `git submodule update --init`"
        for path in selection.ignored_by_git:
            if os.path.basename(path) == ".env" and (self._root / path).is_file():
                written = path if os.path.samefile(self._root, os.curdir) else str(self._root / path)
                yield (
                    f"git ignores {quote(path)}, so it is left out; to give the tasks its values, add "
                    f"`env_file: {_as_yaml(written)}`, or else list it in .rotaignore"
                )
                break
        if selection.ignored_by_git and not any(entry.is_file for entry in self.entries):
            yield "git ignores every file in it; name those to take in .rotaignore, such as `!*.py`"

    def _link(self, path: str) -> Iterator[Entry]:
        link = self._root / path
        target = os.readlink(link)
        if not link_stays_inside(path, target):
            target = os.path.relpath(os.path.realpath(link), link.parent)
        venvs = (each for each in parents(path) if (self._root / each / "pyvenv.cfg").exists())
        if link_stays_inside(path, target):
            yield Entry(path, "link", content=target)
        elif venv := next(venvs, None):
            advice = f"{quote(venv)} is a virtual environment, whose copy cannot work; list it in .rotaignore"
            if advice not in self.warnings:
                self.warnings.append(advice)
        else:
            line = f"inputs: {{{_as_yaml(path)}: {_as_yaml(os.path.realpath(link))}}}"
            as_an_input = f"to give it to the tasks, add `{line}`"
            advice = as_an_input if link.exists() else "its target is missing, so fix it"
            self.warnings.append(
                f"{quote(path)} links to {quote(os.readlink(link))}, outside the code folder, "
                f"and is left out; {advice}, or else list the link in .rotaignore"
            )


def _as_yaml(path: str) -> str:
    return path if re.fullmatch(r"[A-Za-z_./][\w./-]*", path) else json.dumps(path)
