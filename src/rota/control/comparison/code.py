"""Compares the jobs' stored code with that of the first job that has any."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from rota import wire
from rota.control.identity.permissions import Caller
from rota.control.jobs import diffs, privacy
from rota.lifecycle.model import Job
from rota.snapshot.private import PrivateFiles
from rota.store.stores import Stores
from rota.wire.comparison import CodeDiff

# The versions of the code share these limits equally.
_MAX_FILES, _MAX_SHOWN_BYTES = 500, 4 * 1024**2
_DIFF_TIMEOUT = 3.0
_PRIVATE = "(it may hold a secret, so its lines are not shown)"


class CodeComparison(NamedTuple):
    versions: list[int | None]
    """Jobs with the same files have the same number, and one with no stored code has none."""
    diffs: list[CodeDiff]


class _Tree:
    def __init__(self, stores: Stores, job: Job, *, is_screened: bool) -> None:
        entries = stores.trees.entries(str(job.code))
        self._private = PrivateFiles(entries, stores.trees.open, privacy.originals_of(stores, job))
        kept = (each for each in entries if not (is_screened and self._private.includes(each)))
        self.files = {each.path: each for each in kept if each.kind != "folder"}

    def is_private(self, path: str) -> bool:
        return path in self.files and self._private.includes(self.files[path])


def compare(stores: Stores, caller: Caller, jobs: Sequence[Job], *, with_lines: bool) -> CodeComparison:
    """If the caller may not read one job's private files, those of all are dropped before comparing.

    Otherwise a guess in the caller's own job would show whether it matches another's secret.
    """
    having = {job.id: job for job in jobs if privacy.has_code(stores, job)}
    by_digest = {job.code: job for job in reversed(having.values())}
    if len(by_digest) < 2:
        return CodeComparison([1 if job.id in having else None for job in jobs], [])
    is_screened = not all(privacy.may_read(stores, caller, job, "code") for job in having.values())
    first = next(iter(having.values()))
    base, shares = _Tree(stores, first, is_screened=is_screened), len(by_digest) - 1
    deadline = time.monotonic() + _DIFF_TIMEOUT
    numbers: dict[int, int] = {hash(frozenset(base.files.values())): 1}
    versions, changed = {first.code: 1}, {}
    for job in having.values():
        if job.code not in versions:
            tree = _Tree(stores, job, is_screened=is_screened)
            number = versions[job.code] = numbers.setdefault(
                hash(frozenset(tree.files.values())), len(numbers) + 1
            )
            if number > 1 and number not in changed:
                changed[number] = _changes(stores, base, tree, shares, deadline if with_lines else None)
    found = [
        CodeDiff(
            before=first.id,
            after=[id for id, job in having.items() if versions[job.code] == number],
            changes=changes,
            omitted=omitted,
        )
        for number, (changes, omitted) in changed.items()
    ]
    return CodeComparison([versions[job.code] if job.id in having else None for job in jobs], found)


def _changes(
    stores: Stores, old: _Tree, new: _Tree, shares: int, deadline: float | None
) -> tuple[list[wire.Change], int]:
    """Returns the first changes, and how many more there are. Without a deadline, they have no lines."""
    paths = [
        path for path in old.files.keys() | new.files.keys() if old.files.get(path) != new.files.get(path)
    ]
    # An edited file says more than a folder of new ones.
    paths.sort(key=lambda path: (path not in old.files or path not in new.files, path))
    changes, budget, limit = [], _MAX_SHOWN_BYTES // shares, _MAX_FILES // shares
    for path in paths[:limit]:
        before, after = old.files.get(path), new.files.get(path)
        if deadline is None or old.is_private(path) or new.is_private(path):
            lines = [] if deadline is None else [_PRIVATE]
            changes.append(
                wire.Change(part="code", path=path, kind=diffs.kind_of(before, after), lines=lines)
            )
            continue
        fits = (cost := diffs.cost_of(before, after)) <= budget
        budget -= cost if fits else 0
        changes.append(diffs.change(stores.trees, "code", path, before, after, (), fits, deadline))
    return changes, len(paths) - len(changes)
