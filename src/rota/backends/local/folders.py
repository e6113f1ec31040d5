"""The working folders of one job on this machine, and what earlier attempts left in them.

    work.TASK/files       a task's working folder, at the same path in every attempt
    work.TASK/.rota.json  the attempt that made it, the files that it borrowed from other tasks, and warnings
    work.TASK/*           whatever the task wrote in `..`
    kept/work             what the earlier attempts left, merged
    kept/aside            their files that lost a clash between tasks
    kept/shared           the folders that are one for all tasks
    kept/.rota.json       the attempt that these were gathered for, and warnings

A first run has no record, which makes short tasks cheaper. Both kinds of folder are built under another name
and then swapped in. Only `files`, `work`, `aside` and `shared` belong to the tasks' user.
"""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple

from rota.snapshot.tree import Entry
from rota.store.merging import Merged, Source
from rota.store.selection import Selection
from rota.store.storage import Folder
from rota.store.stored import entries_of
from rota.store.working import PARENT, SHARED, Code, View, as_earlier, work_sources
from rota.store.written import FolderSource

RECORD, FILES = ".rota.json", "files"


class FolderPlan(NamedTuple):
    """It holds plain values only, since it travels in an order."""

    root: str
    """The job's folder."""
    code: str | None
    code_time: int
    outputs: list[str] | None
    inputs: list[str]
    """The paths in the working folder that inputs take."""
    tasks: dict[str, str]
    """In the order of their ranks, each with its role's folder within the code."""
    is_foreign: bool


class JobFolders:
    def __init__(self, plan: FolderPlan, storage: Folder) -> None:
        self.plan, self.storage = plan, storage
        self.root = Path(plan.root)
        self.kept = self.root / "kept"
        self.selection = Selection(plan.outputs, plan.inputs, shares=len(plan.tasks) > 1)
        self._code: dict[str, Code] = {}

    @cached_property
    def _names_of(self) -> Callable[[int], int]:
        return link_counter(self.root)

    @cached_property
    def code_entries(self) -> list[Entry]:
        return entries_of(self.storage, self.plan.code) if self.plan.code else []

    def code_in(self, folder: str) -> Code:
        if folder not in self._code:
            self._code[folder] = Code(self.code_entries, folder, self.plan.code_time)
        return self._code[folder]

    def of_task(self, task: str) -> Path:
        return self.root / f"work.{task}"

    @property
    def gathered_for(self) -> int:
        return int(_record_in(_present(self.kept)).get("attempt", 0))

    def sources(self, *, first: str | None = None, of_tasks: bool = True) -> list[Source]:
        """All that the tasks have left. The task named `first` wins where two have the same path.

        Without `of_tasks`, it is only what the earlier attempts left.
        """
        gathered = _record_in(kept := _present(self.kept))
        views, since, warnings = [], gathered.get("attempt", 0), gathered.get("warnings", [])
        shared = [str(self.kept / SHARED)]
        for task in sorted(self.plan.tasks, key=lambda task: task != first) if of_tasks else ():
            if not (folder := _present(self.of_task(task))).exists():
                continue
            record: dict[str, Any] = _record_in(folder) if (folder / RECORD).exists() else {"attempt": 1}
            within = self.plan.tasks[task]
            # An older one has been gathered already, and a crash kept it from being deleted.
            if (attempt := record.get("attempt", since)) >= since:
                source = self._source(folder / FILES, task, attempt, within, self.selection, shared)
                if self.keeps_parent(task):
                    above = self._source(folder, only=Selection(None, (FILES, RECORD), shares=False))
                    source = _WithParent(source, above, self.selection)
                views.append(View(source, self.code_in(within), record.get("borrowed", {})))
                warnings += record.get("warnings", [])
        if self.selection.shared and first is None and of_tasks and (kept / SHARED).exists():
            aliases = [str(self.of_task(task) / FILES / within) for task, within in self.plan.tasks.items()]
            source = self._source(kept / SHARED, SHARED, since, "", self.selection, aliases)
            views.append(View(source, self.code_in(next(iter(self.plan.tasks.values())))))
        base = Merged([_Resumable(self._source(kept / "work")), self._source(kept / "aside")])
        return [_Warnings(warnings), *work_sources(self.selection, views, base)]

    def keeps_parent(self, task: str) -> bool:
        """Another Unix user cannot write in `..`, and a role with its own code has the other roles' there."""
        return not (self.plan.is_foreign or self.plan.tasks[task] or self.selection.keeps_nothing)

    def as_kept(self, *, is_final: bool = False) -> Merged:
        """All that the tasks have left, by the paths that it would have in a new `kept`."""
        return Merged([_Kept(Merged(self.sources(), is_final=is_final), self.selection)])

    def _source(
        self,
        folder: Path,
        task: str = "",
        attempt: int = 0,
        within: str = "",
        only: Selection | None = None,
        aliases: Sequence[str] = (),
    ) -> Source:
        is_foreign = self.plan.is_foreign
        return FolderSource(
            folder,
            task,
            attempt,
            is_foreign=is_foreign,
            within=within,
            selection=only,
            names_of=self._names_of,
            aliases=aliases,
        )


class _Warnings(Source):
    """It repeats the warnings about folders that have since been replaced."""

    def __init__(self, warnings: list[str]) -> None:
        self._warnings = warnings

    def walk(self, merged: Merged) -> Iterator[Entry]:
        for warning in self._warnings:
            merged.warn_for_good(warning)
        return iter(())


class _WithParent(Source):
    """A working folder and, under PARENT, what its task wrote beside it."""

    def __init__(self, own: Source, above: Source, selection: Selection) -> None:
        self._own, self._above, self._selection = own, above, selection
        self.task, self.attempt = own.task, own.attempt
        self._originals: dict[str, Entry] = {}

    def walk(self, merged: Merged) -> Iterator[Entry]:
        yield from self._own.walk(merged)
        for entry in self._above.walk(merged):
            if self._selection.keeps(path := f"{PARENT}/{entry.path}", is_folder=entry.kind == "folder"):
                self._originals[path] = entry
                yield entry._replace(path=path)

    def open(self, entry: Entry) -> IO[bytes]:
        original = self._originals.get(entry.path)
        return self._above.open(original) if original else self._own.open(entry)

    def link(self, entry: Entry, target: str, *, for_good: bool) -> bool:
        original = self._originals.get(entry.path)
        return (self._above if original else self._own).link(original or entry, target, for_good=for_good)


class _Resumable(Source):
    def __init__(self, source: Source) -> None:
        self._source = source

    def walk(self, merged: Merged) -> Iterator[Entry]:
        return (entry._replace(work_path="") for entry in self._source.walk(merged))

    def open(self, entry: Entry) -> IO[bytes]:
        return self._source.open(entry)

    def link(self, entry: Entry, target: str, *, for_good: bool) -> bool:
        return self._source.link(entry, target, for_good=for_good)


class _Kept(Source):
    def __init__(self, left: Merged, selection: Selection) -> None:
        self._left, self._selection = left, selection
        self._originals: dict[str, Entry] = {}

    def walk(self, merged: Merged) -> Iterator[Entry]:
        merged.unread, merged.warnings = self._left.unread, self._left.warnings
        merged.lasting = self._left.lasting
        for entry in self._left.entries:
            if entry.work_path is not None:
                path = f"{SHARED if self._selection.is_shared(entry.path) else 'work'}/{entry.path}"
            elif entry.kind != "folder":
                path = f"aside/{as_earlier(entry.path, self._left.source_of(entry).attempt)}"
            else:
                continue
            self._originals[path] = entry
            yield entry._replace(path=path)

    def open(self, entry: Entry) -> IO[bytes]:
        return self._left.open(self._originals[entry.path])

    def link(self, entry: Entry, target: str, *, for_good: bool) -> bool:
        return self._left.link(self._originals[entry.path], target, for_good=for_good)


def link_counter(root: Path) -> Callable[[int], int]:
    """Counts an inode's names under `root`. It walks the folder only when it is first asked."""

    @cache
    def counts() -> Counter[int]:
        found: Counter[int] = Counter()
        for _, _, names, descriptor in os.fwalk(root):
            for name in names:
                with suppress(OSError):
                    if (status := os.lstat(name, dir_fd=descriptor)).st_nlink > 1:
                        found[status.st_ino] += 1
        return found

    return lambda inode: counts()[inode]


def of_all_tasks(root: Path) -> list[Path]:
    """The tasks' folders in a job's, with any that are half made or half replaced."""
    return list(root.glob("work.*"))


def previous(folder: Path) -> Path:
    """Where a folder stands while its successor is swapped in."""
    return folder.with_name(f"{folder.name}.old")


def _present(folder: Path) -> Path:
    return folder if folder.exists() else previous(folder)


def _record_in(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / RECORD).read_bytes()))
    except (FileNotFoundError, ValueError):
        return {}  # A power cut can leave it empty.
