"""What a supervisor finds on the disk about the paths in a confined task's last lines. It imports little."""

import posixpath
import re
from typing import NamedTuple

_PATH = re.compile(r"""['"‘](/[^'"’\n]{1,500})['"’]|(?<![^\s=])(/[^\s'":,()]{1,500})""")  # noqa: RUF001
REFUSED_A_PATH = re.compile(
    r"No such file|NotFoundError|not found|does not exist|[Cc]an(?:not|'t) (?:find|open)|[Uu]nable to open"
    r"|Permission denied|Read-only file system|Directory nonexistent"
)


class Place(NamedTuple):
    real: str
    """The path with its links resolved."""
    existing: str
    """That, or the nearest folder above it that the machine has."""
    is_folder: bool
    is_seen: bool
    """The task may read `existing`."""
    is_permitted: bool
    """So may the server's Unix user."""
    was_written: bool
    """The task tried to change or delete it."""


def last_path_in(line: str) -> str | None:
    found = _PATH.findall(line)
    return posixpath.normpath(found[-1][0] or found[-1][1].rstrip(".")) if found else None
