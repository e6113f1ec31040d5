"""Gives tasks a path with no space in it, since few scripts quote `$ROTA_OUTPUT_DIR`."""

import hashlib
import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from rota.errors import InvalidInput

_SPLIT_OR_EXPANDED = re.compile(r"[\s*?\[]")


def plain_path_to(folder: Path) -> Path:
    """Returns the folder's path if a shell would not split it, and otherwise a permanent link to it."""
    if not _SPLIT_OR_EXPANDED.search(str(folder)):
        return folder
    name = hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]
    places = [Path(os.path.expanduser("~/.rota-links")), Path(f"/var/tmp/rota-links-{os.getuid()}")]
    for place in places:
        if place.is_absolute() and not _SPLIT_OR_EXPANDED.search(str(place)):
            with suppress(OSError):
                if _link(place / name, folder):
                    return place / name
    raise InvalidInput(
        f"a shell would split {folder}, and no link to it can be made in {places[0]} or {places[1]}; "
        "set ROTA_HOME, or `storage`, to a path without spaces"
    )


def _link(link: Path, folder: Path) -> bool:
    link.parent.mkdir(0o700, exist_ok=True)
    status = link.parent.lstat()
    # Whoever else could change the link could have Rota write anywhere.
    if status.st_uid != os.getuid() or not stat.S_ISDIR(status.st_mode) or status.st_mode & 0o022:
        return False
    with suppress(FileExistsError):
        link.symlink_to(folder)
    return link.readlink() == folder
