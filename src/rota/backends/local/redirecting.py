"""Makes a task run its copy of the code, though its environment points into the submitter's folder."""

import os
from collections.abc import Iterator, Mapping
from functools import lru_cache

from rota.backends import python_startup
from rota.backends.local.confinement.programs import is_an_environment

_MAX_CACHED = 1024


def redirected(environment: Mapping[str, str], copies: Mapping[str, str], submission: str) -> dict[str, str]:
    """Returns the environment to use. `copies` maps each code folder to the task's copy of it.

    The copies need not exist yet. The disk is asked once for all the tasks of a `submission`.
    """
    changed = dict(environment)
    if not copies:
        return changed
    # Where one code folder lies inside another, the inner one decides.
    pairs = sorted(((_real(origin, submission), copy) for origin, copy in copies.items()), reverse=True)
    for number, (origin, copy) in enumerate(pairs):
        changed |= {f"ROTA_CODE_ORIGIN_{number}": origin, f"ROTA_CODE_COPY_{number}": copy}
    if "PATH" in environment:
        changed["PATH"] = os.pathsep.join(_with_copies(environment["PATH"], dict(pairs), submission))
    paths = environment.get("PYTHONPATH")
    own = _with_copies(paths, dict(pairs), submission) if paths else ()
    # Which Python the task will start is not known, so each one looks for editable installs itself.
    changed["PYTHONPATH"] = python_startup.first_on(os.pathsep.join(own), python_startup.FOLDER)
    return changed


def _with_copies(search_path: str, copies: Mapping[str, str], submission: str) -> Iterator[str]:
    """Each original entry stays after its copy, and so still gives what the snapshot does not hold."""
    origins = tuple(copies)
    for entry in search_path.split(os.pathsep):
        if place := _place_in_code(entry, origins, submission):
            yield os.path.normpath(os.path.join(copies[place[0]], place[1]))
        yield entry


@lru_cache(_MAX_CACHED)
def _real(path: str, _submission: str) -> str:
    return os.path.realpath(path)


@lru_cache(_MAX_CACHED)
def _place_in_code(entry: str, origins: tuple[str, ...], _submission: str) -> tuple[str, str] | None:
    """Returns the code folder that holds an entry of a search path, and the entry's path inside that."""
    if not os.path.isabs(entry):
        return None
    folder = os.path.realpath(entry)
    for origin in origins:
        if os.path.commonpath([folder, origin]) == origin:
            inside = os.path.relpath(folder, origin)
            return None if _is_installed(origin, inside) else (origin, inside)
    return None


def _is_installed(origin: str, inside: str) -> bool:
    """A virtual environment works only where it was made, even if the snapshot holds its files."""
    parts = inside.split(os.sep)
    # An environment that was made in the code folder itself has only `bin` and `lib` there.
    first = 0 if parts[0] in ("bin", "lib") else 1
    folders = (os.path.join(origin, *parts[:depth]) for depth in range(first, len(parts)))
    return any(map(is_an_environment, folders))
