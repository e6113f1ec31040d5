"""Compares a running task's files with their last copy, and fetches the changes. Every method blocks."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import IO

from rota.backends.kubernetes.client.sidecar import Sidecar
from rota.backends.kubernetes.files.listing import Listing, list_folders
from rota.backends.kubernetes.files.pod_folder import PodFolder, differing
from rota.backends.kubernetes.files.saved import PENDING, SavedFiles, name_of
from rota.backends.kubernetes.render.areas import OUTPUTS, WORK, FilePlan
from rota.backends.kubernetes.render.names import HOME
from rota.backends.working_folder import code_time, selection_of
from rota.errors import Unavailable
from rota.lifecycle.model import Job, RunKey
from rota.snapshot.tree import Entry, parents
from rota.store.files.layout import task_key
from rota.store.files.overlay import FileOverlay, Source
from rota.store.files.staging import Staging
from rota.store.files.storage import read_json
from rota.store.files.working_folders import (
    PARENT,
    SHARED,
    Code,
    Stamps,
    is_borrowed,
    is_unchanged,
    shared_stamps,
    stamps_of,
)
from rota.store.stores import Stores

Place = tuple[str, str]
"""A place is a file's area and path."""


def borrowed_key(key: RunKey) -> str:
    return f"{task_key(key.job_id, key.attempt, key.task)}/borrowed-{key.restart}"


class TaskFiles:
    def __init__(self, stores: Stores, job: Job, key: RunKey, plan: FilePlan, sidecar: Sidecar) -> None:
        self.stores, self.job, self.key, self.sidecar, self._gate = stores, job, key, sidecar, plan["gate"]
        self._within = key.role if key.role in job.spec.role_code else ""
        self.roots = {
            area: f"{root}/{self._within}" if area == WORK and self._within else root
            for area, root in plan["areas"].items()
        }
        self.selection = selection_of(job, has_common_disk=SHARED in self.roots)

    def list_files(self, *, with_shared: bool = True) -> Listing | None:
        """Lists the task's files. Returns None if the task has yet to be given them."""
        roots = {area: root for area, root in self.roots.items() if with_shared or area != SHARED}
        return list_folders(self.sidecar, roots, self._gate, self.selection)

    def folders(
        self, listing: Listing, saved: SavedFiles, held: Mapping[str, str], *, is_last: bool = False
    ) -> list["TaskFolder"]:
        return [TaskFolder(self, area, listing, saved, held, is_last) for area in listing.areas]

    @cached_property
    def code(self) -> Code:
        entries = self.stores.trees.entries(self.job.code) if self.job.code else []
        return Code(entries, self._within, code_time(self.job))

    @cached_property
    def borrowed(self) -> dict[str, Stamps]:
        """Returns, by area, the stamps of the peers' files that a restarted task was given."""
        if not self.key.restart:
            return {}
        return read_json(self.stores.storage, borrowed_key(self.key)) or {}


class TaskFolder(Source):
    """Holds one area as it was listed. An entry has its digest if the store has that very file already."""

    def __init__(
        self,
        files: TaskFiles,
        area: str,
        listing: Listing,
        saved: SavedFiles,
        held: Mapping[str, str],
        is_last: bool,
    ) -> None:
        self.task, self.attempt = SHARED if area == SHARED else files.key.task, files.key.attempt
        self.name, self.place = name_of(self.attempt, self.task, area), area
        self._files, self._saved, self._listing = files, saved, listing
        base_name = f"{self.attempt}.{WORK if area == SHARED else area}"
        base = {each.path: each for each in saved.entries(held.get(base_name) if area != OUTPUTS else None)}
        stored = {each.path: each for each in saved.entries(held.get(self.name))}
        pending = {each.path: each for each in saved.entries(held.get(self.name + PENDING))}
        self._before = stored if self.name in held else base
        self.entries = dict(self._compared(listing.areas[area], base, [pending, stored, base]))
        self._check_same_stamps(listing.areas[area], [*self._before.values(), *pending.values()], is_last)
        self.is_new = (
            [each for _, each in sorted(self.entries.items()) if each.kind != "folder"]
            != [each for _, each in sorted(stored.items()) if each.kind != "folder"]
            or {path for path, each in self.entries.items() if each.mtime}
            != {p for p, e in stored.items() if e.mtime}
            or (bool(base) and self.name not in held)
        )
        self.unfetched = [each for each in self.entries.values() if each.is_file and not each.content]
        self._above = listing.above if area == WORK else set()
        inside = [each for each in self.unfetched if each.path not in self._above]
        above = [_as_above(each) for each in self.unfetched if each.path in self._above]
        self._pod = PodFolder(files.sidecar, files.roots[area], inside)
        self._parent = PodFolder(files.sidecar, HOME, above)

    def walk(self, merged: FileOverlay) -> Iterator[Entry]:
        return iter(sorted(self.entries.values()))

    def open(self, entry: Entry) -> IO[bytes]:
        if entry.content:
            return self._files.stores.trees.open(entry)
        try:
            return self._open_in_the_pod(entry)
        except Unavailable:
            # A pod is deleted once its files are saved, and those move on when the job ends.
            if self.name not in (held := self._saved.held()) and not any(name[0].isdigit() for name in held):
                raise FileNotFoundError(entry.path) from None
            for each in self._saved.entries(held.get(self.name)):
                if each.path == entry.path and each.is_file:
                    return self._files.stores.trees.open(each)
            raise

    def bytes_to_fetch(self, entry: Entry) -> int:
        on_disk = self._listing.on_disk if self._listing.has_gnu_tar else {}
        return on_disk.get((self.place, entry.path), entry.size)

    def fetch(self, staging: Staging, without: Collection[Place] = ()) -> dict[str, str]:
        """Stages the files that the store lacks. Returns why, for each one that could not be read."""
        missing = {}
        for entry in sorted(self.unfetched):
            if (self.place, entry.path) in without:
                self.revert(entry.path)
                continue
            try:
                with self._open_in_the_pod(entry) as file:
                    self.entries[entry.path] = staging.copy(entry, file)
            except FileNotFoundError as error:
                missing[entry.path] = error.strerror or ""
                self.revert(entry.path)
        return missing

    def revert(self, path: str) -> None:
        """Puts the file's last saved version in its place, if it has one."""
        if (before := self._before.get(path)) and before.is_file:
            self.entries[path] = before
        else:
            self.entries.pop(path, None)

    def _open_in_the_pod(self, entry: Entry) -> IO[bytes]:
        return self._parent.open(_as_above(entry)) if entry.path in self._above else self._pod.open(entry)

    def _check_same_stamps(self, listed: Mapping[str, Entry], known: list[Entry], is_last: bool) -> None:
        """Finds the files that were replaced by another of the same size and time.

        The pod must read them for that. So until its last copy, it does so only if such another has gone.
        """
        stamps = shared_stamps(known)
        if not is_last:
            stamps &= {stamp for each in known if each.path not in listed for stamp in stamps_of(each)}
        doubtful = [
            each
            for path, each in self.entries.items()
            if each.is_file
            and each.content
            and (listed[path].size, listed[path].mtime) in stamps
            and is_unchanged(listed[path], each)
        ]
        for each in differing(self._files.sidecar, self._files.roots[self.place], doubtful):
            self.entries[each.path] = listed[each.path]

    def _compared(
        self, listed: Mapping[str, Entry], base: Mapping[str, Entry], known: list[dict[str, Entry]]
    ) -> Iterator[tuple[str, Entry]]:
        code = self._files.code if self.place in (WORK, SHARED) and listed else None
        borrowed = self._files.borrowed.get(self.place, {}) if listed else {}
        for path, entry in listed.items():
            if any(parent in listed and listed[parent].kind != "folder" for parent in parents(path)):
                continue
            versions = (each[path] for each in known if path in each)
            same = next((each for each in versions if is_unchanged(entry, each)), None)
            if is_borrowed(entry, borrowed):
                same = base.get(path)
            elif same is None and not (code and code.holds(entry)):
                same = entry
            if same:
                yield path, same


def _as_above(entry: Entry) -> Entry:
    return entry._replace(path=entry.path.removeprefix(f"{PARENT}/"))
