"""Makes a task run its copy of the code, though its environment points into the submitter's folder."""

import os
from collections.abc import Iterator, Mapping

_STARTUP = os.path.join(os.path.dirname(__file__), "startup")
"""It holds a `sitecustomize` module, which any Python imports as it starts."""
_MARKS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")


def redirected(environment: Mapping[str, str], copies: Mapping[str, str]) -> dict[str, str]:
    """Returns the environment to use. `copies` maps each code folder to the task's copy of it.

    The copies need not exist yet.
    """
    changed = dict(environment)
    if not copies:
        return changed
    # Where one code folder lies inside another, the inner one decides.
    pairs = sorted(((os.path.realpath(origin), copy) for origin, copy in copies.items()), reverse=True)
    for number, (origin, copy) in enumerate(pairs):
        changed |= {f"ROTA_CODE_ORIGIN_{number}": origin, f"ROTA_CODE_COPY_{number}": copy}
    if "PATH" in environment:
        changed["PATH"] = os.pathsep.join(_with_copies(environment["PATH"], pairs))
    own = _with_copies(environment["PYTHONPATH"], pairs) if environment.get("PYTHONPATH") else ()
    # Which Python the task will start is not known, so each one looks for editable installs itself.
    changed["PYTHONPATH"] = os.pathsep.join([_STARTUP, *(entry for entry in own if entry != _STARTUP)])
    return changed


def _with_copies(search_path: str, pairs: list[tuple[str, str]]) -> Iterator[str]:
    """Each original entry stays after its copy, and so still gives what the snapshot does not hold."""
    for entry in search_path.split(os.pathsep):
        if os.path.isabs(entry) and (copy := _copy_of(os.path.realpath(entry), pairs)):
            yield copy
        yield entry


def _copy_of(folder: str, pairs: list[tuple[str, str]]) -> str | None:
    for origin, copy in pairs:
        if os.path.commonpath([folder, origin]) == origin:
            inside = os.path.relpath(folder, origin)
            return None if _is_installed(origin, inside) else os.path.normpath(os.path.join(copy, inside))
    return None


def _is_installed(origin: str, inside: str) -> bool:
    """A virtual environment works only where it was made, even if the snapshot holds its files."""
    parts = inside.split(os.sep)
    # An environment that was made in the code folder itself has only `bin` and `lib` there.
    first = 0 if parts[0] in ("bin", "lib") else 1
    return any(
        os.path.exists(os.path.join(origin, *parts[:depth], mark))
        for depth in range(first, len(parts))
        for mark in _MARKS_OF_AN_ENVIRONMENT
    )
