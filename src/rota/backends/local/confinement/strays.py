"""Keeps what a task meant for a folder of the machine's, and wrote into its own /tmp or home instead.

Refusing such a write would tell the task which folders the machine has there.
"""

import os
import shlex
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

_CACHES = (
    *(".", "__pycache__", "hsperfdata_", "node-compile-cache", "pytest-of-", "ray", "torch_extensions"),
    *("torchinductor_", "nltk_data", "tensorflow_datasets", "scikit_learn_data", "tfhub_modules"),
)
"""Programs make these wherever they run. An entry that ends in punctuation is a prefix."""
_MAX_NAMED = 10


def keep(private_folders: Mapping[str, Iterable[str]], destination: str, project: str) -> Iterator[str]:
    """Moves the strays, and yields warnings. Each private folder comes with those that it replaces."""
    found = [each for own, theirs in private_folders.items() for each in _strays(own, list(theirs))]
    for count, (stray, meant) in enumerate(found):
        with suppress(OSError):
            deepest = _deepest_that_exists(stray, meant)
            os.makedirs(os.path.dirname(kept := destination + meant), 0o700, exist_ok=True)
            os.rename(stray, kept)
            if count < _MAX_NAMED:
                yield (
                    f"what a confined task wrote in {deepest} did not reach that folder, and is kept in "
                    f"{destination}{deepest}; `rota project edit {project} --write {shlex.quote(deepest)}` "
                    "lets later jobs write there"
                )


def _strays(own: str, theirs: list[str]) -> Iterator[tuple[str, str]]:
    with suppress(OSError):
        for name in sorted(os.listdir(own)):
            meant = next(filter(os.path.isdir, (f"{folder}/{name}" for folder in theirs)), None)
            if meant and not _is_a_cache(name) and _holds_data(f"{own}/{name}"):
                yield f"{own}/{name}", meant


def _is_a_cache(name: str) -> bool:
    return any(name == each or (not each[-1].isalnum() and name.startswith(each)) for each in _CACHES)


def _holds_data(path: str) -> bool:
    """Empty files and folders are also left by what was mounted there."""
    for folder, _, names in () if os.path.islink(path) else os.walk(path):
        for name in names:
            if stat.S_ISREG((status := os.lstat(f"{folder}/{name}")).st_mode) and status.st_size:
                return True
    return False


def _deepest_that_exists(stray: str, meant: str) -> str:
    while len(names := os.listdir(stray)) == 1 and os.path.isdir(f"{meant}/{names[0]}"):
        if not _holds_data(f"{stray}/{names[0]}"):
            break
        stray, meant = f"{stray}/{names[0]}", f"{meant}/{names[0]}"
    return meant
