"""Reads a code folder on the submitter's machine, and packs it for upload."""

import hashlib
import os
import stat
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO

from rota.errors import InvalidInput, TooLarge
from rota.snapshot.ignore import IGNORE_FILES, Rules
from rota.snapshot.repository import repository_of
from rota.snapshot.tree import MAX_CODE_BYTES, MAX_CODE_FILES, Entry, digest_of, file_kind, link_stays_inside
from rota.text import format_bytes, quote


class CodeFolder:
    """The files of `root` that belong in its snapshot. Nothing in `private` or `left_out` does."""

    def __init__(self, root: Path, private: Path, *, left_out: Collection[Path] = ()) -> None:
        self._root = root.resolve()
        # A link is left out itself, so the last part of each path is not resolved.
        self._left_out = {
            str(private.resolve()),
            *(str(path.parent.resolve() / path.name) for path in left_out),
        }
        if self._root == private.resolve():
            raise InvalidInput("is ROTA_HOME, which holds Rota's keys; keep the code in another folder")
        self.warnings: list[str] = []
        self.entries: list[Entry] = []
        rules, self._prefix = _rules_above(self._root)
        size = 0
        for entry in self._walk(rules):
            self.entries.append(entry)
            size += entry.size
            if size > MAX_CODE_BYTES or len(self.entries) > MAX_CODE_FILES:
                raise TooLarge(
                    f"holds more than {format_bytes(MAX_CODE_BYTES)} or {MAX_CODE_FILES:,} files (reached at "
                    f"{quote(entry.path)}); list data and environments in .rotaignore"
                )

    def digest(self) -> str:
        return digest_of(self._hashed(entry) if entry.is_file else entry for entry in self.entries)

    def write_zip(self, file: IO[bytes]) -> None:
        import zipfile

        with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            for entry in self.entries:
                if entry.kind == "link":
                    link = zipfile.ZipInfo(entry.path)
                    link.external_attr = (stat.S_IFLNK | 0o777) << 16
                    archive.writestr(link, os.fsencode(entry.content))
                else:
                    archive.write(self._root / entry.path, entry.path)

    def _hashed(self, entry: Entry) -> Entry:
        with (self._root / entry.path).open("rb") as file:
            return entry._replace(content=hashlib.file_digest(file, "sha256").hexdigest())

    def _walk(self, top_rules: Rules) -> Iterator[Entry]:
        folders = [("", top_rules)]
        while folders:
            folder, rules = folders.pop()
            rules = _with_files_in(self._root / folder, self._prefix + folder, rules)
            with os.scandir(self._root / folder) as listing:
                children = list(listing)
            for child in children:
                path = folder + child.name
                is_folder = child.is_dir(follow_symlinks=False)
                if child.path in self._left_out or rules.ignores(self._prefix + path, is_folder=is_folder):
                    continue
                _check_name(path)
                if is_folder:
                    folders.append((path + "/", rules))
                    yield Entry(path, "folder")
                elif child.is_symlink():
                    yield from self._link(path)
                elif child.is_file():
                    status = child.stat()
                    yield Entry(path, file_kind(status.st_mode), status.st_size)

    def _link(self, path: str) -> Iterator[Entry]:
        link = self._root / path
        target = os.readlink(link)
        if not link_stays_inside(path, target):
            target = os.path.relpath(os.path.realpath(link), link.parent)
        if link_stays_inside(path, target):
            yield Entry(path, "link", content=target)
        else:
            self.warnings.append(
                f"{quote(path)} links to {quote(os.readlink(link))}, outside the code folder, "
                "and is left out; use that path directly, or list the link in .rotaignore"
            )


def _check_name(path: str) -> None:
    if "\\" in path or path.encode(errors="replace").decode() != path:
        raise InvalidInput(
            f"the name {quote(path)} holds a backslash or is not UTF-8; rename it, or list it in .rotaignore"
        )


def _with_files_in(folder: Path, relative: str, rules: Rules) -> Rules:
    for name in IGNORE_FILES:
        if (folder / name).is_file():
            rules = rules.with_file(relative, name, (folder / name).read_bytes())
    return rules


def _rules_above(root: Path) -> tuple[Rules, str]:
    """The rules that the enclosing repository has for `root`, and root's path within it."""
    repository = repository_of(root)
    if repository is None:
        return Rules(), ""
    rules, prefix = Rules(), ""
    if (exclude := repository / ".git/info/exclude").is_file():
        rules = rules.with_file("", exclude.name, exclude.read_bytes())
    for name in root.relative_to(repository).parts:
        rules = _with_files_in(repository / prefix, prefix, rules)
        if rules.ignores(prefix + name, is_folder=True):
            # The user named this folder, so a rule that would empty it is not meant for it.
            return Rules(), ""
        prefix += name + "/"
    return rules, prefix
