"""Runs `python -m rota.server.backups backup FILE`, or `restore FILE [FLAG...]`. `-` is a pipe."""

import os
import sys
from pathlib import Path

from rota.client.partial import PartialFile, clear_leftovers, unwind_on_signals
from rota.errors import Conflict, InvalidInput, RotaError
from rota.home import Home
from rota.server.backups.carrying import FLAG
from rota.server.backups.restoring import require_whole, restore
from rota.server.backups.saving import save
from rota.server.lock import HomeLock
from rota.server.settings import load_settings
from rota.store.files.disk import sync
from rota.text import format_bytes


def _backup(home: Home, name: str) -> str:
    settings, path = load_settings(home.config), Path(name)
    if name == "-":
        if sys.stdout.isatty():
            raise InvalidInput("a backup cannot go to a terminal; name a file, or add `> rota.tar.gz`")
        return f"saved {save(home, settings, sys.stdout.buffer)} of {home.path}"
    if path.exists():
        raise InvalidInput(f"{path} exists already; choose another name, or remove it")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InvalidInput(f"{path.parent.absolute()} is not a folder that you can write in")
    # The file gets its name only once it is complete, and only its owner may read it.
    clear_leftovers(path.parent)
    with PartialFile(path, 0o600, is_listed=True) as partial:
        held = save(home, settings, partial.file)
        partial.file.flush()
        os.fsync(partial.file.fileno())
        partial.finish()
    sync(path.parent)
    return f"saved {held} of {home.path} in {path} ({format_bytes(path.stat().st_size)})"


def _restore(home: Home, name: str) -> str:
    home.create()
    settings = load_settings(home.config)
    replace, rolls_back = "--replace" in sys.argv[3:], FLAG in sys.argv[3:]
    with sys.stdin.buffer if name == "-" else open(name, "rb") as file:
        if file.seekable():
            require_whole(file)
        with HomeLock.from_the_server(home):
            return restore(home, settings, file, replace=replace, rolls_back=rolls_back)


def main() -> int:
    unwind_on_signals()
    try:
        clear_leftovers((home := Home()).path)
        print((_backup if sys.argv[1] == "backup" else _restore)(home, sys.argv[2]), file=sys.stderr)
    except (RotaError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InvalidInput | Conflict | FileNotFoundError) else 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
