import json
import re
from collections.abc import Iterable, Iterator
from typing import IO, Literal, NamedTuple

from rota.errors import InvalidInput, TooLarge
from rota.snapshot.tree import (
    MAX_CODE_BYTES,
    MAX_CODE_FILES,
    MAX_PATH,
    Entry,
    is_safe_path,
    is_too_long,
    is_utf8,
    link_stays_inside,
    parents,
)
from rota.text import format_bytes, quote

Purpose = Literal["code", "input"]
DIGEST = re.compile("[0-9a-f]{64}")
_MAX_LINE = 16 * 1024
_MAX_LIST_BYTES = 512 * 1024**2


class Limits(NamedTuple):
    files: int
    size: int
    advice: str

    def check(self, files: int, size: int) -> None:
        if files > self.files or size > self.size:
            limit = f"{self.files:,} files and folders, or {format_bytes(self.size)}"
            raise TooLarge(f"holds more than {limit}; {self.advice}")


LIMITS: dict[Purpose, Limits] = {
    "code": Limits(MAX_CODE_FILES, MAX_CODE_BYTES, "give data as `inputs`, and leave environments out"),
    "input": Limits(2_000_000, 1024**4, "keep data of this size on a volume"),
}
MAX_TREE_UPLOAD_BYTES = LIMITS["input"].size + 2 * _MAX_LIST_BYTES


def line_of(entry: Entry) -> bytes:
    return json.dumps(entry[:5] if entry.mtime else entry[:4]).encode() + b"\n"


def read_listing(stream: IO[bytes], purpose: Purpose) -> list[Entry]:
    """Reads up to the empty line that ends the list, and returns the checked entries."""
    return checked(_entries_in(stream, purpose), purpose)


def checked(entries: Iterable[Entry], purpose: Purpose) -> list[Entry]:
    """Refuses a tree that is too large, or that could escape the folder where it is unpacked."""
    by_path: dict[str, Entry] = {}
    paths, size = set[str](), 0
    for entry in entries:
        _check_entry(entry)
        if by_path.setdefault(entry.path, entry) is not entry:
            raise InvalidInput(f"{quote(entry.path)} is listed twice")
        # One long name can imply hundreds of folders.
        paths.update((entry.path, *parents(entry.path)))
        size += entry.size
        LIMITS[purpose].check(len(paths), size)
    for folder in {parent for path in by_path for parent in parents(path)}:
        if folder in by_path and by_path[folder].kind != "folder":
            raise InvalidInput(f"other paths are under {quote(folder)}, which is not a folder")
    return list(by_path.values())


def _entries_in(stream: IO[bytes], purpose: Purpose) -> Iterator[Entry]:
    types: list[type] = [str, str, int, str]
    shapes = [types, [*types, int]] if purpose == "input" else [types]
    number = size = 0
    while (line := stream.readline(_MAX_LINE)) != b"\n":
        number, size = number + 1, size + len(line)
        if size > _MAX_LIST_BYTES:
            raise TooLarge(f"the list of files is larger than {format_bytes(_MAX_LIST_BYTES)}; send fewer")
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            row = None
        if not (isinstance(row, list) and list(map(type, row)) in shapes):
            expected = "[path, kind, size, content] nor the empty last line"
            raise InvalidInput(f"line {number} of the list is neither {expected}")
        yield Entry(*row)


def _check_entry(entry: Entry) -> None:
    path, name = entry.path, quote(entry.path)
    if "\\" in path or not is_utf8(path + entry.content):
        raise InvalidInput(f"the name {name} holds a backslash or is not UTF-8; rename it")
    if not is_safe_path(path) or re.match("[A-Za-z]:/", path):
        raise InvalidInput(f"the path {name} would escape its folder")
    if is_too_long(path):
        raise InvalidInput(f"the path {name} is too long; shorten it")
    if entry.is_file:
        is_valid = entry.size >= 0 and 0 <= entry.mtime < 2**63 and bool(DIGEST.fullmatch(entry.content))
    elif entry.kind == "link":
        if len(entry.content) > MAX_PATH or not link_stays_inside(path, entry.content):
            raise InvalidInput(f"{name} links to {quote(entry.content)}, outside its folder; remove it")
        is_valid = entry == Entry(path, "link", content=entry.content)
    else:
        is_valid = entry == Entry(path, "folder")
    if not is_valid:
        raise InvalidInput(f"{name} is not a file with a size and a SHA-256, a link, or a folder")
