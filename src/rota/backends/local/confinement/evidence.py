"""Looks up the paths that a failed task complained of, so that a typo is not taken for a denial."""

import os
from contextlib import suppress

from rota.backends.local.confinement.view import View
from rota.lifecycle.places import REFUSED_A_PATH, PathInfo, last_path_in

_TAIL_BYTES = 64 * 1024
_MAX_LINE_CHARS = 500
_MAX_PATHS = 20


def places_in(log: str, view: View) -> dict[str, PathInfo]:
    places = {}
    with suppress(OSError), open(log, "rb") as file:
        file.seek(max(0, os.path.getsize(log) - _TAIL_BYTES))
        tail = file.read().decode(errors="replace")
        lines = (line[:_MAX_LINE_CHARS] for line in reversed(tail.splitlines()))
        paths = dict.fromkeys(filter(None, map(last_path_in, filter(REFUSED_A_PATH.search, lines))))
        for path in list(paths)[:_MAX_PATHS]:
            with suppress(OSError, ValueError):
                places[path] = _inspect(path, view)
    return places


def _inspect(path: str, view: View) -> PathInfo:
    existing = real = os.path.realpath(path)
    while not os.path.exists(existing):
        existing = os.path.dirname(existing)
    is_folder = os.path.isdir(existing)
    is_permitted = os.access(existing, os.X_OK if is_folder else os.R_OK)
    is_seen = view.access_to(existing) != "hidden"
    return PathInfo(real, existing, is_folder, is_seen, is_permitted, path in view.written)
