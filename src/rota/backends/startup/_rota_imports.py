"""Makes a task's Python import from the task's copy of the code, and not from the submitter's folder.

This file imports and changes nothing unless the interpreter has a way into the submitter's folder.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any


def _read_folders() -> "list[tuple[str, str]]":
    """Returns each code folder with its copy, as `redirecting.py` gave them."""
    found: list[tuple[str, str]] = []
    while f"ROTA_CODE_ORIGIN_{len(found)}" in os.environ:
        copy = os.environ.get(f"ROTA_CODE_COPY_{len(found)}", "")
        found.append((os.environ[f"ROTA_CODE_ORIGIN_{len(found)}"], os.path.realpath(copy)))
    return found


_FOLDERS = _read_folders()
_STANDARD_LIBRARY = os.path.dirname(os.path.realpath(os.__file__))


def _is_within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def _both_places(path: str) -> "tuple[str, str] | None":
    """Returns the original and the copy of a path that lies in either. Installed packages have neither."""
    path = os.path.realpath(path)
    # A copy may lie inside its original, when ROTA_HOME does.
    for side in (1, 0):
        for pair in _FOLDERS:
            if _is_within(path, pair[side]):
                inside = path[len(pair[side].rstrip(os.sep)) :]
                is_installed = not {"site-packages", "dist-packages"}.isdisjoint(inside.split(os.sep))
                if is_installed or _is_within(path, _STANDARD_LIBRARY):
                    return None
                return pair[0].rstrip(os.sep) + inside, pair[1] + inside
    return None


def _is_original(path: str) -> bool:
    places = _both_places(path)
    return places is not None and not _is_within(os.path.realpath(path), places[1])


def _in_the_copy(path: str) -> str:
    places = _both_places(path) if _is_original(path) else None
    return places[1] if places and os.path.exists(places[1]) else path


def _redirected(spec: "ModuleSpec | None") -> "ModuleSpec | None":
    from importlib.util import spec_from_file_location

    if not (spec and spec.has_location and spec.origin) or _in_the_copy(spec.origin) == spec.origin:
        return spec
    folders = spec.submodule_search_locations
    folders = None if folders is None else [_in_the_copy(folder) for folder in folders]
    return spec_from_file_location(spec.name, _in_the_copy(spec.origin), submodule_search_locations=folders)


def _redirect_folders() -> None:
    from importlib import machinery

    loaders = [
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    ]

    class CopyFirst(machinery.FileFinder):
        """Looks in the copy, and then in the original for what git ignores, such as compiled extensions."""

        def __init__(self, original: str, copy: str) -> None:
            super().__init__(copy if os.path.isdir(copy) else original, *loaders)
            self._original = machinery.FileFinder(original, *loaders)

        def find_spec(self, fullname: str, target: "Any" = None) -> "ModuleSpec | None":
            spec = super().find_spec(fullname, target)
            if not (spec and spec.has_location):
                # A bare folder is only a namespace, so a real module of that name goes before it.
                other = self._original.find_spec(fullname, target)
                spec = other if spec is None or (other and other.has_location) else spec
            # The strict editable mode of setuptools is a folder of links into the original.
            return _redirected(spec)

        def invalidate_caches(self) -> None:
            super().invalidate_caches()
            self._original.invalidate_caches()

    def finder_for(path: str) -> CopyFirst:
        places = _both_places(path)
        if not (places and any(map(os.path.isdir, places))):
            raise ImportError("not a folder of the job's code")
        return CopyFirst(*places)

    sys.path_hooks.insert(0, finder_for)
    for path in [path for path in sys.path_importer_cache if _both_places(path)]:
        del sys.path_importer_cache[path]


class _Redirecting:
    """Wraps the finder of an editable install, which holds paths of its own."""

    def __init__(self, finder: "Any") -> None:
        self._finder = finder

    def find_spec(self, *arguments: "Any", **keywords: "Any") -> "ModuleSpec | None":
        return _redirected(self._finder.find_spec(*arguments, **keywords))

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._finder, name)


def redirect() -> None:
    # Setuptools, hatchling, PDM, scikit-build-core and meson-python all name their finders' modules so.
    editable = [at for at, each in enumerate(sys.meta_path) if "editable" in getattr(each, "__module__", "")]
    for at in editable:
        sys.meta_path[at] = _Redirecting(sys.meta_path[at])
    if editable or any(map(_is_original, sys.path)):
        _redirect_folders()
