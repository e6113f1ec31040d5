"""Describes the paths in a confined task's last lines. Supervisors load this, so it imports little."""

import posixpath
import re
from typing import NamedTuple

_PATH = re.compile(r"""['"‘](/[^'"’\n]{1,500})['"’]|(?<![^\s=])(/[^\s'":,()]{1,500})""")  # noqa: RUF001
REFUSED_A_PATH = re.compile(
    r"No such file|NotFoundError|not found|does not exist|[Cc]an(?:not|'t) (?:find|open)|[Uu]nable to open"
    r"|Permission denied|Read-only file system|Directory nonexistent"
)


class PathInfo(NamedTuple):
    real: str
    existing: str
    """The existing path is `real`, or the nearest folder above it that the machine has."""
    is_folder: bool
    is_seen: bool
    """The task may read `existing`."""
    is_permitted: bool
    """The server's Unix user may read `existing`."""
    was_written: bool
    """The task tried to change or delete the path."""


def last_path_in(line: str) -> str | None:
    found = _PATH.findall(line)
    return posixpath.normpath(found[-1][0] or found[-1][1].rstrip(".")) if found else None
