"""Searches a task's folders for the event files and CSV logs that have changed since it began."""

import heapq
import os
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from rota.metrics.following import kind_of
from rota.store.files.selection import CACHE_MARKERS, UNSEARCHED_NAMES

MAX_FOLDERS = 100_000
_SETTLED_NS = 2 * 10**9
"""A folder that changed more recently could change again and keep its time, so its listing is not kept."""
_real_path = cache(os.path.realpath)


class Step(NamedTuple):
    found: dict[str, str]
    """Each file's name in the metrics maps to its path."""
    is_old: bool
    """The search has been through every folder that is known to have changed since the task began."""


class _Listing(NamedTuple):
    mtime: int
    folders: list[str]
    files: list[str]


class Search:
    def __init__(self, roots: Mapping[str, str], since: int, storage: str, *, follows_links: bool) -> None:
        """`roots` gives each folder the start of its files' paths. `since` is in nanoseconds.

        Rota's `storage` is skipped, since it may lie in the submitter's folder, with other jobs' files.
        """
        self._storage = _real_path(storage)
        self._roots, self._since, self._follows_links = roots, since, follows_links
        self._listings: dict[str, _Listing] = {}

    def walk(self) -> Iterator[Step]:
        """Takes the newest folders first, since data sets are large and old, and logs are new."""
        waiting: list[tuple[int, str, str]] = []
        seen: set[tuple[int, int]] = set()

        def add(folder: str, prefix: str) -> None:
            with suppress(OSError):
                status = os.stat(folder, follow_symlinks=self._follows_links)
                if stat.S_ISDIR(status.st_mode) and (inode := (status.st_dev, status.st_ino)) not in seen:
                    seen.add(inode)
                    heapq.heappush(waiting, (-status.st_mtime_ns, folder, prefix))

        for folder, prefix in self._roots.items():
            add(folder, prefix)
        listings, found = dict[str, _Listing](), dict[str, str]()
        while waiting and len(listings) < MAX_FOLDERS:
            yield Step(found, -waiting[0][0] < self._since)
            age, folder, prefix = heapq.heappop(waiting)
            listing = listings[folder] = self._listings[folder] = self._list(folder, -age)
            for name in listing.folders:
                add(f"{folder}/{name}", f"{prefix}{name}/")
            paths = ((name, f"{folder}/{name}") for name in listing.files)
            found = {prefix + name: path for name, path in paths if self._is_new(path)}
        self._listings = listings
        yield Step(found, False)

    def _list(self, folder: str, mtime: int) -> _Listing:
        if (known := self._listings.get(folder)) and known.mtime == mtime:
            return known
        listing = _Listing(mtime if mtime < time.time_ns() - _SETTLED_NS else 0, [], [])
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.name in CACHE_MARKERS and folder not in self._roots:
                    return _Listing(listing.mtime, [], [])
                with suppress(OSError):
                    if entry.is_dir(follow_symlinks=self._follows_links):
                        if entry.name not in UNSEARCHED_NAMES and entry.path != self._storage:
                            listing.folders.append(entry.name)
                    elif kind_of(entry.name):
                        listing.files.append(entry.name)
        return listing

    def _is_new(self, path: str) -> bool:
        with suppress(OSError):
            return stat.S_ISREG((status := os.lstat(path)).st_mode) and status.st_mtime_ns >= self._since
        return False
