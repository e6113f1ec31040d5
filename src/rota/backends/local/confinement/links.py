"""Finds the links that lead out of a project's folders, past which a task would miss data without an error.

They are never followed: a link does not say who made it, and a folder that no job may write today may have
been granted yesterday, or to another project.
"""

import math
import os
import shlex
import stat
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from rota.backends.local.confinement import programs
from rota.backends.local.confinement.plan import Plan
from rota.backends.local.confinement.view import View, is_within, resolve

_MAX_FOUND = 1000
_MAX_NAMED = 5
_MAX_SEPARATE_GRANTS = 3
"""More targets than this in one place are granted by their common folder."""


class _Link(NamedTuple):
    path: str
    target: str
    can_be_granted: bool


class LinkSearch:
    """The search can be resumed, since a folder of millions of files takes longer than a start may."""

    def __init__(self, view: View, plan: Plan) -> None:
        self._view, self._plan = view, plan
        self._steps = self._walk()
        self.found: list[_Link] = []
        self.is_over = False

    def advance(self, seconds: float = math.inf) -> None:
        deadline = time.monotonic() + seconds
        for link in self._steps:
            if link:
                self.found.append(link)
                deadline = min(deadline, time.monotonic() + 1)
            if time.monotonic() >= deadline or len(self.found) >= _MAX_FOUND:
                break
        else:
            self.is_over = True
        self.is_over |= bool(self.found)

    def problem(self) -> str | None:
        if not self.found:
            return None
        first = min(self.found, key=lambda link: (link.can_be_granted, link.path))
        message = f"{first.path} is a link to {first.target}, which it may not read"
        if not first.can_be_granted:
            return f"{message} and which cannot be granted; put a copy in the link's place"
        if len(self.found) > 1:
            message += ", and other links lead out too"
        reads = " ".join(f"--read {shlex.quote(path)}" for path in _grants(self.found)[:_MAX_NAMED])
        message += f"; `rota project edit {self._plan.project} {reads}` grants that, or remove the link"
        is_writable = any(self._view.access_to(link.path) == "write" for link in self.found)
        return f"{message}, which a job may have made" if is_writable else message

    def _walk(self) -> Iterator[_Link | None]:
        """Yields for every entry, so that its caller can stop at any time."""
        named = {os.path.realpath(path) for path in (*self._plan.read, *self._plan.write)}
        left = [path for path in sorted(named) if path not in programs.SYSTEM]
        while left:
            folder = left.pop()
            # What an environment lacks is no data, and fails loudly.
            if self._view.access_to(folder) == "hidden" or any(programs.environments_of(folder)):
                continue
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    yield self._leading_out(folder, entry) if entry.is_symlink() else None
                    if entry.is_dir(follow_symlinks=False) and entry.path not in named:
                        left.append(entry.path)

    def _leading_out(self, folder: str, entry: os.DirEntry[str]) -> _Link | None:
        view, path, passed = self._view, entry.path, dict[str, str]()
        with suppress(OSError):
            mode = entry.stat().st_mode
            real = resolve(entry.name, passed, folder)
            is_data = stat.S_ISREG(mode) or stat.S_ISDIR(mode)
            if not is_data or any(is_within(each, "/proc") for each in (real, *passed)):
                return None
            if view.is_secret(real):
                # Programs leave links to their own folders wherever they write.
                return None if view.access_to(path) == "write" else _Link(path, real, False)
            on_the_way = (each for each in passed if each != path and each not in view.links)
            unseen = (view.access_to(each) == "hidden" for each in on_the_way)
            if self._plan.method == "namespaces" and any(unseen):
                return _Link(path, os.path.normpath(os.path.join(folder, passed[path])), True)
            if view.access_to(real) == "hidden":
                return _Link(path, real, real != "/")
        return None


def _grants(links: list[_Link]) -> list[str]:
    """A cache such as git-annex's or Hugging Face's has a target for every file, and needs one grant."""
    by_place = defaultdict[str, set[str]](set)
    for link in links:
        fork = os.path.commonpath([link.path, link.target])
        place = os.path.join(fork, os.path.relpath(link.target, fork).split("/")[0])
        by_place[place].add(link.target)
    grants: list[str] = []
    for targets in by_place.values():
        grants += [os.path.commonpath(list(targets))] if len(targets) > _MAX_SEPARATE_GRANTS else targets
    return sorted(grants)
