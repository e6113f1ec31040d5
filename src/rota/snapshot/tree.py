"""A tree is a sorted list of entries. Its digest names it, on the client and on the server alike."""

import hashlib
import json
from collections.abc import Iterable
from typing import Literal, NamedTuple

MAX_CODE_BYTES = 2 * 1024**3
MAX_CODE_FILES = 100_000
MAX_UPLOAD_BYTES = MAX_CODE_BYTES + 64 * 1024**2
"""The files, and room for a zip's own headers."""

Kind = Literal["file", "executable", "folder", "link"]


class Entry(NamedTuple):
    path: str
    kind: Kind
    size: int = 0
    content: str = ""
    """A file's SHA-256, or a link's target."""

    @property
    def is_file(self) -> bool:
        return self.kind in ("file", "executable")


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
    """Only empty folders are listed, so that a tree has one spelling."""
    entries = list(entries)
    implied = {parent for entry in entries for parent in parents(entry.path)}
    return json.dumps(sorted(entry for entry in entries if entry.path not in implied)).encode()


def decode(manifest: bytes) -> list[Entry]:
    return [Entry(*fields) for fields in json.loads(manifest)]


def digest_of(entries: Iterable[Entry]) -> str:
    return hashlib.sha256(encode(entries)).hexdigest()
