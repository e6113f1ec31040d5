"""Reads a zip of code. Everything that can be refused from its index is refused before it is expanded."""

import os
import re
import stat
import zipfile
import zlib
from bisect import bisect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import IO

from rota.errors import InvalidInput, TooLarge
from rota.snapshot.ignore import IGNORE_FILES, Rules
from rota.snapshot.tree import (
    MAX_CODE_BYTES,
    MAX_CODE_FILES,
    MAX_PATH,
    Entry,
    file_kind,
    is_safe_path,
    is_too_long,
    link_stays_inside,
    parents,
)
from rota.text import format_bytes, quote

MAX_EXPANSION = 200
"""A zip may expand to this many times its own size, or to `_EXPANSION_FLOOR` if that is more."""
_EXPANSION_FLOOR = 64 * 1024**2
_MAX_INDEX_BYTES = 64 * 1024**2
_ZIP64_END_BYTES = 76
_MAX_SMALL_FILE = 1024**2
_MAX_IGNORE_BYTES = 256 * 1024
_MAX_IGNORE_TRIES = 50_000_000
"""Each rule is tried on each path under its folder."""
_RULE = re.compile(rb"^[^#\r\n]", re.MULTILINE)
_REPACK = "zip the folder again from inside it"


class CodeArchive:
    """Validates and reads a zip of code. Pass `filtered` if its ignore files have already been applied."""

    def __init__(self, file: IO[bytes], *, filtered: bool = False) -> None:
        with _readable():
            size = file.seek(0, os.SEEK_END)
            _check_index_size(file)
            # macOS writes UTF-8 names without marking them as such.
            self._zip = zipfile.ZipFile(file, metadata_encoding="utf-8")
            _check_size(self._zip.infolist(), size)
            self._members = _by_path(self._zip.infolist())
            if not filtered:
                self._drop_ignored()
            self._links = {
                path: self._link_target(path) for path, member in self._members.items() if _is_link(member)
            }

    def entries(self, keep: Callable[[IO[bytes]], tuple[str, int]]) -> list[Entry]:
        """Returns the entries, passing each file to `keep`, which returns its hash and size."""
        entries = []
        with _readable():
            for path, member in self._members.items():
                if path in self._links:
                    entries.append(Entry(path, "link", content=self._links[path]))
                elif _is_folder(member):
                    entries.append(Entry(path, "folder"))
                else:
                    with self._zip.open(member) as content:
                        digest, size = keep(content)
                    entries.append(Entry(path, file_kind(member.external_attr >> 16), size, digest))
        return entries

    def unpacked_size(self, bytes_per_path: int) -> int:
        return sum(member.file_size + bytes_per_path for member in self._members.values())

    @property
    def paths(self) -> list[str]:
        return [path for path, member in self._members.items() if not _is_folder(member)]

    def open(self, path: str) -> IO[bytes]:
        """Reads a small file into memory."""
        with _readable():
            return BytesIO(self._small_file(path))

    def _small_file(self, path: str) -> bytes:
        if self._members[path].file_size > _MAX_SMALL_FILE:
            limit = format_bytes(_MAX_SMALL_FILE)
            raise TooLarge(f"{quote(path)} in the zip is larger than {limit}; shorten it")
        with self._zip.open(self._members[path]) as content:
            return content.read(_MAX_SMALL_FILE)

    def _link_target(self, path: str) -> str:
        target = os.fsdecode(self._small_file(path))
        if len(target) > MAX_PATH or not link_stays_inside(path, target):
            problem = f"links to {quote(target)}, outside its folder"
            raise InvalidInput(f"{quote(path)} in the zip {problem}; remove it")
        return target

    def _drop_ignored(self) -> None:
        in_order, size, tries = sorted(self._members), 0, 0

        def with_files_in(folder: str, rules: Rules) -> Rules:
            nonlocal size, tries
            for name in IGNORE_FILES:
                if folder + name in self._members and not _is_link(self._members[folder + name]):
                    content = self._small_file(folder + name)
                    under = bisect(in_order, folder + "\U0010ffff") - bisect(in_order, folder)
                    size, tries = size + len(content), tries + under * len(_RULE.findall(content))
                    _check_ignoring(size, tries)
                    rules = rules.with_file(folder, name, content)
            return rules

        # None marks an ignored folder.
        rules_in: dict[str, Rules | None] = {"": with_files_in("", Rules())}
        kept = {}
        for path, member in self._members.items():
            rules = rules_in[""]
            for folder in parents(path):
                if folder not in rules_in:
                    rules_in[folder] = None
                    if rules is not None and not rules.ignores(folder, is_folder=True):
                        rules_in[folder] = with_files_in(folder + "/", rules)
                rules = rules_in[folder]
            if rules is not None and not rules.ignores(path, is_folder=_is_folder(member)):
                kept[path] = member
        self._members = kept


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise InvalidInput("a name in the zip is not UTF-8; give the folder itself as `code`") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
        raise InvalidInput(f"not a readable zip ({error}); {_REPACK}") from None


def _is_folder(member: zipfile.ZipInfo) -> bool:
    return member.filename.endswith(("/", "\\"))


def _is_link(member: zipfile.ZipInfo) -> bool:
    return stat.S_ISLNK(member.external_attr >> 16) and not _is_folder(member)


def _check_index_size(file: IO[bytes]) -> None:
    # ZipFile reads the whole index into objects, and has no public way to learn its size first.
    end = zipfile._EndRecData(file)  # type: ignore[attr-defined]
    size, stop = (end[zipfile._ECD_SIZE], end[zipfile._ECD_LOCATION]) if end else (0, 0)  # type: ignore[attr-defined]
    if size > _MAX_INDEX_BYTES:
        raise TooLarge(f"the zip lists more than {MAX_CODE_FILES:,} files; leave data and environments out")
    # ZipFile ignores the count that the zip declares, so count the entries themselves.
    start = file.seek(max(stop - _ZIP64_END_BYTES - size, 0))
    _check_count(file.read(stop - start).count(b"PK\1\2"))


def _check_size(members: list[zipfile.ZipInfo], size: int) -> None:
    # A member is never read past its declared size, so the declared sizes bound the work.
    expanded = sum(member.file_size for member in members)
    limit = min(MAX_CODE_BYTES, max(_EXPANSION_FLOOR, size * MAX_EXPANSION))
    if expanded > limit:
        raise TooLarge(
            f"the zip expands from {format_bytes(size)} to {format_bytes(expanded)}, past the limit of "
            f"{format_bytes(limit)}; leave data out of it"
        )
    _check_count(len(members))
    if any(not 0 <= member.header_offset < size for member in members):
        raise zipfile.BadZipFile("its index points outside it")


def _check_count(count: int) -> None:
    if count > MAX_CODE_FILES:
        advice = "leave data and environments out"
        raise TooLarge(f"the zip holds more than {MAX_CODE_FILES:,} files and folders; {advice}")


def _check_ignoring(size: int, tries: int) -> None:
    if size > _MAX_IGNORE_BYTES or tries > _MAX_IGNORE_TRIES:
        raise TooLarge(
            f"the zip's ignore files hold more than {format_bytes(_MAX_IGNORE_BYTES)}, or their rules times "
            f"its files are more than {_MAX_IGNORE_TRIES:,}; give the folder itself as `code`"
        )


def _by_path(members: list[zipfile.ZipInfo]) -> dict[str, zipfile.ZipInfo]:
    by_path: dict[str, zipfile.ZipInfo] = {}
    for member in members:
        # Some Windows tools write backslashes.
        path = member.filename.replace("\\", "/").removeprefix("./").removesuffix("/")
        if not path and _is_folder(member):
            continue
        name = quote(member.filename)
        if not is_safe_path(path) or re.match("[A-Za-z]:/", path):
            raise InvalidInput(f"{name} in the zip would escape its folder; {_REPACK}")
        if is_too_long(path):
            raise InvalidInput(f"the path {name} in the zip is too long; shorten it")
        if path in by_path and not (_is_folder(member) and _is_folder(by_path[path])):
            raise InvalidInput(f"{name} is in the zip twice; {_REPACK}")
        if member.flag_bits & 1:
            raise InvalidInput(f"{name} in the zip is encrypted; zip it without a password")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # Python expands the other methods with no bound on memory.
            advice = "zip it with default settings"
            raise InvalidInput(f"{name} in the zip is not compressed with Deflate; {advice}")
        by_path[path] = member
    # One long name can imply hundreds of folders.
    everything = set(by_path)
    for path in by_path:
        everything.update(folders := parents(path))
        _check_count(len(everything))
        for parent in folders:
            if parent in by_path and not _is_folder(by_path[parent]):
                problem = f"is under {quote(parent)}, which is not a folder, so it could escape"
                raise InvalidInput(f"{quote(path)} in the zip {problem}; {_REPACK}")
    return by_path
