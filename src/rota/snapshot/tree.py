"""Defines a tree, which is a sorted list of entries. Its digest names it on both client and server."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, cast, get_args

MAX_CODE_BYTES = 2 * 1024**3
MAX_CODE_FILES = 100_000
MAX_UPLOAD_BYTES = MAX_CODE_BYTES + 64 * 1024**2
"""An upload is the files plus a zip's own headers."""
MAX_PATH = 1024

Kind = Literal["file", "executable", "folder", "link"]
_KINDS: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}
_BATCH_ROWS = 1000
Extents = Sequence[Sequence[int]]
"""An extent is the offset and length of a range of a file that holds data."""


class Entry(NamedTuple):
    path: str
    kind: Kind
    size: int = 0
    content: str = ""
    """The content is a file's SHA-256, or a link's target."""
    mtime: int = 0
    """The time is in nanoseconds. Code lacks this and later fields, so only content sets its digest."""
    mode: int = 0
    extents: Extents | None = None
    """A sparse file has only these ranges stored, one after the other, and hashed."""
    is_unnamed: bool = False
    """The job file does not name this output, so it is never shared with another site."""
    work_path: str | None = None
    """A job that resumes from this output finds it at this path in its working folder. Empty means `path`."""

    @property
    def is_file(self) -> bool:
        return self.kind in ("file", "executable")

    @property
    def stored_size(self) -> int:
        return self.size if self.extents is None else sum(length for _, length in self.extents)


def file_kind(mode: int) -> Kind:
    return "executable" if mode & 0o100 else "file"


def parents(path: str) -> list[str]:
    """Returns the folders above a path: `a` and `a/b` for `a/b/c`."""
    return [path[:at] for at, character in enumerate(path) if character == "/"]


def is_within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(folder + "/")


def is_safe_path(path: str) -> bool:
    return "\0" not in path and all(part not in ("", ".", "..") for part in path.split("/"))


def is_too_long(path: str) -> bool:
    return len(path.encode()) > MAX_PATH or any(len(part) > 255 for part in path.encode().split(b"/"))


def is_utf8(text: str) -> bool:
    return text.encode(errors="replace").decode() == text


def link_stays_inside(path: str, target: str) -> bool:
    """Allows `..` only at the target's start. After a name, it could climb out through another link."""
    parts = [part for part in target.split("/") if part not in ("", ".")]
    climbs = parts.count("..")
    is_relative = bool(target) and "\0" not in target and not target.startswith("/")
    return is_relative and ".." not in parts[climbs:] and climbs <= path.count("/")


def encode(entries: Iterable[Entry]) -> bytes:
    return b"".join(manifest_chunks(entries))


def manifest_chunks(entries: Iterable[Entry]) -> Iterator[bytes]:
    """Yields the manifest in chunks. A folder is listed only if empty or dated, so a tree has one form."""
    ordered = sorted(entries, key=lambda entry: entry.path)
    implied = {parent for entry in ordered for parent in parents(entry.path)}
    ordered = [entry for entry in ordered if entry.mtime or entry.path not in implied]
    yield b"["
    for start in range(0, len(ordered), _BATCH_ROWS):
        rows = json.dumps([_row_of(entry) for entry in ordered[start : start + _BATCH_ROWS]])
        yield (", " if start else "").encode() + rows[1:-1].encode()
    yield b"]"


def decode(manifest: bytes) -> list[Entry]:
    rows = json.loads(manifest)
    # Each row is replaced in place, so a long list is never held twice.
    for at, (path, kind, *rest) in enumerate(rows):
        rows[at] = Entry(path, _KINDS[kind], *rest)
    return cast(list[Entry], rows)


def digest_of(entries: Iterable[Entry]) -> str:
    import hashlib  # Every supervisor would otherwise carry OpenSSL.

    return hashlib.sha256(encode(entries)).hexdigest()


def _row_of(entry: Entry) -> tuple[object, ...]:
    return entry[:4] if entry[4:] == _NO_DETAILS else entry


_NO_DETAILS = Entry("", "file")[4:]
