"""A tree is a sorted list of entries. Its digest names it, on the client and on the server alike."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, cast, get_args

MAX_CODE_BYTES = 2 * 1024**3
MAX_CODE_FILES = 100_000
MAX_UPLOAD_BYTES = MAX_CODE_BYTES + 64 * 1024**2
"""The files, and room for a zip's own headers."""

Kind = Literal["file", "executable", "folder", "link"]
_KINDS: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}
_ROWS_AT_ONCE = 1000
Extents = Sequence[Sequence[int]]
"""The offset and length of each range of a file that holds data."""


class Entry(NamedTuple):
    path: str
    kind: Kind
    size: int = 0
    content: str = ""
    """A file's SHA-256, or a link's target."""
    mtime: int = 0
    """In nanoseconds. Code has neither this nor the fields below, so its digest depends on content alone."""
    mode: int = 0
    extents: Extents | None = None
    """Of a file with holes. Only these ranges are stored, one after the other, and hashed."""
    is_unnamed: bool = False
    """It is an output that the job file does not name, so it is never shared with another site."""
    work_path: str | None = None
    """Where a job that resumes from this output finds it in its working folder. Empty means at `path`."""

    @property
    def is_file(self) -> bool:
        return self.kind in ("file", "executable")

    @property
    def stored_size(self) -> int:
        return self.size if self.extents is None else sum(length for _, length in self.extents)


def file_kind(mode: int) -> Kind:
    return "executable" if mode & 0o100 else "file"


def parents(path: str) -> list[str]:
    """`a/b/c` gives `a` and `a/b`."""
    return [path[:at] for at, character in enumerate(path) if character == "/"]


def is_within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(folder + "/")


def is_safe_path(path: str) -> bool:
    return "\0" not in path and all(part not in ("", ".", "..") for part in path.split("/"))


def link_stays_inside(path: str, target: str) -> bool:
    """`..` may only lead: after a name it could climb out of wherever another link points."""
    parts = [part for part in target.split("/") if part not in ("", ".")]
    climbs = parts.count("..")
    return (
        bool(target)
        and "\0" not in target
        and not target.startswith("/")
        and ".." not in parts[climbs:]
        and climbs <= path.count("/")
    )


def encode(entries: Iterable[Entry]) -> bytes:
    return b"".join(manifest_pieces(entries))


def manifest_pieces(entries: Iterable[Entry]) -> Iterator[bytes]:
    """A folder is listed only if it is empty or has a time, so that a tree has one spelling."""
    ordered = sorted(entries, key=lambda entry: entry.path)
    implied = {parent for entry in ordered for parent in parents(entry.path)}
    ordered = [entry for entry in ordered if entry.mtime or entry.path not in implied]
    yield b"["
    for start in range(0, len(ordered), _ROWS_AT_ONCE):
        rows = json.dumps([_row_of(entry) for entry in ordered[start : start + _ROWS_AT_ONCE]])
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
