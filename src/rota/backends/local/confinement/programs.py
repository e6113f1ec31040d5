"""Finds the files that the system's programs, and those on the server's PATH, need in order to run."""

import glob
import json
import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/sys", "/nix/store")
_SYSTEM_BINS = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")
"""The links in these folders lead only to the system's other folders, and are too many to follow."""
_PREFIX_PARTS = ("bin", "sbin", "lib", "lib64", "libexec", "include")
_ENV_PARTS = ("pyvenv.cfg", "conda-meta", "share", "etc", "ssl", "targets", "nvvm", "*-conda-linux-gnu")
"""Another prefix, such as ~/.local, keeps its user's data under some of these names."""
_VERSION_MANAGER_PARTS = ("shims", "version", "versions", "plugins", "pyenv.d", "installs")
_PACKAGE_FOLDERS = ("site-packages", "dist-packages", "lib-dynload", "src")
_LINKERS_FOLDERS = "/etc/ld.so.conf.d/*.conf"
"""GPU drivers and toolkits register their libraries there."""
_TIMEOUT = 60
# setuptools keeps the packages of an editable install in the MAPPING of a module that it writes.
_PRINT_PATHS = """
import json, sys
finders = [each for name, each in sys.modules.items() if name.startswith("__editable__")]
mapped = [path for each in finders for path in getattr(each, "MAPPING", {}).values()]
print("\\n" + json.dumps([[sys.prefix, sys.base_prefix], sys.path, mapped]))
"""


def needed(variables: Mapping[str, str], granted: Iterable[str]) -> tuple[list[str], list[str]]:
    """Returns the paths to read, and the folders that Python must be able to list."""
    search_path = variables.get("PATH", os.defpath)
    folders = [os.path.normpath(each) for each in search_path.split(":") if os.path.isabs(each)]
    read, imported_from = [*SYSTEM, *_paths_in(_LINKERS_FOLDERS)], list[str]()
    for python in _pythons(":".join(folders)):
        prefixes, its_path, mapped = _ask(python, variables)
        folders += [f"{prefix}/bin" for prefix in prefixes]
        read += [path + ending for path in mapped for ending in ("", ".py")]
        imported_from += filter(os.path.isabs, its_path)
    # The server never runs the Python of a project's environment, which may be another user's.
    for prefix in (prefix for path in granted for prefix in environments_of(path)):
        folders.append(f"{prefix}/bin")
        imported_from += _paths_in(f"{glob.escape(prefix)}/lib/python*/site-packages/*.pth")
    for folder in imported_from:
        is_whole = os.path.basename(folder) in _PACKAGE_FOLDERS or folder.endswith((".zip", ".egg"))
        read += [folder] if is_whole else _importable(folder)
    seen = {"/", variables.get("HOME")}
    for folder in folders:
        if folder not in seen and os.path.realpath(folder) not in _SYSTEM_BINS:
            seen.add(folder)
            read += [folder, *_beside(folder)]
            for target in _linked_from(folder):
                read.append(target)
                folders += [os.path.dirname(target)] if os.path.dirname(target).endswith("/bin") else []
    return read, imported_from


def environments_of(path: str) -> Iterator[str]:
    """A project may name an environment, its `bin`, or its Python, and none of those runs by itself."""
    above, name = os.path.split(os.path.normpath(path))
    prefix = above if name == "bin" else os.path.dirname(above) if above.endswith("/bin") else path
    if is_an_environment(prefix):
        yield prefix


def is_an_environment(prefix: str) -> bool:
    return any(os.path.exists(f"{prefix}/{mark}") for mark in ("pyvenv.cfg", "conda-meta"))


def _beside(folder: str) -> list[str]:
    """Only named parts of a prefix are opened, since it may also be a home or a project's folder."""
    prefix, name = os.path.split(folder)
    if name not in ("bin", "sbin", "condabin", "shims"):
        return []
    parts = list(_PREFIX_PARTS)
    if is_an_environment(prefix) or prefix.startswith("/opt/"):
        parts += _ENV_PARTS
    if name == "shims":
        parts += _VERSION_MANAGER_PARTS
    return [path for part in parts for path in glob.glob(f"{glob.escape(prefix)}/{part}")]


def _linked_from(folder: str) -> Iterator[str]:
    """Tools such as pipx and uv put links on the PATH, to programs in environments of their own."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink() and entry.is_file() and os.access(entry.path, os.X_OK):
                yield os.path.normpath(os.path.join(os.path.realpath(folder), os.readlink(entry.path)))
                yield os.path.realpath(entry.path)


def _importable(folder: str) -> list[str]:
    """An editable install may put a whole project on Python's path, with its `.env`, `.git` and data."""
    with suppress(OSError):
        paths = [f"{folder}/{name}" for name in os.listdir(folder)]
        endings = ".py", ".so", ".egg-info", ".dist-info"
        return [path for path in paths if path.endswith(endings) or os.path.isfile(f"{path}/__init__.py")]
    return []


def _pythons(search_path: str) -> list[str]:
    found = filter(None, (shutil.which(name, path=search_path) for name in ("python", "python3")))
    return list({os.path.dirname(path): path for path in found}.values())


def _ask(python: str, variables: Mapping[str, str]) -> list[list[str]]:
    """Only an interpreter knows where its `.pth` files lead. One that is broken needs nothing."""
    with suppress(OSError, ValueError, IndexError, subprocess.SubprocessError):
        argv, quiet = [python, "-c", _PRINT_PATHS], subprocess.DEVNULL
        output = subprocess.check_output(argv, env=variables, cwd="/", stderr=quiet, timeout=_TIMEOUT)
        return list(json.loads(output.splitlines()[-1]))
    return [[], [], []]


def _paths_in(listings: str) -> Iterator[str]:
    for listing in glob.glob(listings):
        with suppress(OSError), open(listing, errors="replace") as lines:
            yield from (line.strip() for line in lines if line.startswith("/"))
