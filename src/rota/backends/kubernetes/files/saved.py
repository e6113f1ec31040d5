"""Keeps the files that a job's pods have saved, as trees that the job holds. Every method blocks.

ATTEMPT.AREA                the base: what the attempts before this one left, merged
ATTEMPT.TASK.AREA           the task's folder as it was last saved, without its unchanged code
ATTEMPT.TASK.AREA.quiet     the same, at the last moment when all the tasks were saved together
ATTEMPT.TASK.AREA.pending   a copy that does not count yet, whose files need not be fetched again
checkpoints                 ROTA_CHECKPOINT_DIR, once the job has ended
"""

import json
import time
from collections.abc import Collection, Iterable, Iterator, Mapping

from rota.backends.kubernetes.render.areas import CHECKPOINTS, OUTPUTS, WORK
from rota.backends.working_folder import selection_of, tasks_by_rank
from rota.lifecycle.model import Job
from rota.snapshot.tree import Entry
from rota.store.db.lease import LeaseTerm
from rota.store.files import trees
from rota.store.files.layout import job_key, saved_key
from rota.store.files.overlay import EARLIER, DerivedSource, FileOverlay, Source
from rota.store.files.selection import Selection
from rota.store.files.staging import Staging
from rota.store.files.stored import StoredSource
from rota.store.files.working_folders import SHARED, Code, View, as_earlier, is_unchanged, work_sources
from rota.store.stores import Stores

CONSISTENT, PENDING = ".quiet", ".pending"
_NO_CODE = Code([], "", 0)
Live = Mapping[str, Source]
"""The folders of running tasks stand in for the saved ones of the same names."""


class SavedFiles:
    def __init__(self, stores: Stores, job: Job, term: LeaseTerm | None = None) -> None:
        self._stores, self._job, self._term = stores, job, term
        self.job_id = job.id
        self._tasks = list(tasks_by_rank(job))

    def held(self) -> dict[str, str]:
        with self._stores.database.read() as connection:
            return trees.held_by(connection, self._job.id)

    def entries(self, digest: str | None) -> list[Entry]:
        return self._stores.trees.entries(digest) if digest else []

    def add(self, staging: Staging, entries: list[Entry], *, are_held: bool = True) -> str:
        return self._stores.trees.add(staging, entries, self._job.owner, time.time(), are_held=are_held)

    def hold(self, digests: Mapping[str, str], *, in_place_of: Collection[str] = ()) -> None:
        with self._stores.database.write() as connection:
            if self._term:
                self._term.fence(connection)
            trees.release(connection, self._job.id, in_place_of, time.time())
            trees.hold_for(connection, self._job.id, digests, time.time())
            held = trees.held_by(connection, self._job.id)
        own = {name: digest for name, digest in held.items() if is_saved(name)}
        self._stores.wake()
        self._stores.storage.put(saved_key(self._job.id), json.dumps(own).encode())

    def outputs(self, held: Mapping[str, str], live: Live) -> list[Source]:
        names = [(a, task) for a in range(self._job.attempt, 0, -1) for task in self._tasks]
        found = (self._source(f"{attempt}.{task}.{OUTPUTS}", held, live) for attempt, task in names)
        return list(filter(None, found))

    def merged(
        self, area: str, held: Mapping[str, str], live: Live, first: str | None = None
    ) -> list[Source]:
        """Returns the latest base with the changes made since. The task named `first` wins a clash."""
        attempt = max((_attempt_in(name) for name in (*held, *live) if _area_in(name) == area), default=0)
        tasks = sorted([*self._tasks, SHARED], key=lambda task: task != first)
        names = {task: name_of(attempt, task, area) for task in tasks if task != SHARED or area == WORK}
        sources = {task: self._source(name, held, live) for task, name in names.items()}
        base = held.get(f"{attempt}.{area}") or held.get(area)
        selection = Selection(None, (), shares=False)
        if area == WORK:
            selection = selection_of(self._job, has_common_disk=sources.get(SHARED) is not None)
        views = [View(source, _NO_CODE) for source in sources.values() if source]
        stored = StoredSource(self._stores.storage, self.entries(base))
        return work_sources(selection, views, FileOverlay([stored]))

    def checkpoints(self, held: Mapping[str, str], live: Live) -> FileOverlay:
        return FileOverlay([_Resumed(FileOverlay(self.merged(CHECKPOINTS, held, live)))])

    def release_checkpoints(self) -> None:
        self.hold({}, in_place_of=[name for name in self.held() if _area_in(name) == CHECKPOINTS])

    def begin(self, areas: Collection[str]) -> None:
        """Makes the bases of the job's present attempt, and releases the trees that they are made from."""
        job, held = self._job, self.held()
        for area in (WORK, CHECKPOINTS):
            earlier = [name for name in held if _area_in(name) == area and _attempt_in(name) < job.attempt]
            if area in areas and earlier and f"{job.attempt}.{area}" not in held:
                attempt = max(map(_attempt_in, earlier))
                consistent, later = self._without_a_lost_tasks_peers(attempt, area, held)
                entries = self._as_base(area, attempt, consistent) + (later if area == WORK else [])
                self.hold({f"{job.attempt}.{area}": self._tree_of(entries)}, in_place_of=earlier)

    def finish(self) -> None:
        """Releases all but the checkpoints, once the outputs are stored."""
        held = self.held()
        if own := [name for name in held if name[0].isdigit()]:
            entries = self._as_base(CHECKPOINTS, self._job.attempt, held)
            self.hold({CHECKPOINTS: self._tree_of(entries)} if entries else {}, in_place_of=own)

    def mark_as_lost(self, attempt: int, task: str) -> None:
        self._stores.storage.put(f"{self._lost_folder(attempt)}/{task}", b"")

    def lost_tasks(self, attempt: int) -> list[str]:
        return self._stores.storage.names_in(self._lost_folder(attempt))

    def _lost_folder(self, attempt: int) -> str:
        return f"{job_key(self._job.id)}/{attempt}.unsaved"

    def _without_a_lost_tasks_peers(
        self, attempt: int, area: str, held: Mapping[str, str]
    ) -> tuple[Mapping[str, str], list[Entry]]:
        """Returns the trees to resume from, and the later files that are kept apart.

        A checkpoint is often written by several tasks, or by the first with a little from each of the others.
        If such a task is lost, the others' parts of later checkpoints would pass for whole ones. So all go
        back to the last moment when they were saved together.
        """
        lost = self.lost_tasks(attempt)
        if not any(task == self._tasks[0] or self._has_written(attempt, task, held) for task in lost):
            return held, []
        consistent, later = dict(held), []
        for task in self._tasks:
            name = name_of(attempt, task, area)
            quiet = held.get(name + CONSISTENT)
            before = {each.path: each for each in self.entries(quiet or held.get(f"{attempt}.{area}"))}
            later += [
                each._replace(path=f"{EARLIER}/{attempt}/{task}/{each.path}", work_path=None)
                for each in self.entries(consistent.pop(name, None))
                if each.is_file and not (each.path in before and is_unchanged(each, before[each.path]))
            ]
            consistent |= {name: quiet} if quiet else {}
        return consistent, later

    def _has_written(self, attempt: int, task: str, held: Mapping[str, str]) -> bool:
        """Returns whether a task's last copy holds a file that the task was not given."""
        for area in (WORK, CHECKPOINTS):
            base = {each[:4] for each in self.entries(held.get(f"{attempt}.{area}"))}
            saved = self.entries(held.get(name_of(attempt, task, area)))
            if any(each.is_file and each[:4] not in base for each in saved):
                return True
        return False

    def _as_base(self, area: str, attempt: int, held: Mapping[str, str]) -> list[Entry]:
        """Merges an area into a base. A checkpoint that lost a clash is dropped, as on a volume."""
        return [
            each if each.work_path is not None else each._replace(path=as_earlier(each.path, attempt))
            for each in FileOverlay(self.merged(area, held, {})).take_entries()
            if each.work_path is not None or (area == WORK and each.kind != "folder")
        ]

    def _tree_of(self, entries: list[Entry]) -> str:
        with self._stores.trees.staging() as staging:
            return self.add(staging, entries)

    def _source(self, name: str, held: Mapping[str, str], live: Live) -> Source | None:
        if name in live or name not in held:
            return live.get(name)
        attempt, task = name.split(".")[:2]
        return StoredSource(self._stores.storage, self.entries(held[name]), task, int(attempt))


class _Resumed(DerivedSource):
    """Lists the files of a merge that a later attempt would get."""

    _origin: FileOverlay

    def walk(self, merged: FileOverlay) -> Iterator[Entry]:
        return (each for each in self._origin.entries if each.work_path is not None)


def is_saved(name: str) -> bool:
    """Returns whether a held tree is saved files, and not an input."""
    return name == CHECKPOINTS or name[0].isdigit()


def has_checkpoints(names: Iterable[str]) -> bool:
    """Returns whether these trees include ROTA_CHECKPOINT_DIR, as for a job that ran with no volume."""
    return any(CHECKPOINTS in (name, _area_in(name)) for name in names)


def name_of(attempt: int, task: str, area: str) -> str:
    """Returns a saved tree's name. The shared folders count as one more task's working folder."""
    return f"{attempt}.{SHARED}.{WORK}" if area == SHARED else f"{attempt}.{task}.{area}"


def _attempt_in(name: str) -> int:
    return int(name.partition(".")[0])


def _area_in(name: str) -> str:
    return name.removesuffix(CONSISTENT).removesuffix(PENDING).rpartition(".")[2] if name[0].isdigit() else ""
