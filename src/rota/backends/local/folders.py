"""Describes the working folders of one job on this machine, and what earlier attempts left in them.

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
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from rota.snapshot.tree import Entry
from rota.store.files.overlay import DerivedSource, FileOverlay, Source
from rota.store.files.selection import Selection
from rota.store.files.storage import Folder
from rota.store.files.stored import entries_of
from rota.store.files.task_files import FolderSource
from rota.store.files.working_folders import PARENT, SHARED, Code, View, as_earlier, work_sources

RECORD, FILES = ".rota.json", "files"


class FolderPlan(NamedTuple):
    """A plan holds plain values only, since it travels in a launch request."""

    root: str
    """The root is the job's folder."""
    code: str | None
    code_time: int
    outputs: list[str] | None
    inputs: list[str]
    """Inputs take these paths in the working folder."""
    tasks: dict[str, str]
    """The tasks are in the order of their ranks, each with its role's folder within the code."""
    is_foreign: bool


class JobFolders:
    def __init__(self, plan: FolderPlan, storage: Folder) -> None:
        self.plan, self.storage = plan, storage
        self.root = Path(plan.root)
        self.kept = self.root / "kept"
        self.selection = Selection(plan.outputs, plan.inputs, shares=len(plan.tasks) > 1)
        self._code: dict[str, Code] = {}
        self._source = partial(FolderSource, is_foreign=plan.is_foreign, names_of=link_counter(self.root))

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
        """Returns all that the tasks have left. The task `first` wins where two have the same path.

        Without `of_tasks`, it returns only what the earlier attempts left.
        """
        gathered = _record_in(kept := _present(self.kept))
        views, since, warnings = [], gathered.get("attempt", 0), gathered.get("warnings", [])
        shared = [str(self.kept / SHARED)]
        for task in sorted(self.plan.tasks, key=lambda task: task != first) if of_tasks else ():
            if not (folder := _present(self.of_task(task))).exists():
                continue
            record: dict[str, Any] = _record_in(folder) if (folder / RECORD).exists() else {"attempt": 1}
            within = self.plan.tasks[task]
            # An older folder has been gathered already, and a crash kept it from being deleted.
            if (attempt := record.get("attempt", since)) >= since:
                source: Source = self._source(
                    folder / FILES, task, attempt, within=within, selection=self.selection, aliases=shared
                )
                if self.keeps_parent(task):
                    above = self._source(folder, selection=Selection(None, (FILES, RECORD), shares=False))
                    source = _WithParent(source, above, self.selection)
                views.append(View(source, self.code_in(within), record.get("borrowed", {})))
                warnings += record.get("warnings", [])
        if self.selection.shared and first is None and of_tasks and (kept / SHARED).exists():
            aliases = [str(self.of_task(task) / FILES / within) for task, within in self.plan.tasks.items()]
            source = self._source(kept / SHARED, SHARED, since, selection=self.selection, aliases=aliases)
            views.append(View(source, self.code_in(next(iter(self.plan.tasks.values())))))
        base = FileOverlay([_Resumable(self._source(kept / "work")), self._source(kept / "aside")])
        return [_Warnings(warnings), *work_sources(self.selection, views, base)]

    def keeps_parent(self, task: str) -> bool:
        """Another Unix user cannot write in `..`, and a role with its own code has the other roles' there."""
        return not (self.plan.is_foreign or self.plan.tasks[task] or self.selection.keeps_nothing)

    def as_kept(self, *, is_final: bool = False) -> FileOverlay:
        """Returns all that the tasks have left, by the paths that it would have in a new `kept`."""
        return FileOverlay([_Kept(FileOverlay(self.sources(), is_final=is_final), self.selection)])


class _Warnings(Source):
    """Repeats the warnings about folders that have since been replaced."""

    def __init__(self, warnings: list[str]) -> None:
        self._warnings = warnings

    def walk(self, merged: FileOverlay) -> Iterator[Entry]:
        for warning in self._warnings:
            merged.warn_permanently(warning)
        return iter(())


class _WithParent(DerivedSource):
    """Lists a working folder and, under PARENT, what its task wrote beside it."""

    def __init__(self, own: Source, above: Source, selection: Selection) -> None:
        super().__init__(own)
        self._own, self._above, self._selection = own, above, selection
        self.task, self.attempt = own.task, own.attempt

    def walk(self, merged: FileOverlay) -> Iterator[Entry]:
        yield from self._own.walk(merged)
        for entry in self._above.walk(merged):
            if self._selection.keeps(path := f"{PARENT}/{entry.path}", is_folder=entry.kind == "folder"):
                self._moved[path] = self._above, entry
                yield entry._replace(path=path)


class _Resumable(DerivedSource):
    _origin: Source

    def walk(self, merged: FileOverlay) -> Iterator[Entry]:
        return (entry._replace(work_path="") for entry in self._origin.walk(merged))


class _Kept(DerivedSource):
    def __init__(self, left: FileOverlay, selection: Selection) -> None:
        super().__init__(left)
        self._left, self._selection = left, selection

    def walk(self, merged: FileOverlay) -> Iterator[Entry]:
        merged.unread, merged.warnings = self._left.unread, self._left.warnings
        merged.permanent_warnings = self._left.permanent_warnings
        for entry in self._left.entries:
            if entry.work_path is not None:
                path = f"{SHARED if self._selection.is_shared(entry.path) else 'work'}/{entry.path}"
            elif entry.kind != "folder":
                path = f"aside/{as_earlier(entry.path, self._left.source_of(entry).attempt)}"
            else:
                continue
            self._moved[path] = self._left, entry
            yield entry._replace(path=path)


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
    """Returns the tasks' folders in a job's folder, with any that are half made or half replaced."""
    return list(root.glob("work.*"))


def previous(folder: Path) -> Path:
    """Returns the path that a folder has while its successor is swapped in."""
    return folder.with_name(f"{folder.name}.old")


def _present(folder: Path) -> Path:
    return folder if folder.exists() else previous(folder)


def _record_in(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / RECORD).read_bytes()))
    except (FileNotFoundError, ValueError):
        return {}  # A power cut can leave the record empty.
