"""The files that a job's pods have saved, as trees that the job holds. Every method blocks.

ATTEMPT.AREA                the base: what the attempts before this one left, merged
ATTEMPT.TASK.AREA           the task's folder as it was last saved, without its unchanged code
ATTEMPT.TASK.AREA.quiet     the same, at the last moment when all the tasks were saved together
ATTEMPT.TASK.AREA.pending   a copy that does not count yet, whose files need not be fetched again
checkpoints                 ROTA_CHECKPOINT_DIR, once the job has ended
"""

import json
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import IO

from rota.backends.kubernetes.plan.areas import CHECKPOINTS, OUTPUTS, WORK
from rota.backends.working import selection_of, tasks_by_rank
from rota.lifecycle.model import Job
from rota.snapshot.tree import Entry
from rota.store import trees
from rota.store.layout import job_key, saved_key
from rota.store.lease import Term
from rota.store.merging import EARLIER, Merged, Source
from rota.store.selection import Selection
from rota.store.staging import Staging
from rota.store.stored import StoredSource
from rota.store.stores import Stores
from rota.store.working import SHARED, Code, View, as_earlier, is_unchanged, work_sources

QUIET, PENDING = ".quiet", ".pending"
_NO_CODE = Code([], "", 0)
Live = Mapping[str, Source]
"""The folders of running tasks, which stand in for the saved ones of the same names."""


class Saved:
    def __init__(self, stores: Stores, job: Job, term: Term | None = None) -> None:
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
            trees.let_go(connection, self._job.id, in_place_of, time.time())
            trees.hold_for(connection, self._job.id, digests, time.time())
            own = {
                name: digest
                for name, digest in trees.held_by(connection, self._job.id).items()
                if is_saved(name)
            }
        self._stores.wake()
        self._stores.storage.put(saved_key(self._job.id), json.dumps(own).encode())

    def outputs(self, held: Mapping[str, str], live: Live) -> list[Source]:
        names = [(a, task) for a in range(self._job.attempt, 0, -1) for task in self._tasks]
        found = (self._source(f"{attempt}.{task}.{OUTPUTS}", held, live) for attempt, task in names)
        return list(filter(None, found))

    def merged(
        self, area: str, held: Mapping[str, str], live: Live, first: str | None = None
    ) -> list[Source]:
        """The latest base with the changes of the attempt after it. The task named `first` wins a clash."""
        attempt = max((_attempt_in(name) for name in (*held, *live) if _area_in(name) == area), default=0)
        tasks = sorted([*self._tasks, SHARED], key=lambda task: task != first)
        names = {task: name_of(attempt, task, area) for task in tasks if task != SHARED or area == WORK}
        sources = {task: self._source(name, held, live) for task, name in names.items()}
        base = held.get(f"{attempt}.{area}") or held.get(area)
        selection = self._selection(area, shares=sources.get(SHARED) is not None)
        views = [View(source, _NO_CODE) for source in sources.values() if source]
        return work_sources(
            selection, views, Merged([StoredSource(self._stores.storage, self.entries(base))])
        )

    def checkpoints(self, held: Mapping[str, str], live: Live) -> Merged:
        return Merged([_Resumed(Merged(self.merged(CHECKPOINTS, held, live)))])

    def stored_checkpoints(self) -> Merged | None:
        merged = self.checkpoints(self.held(), {})
        return merged if merged.by_path else None

    def let_go_of_checkpoints(self) -> None:
        self.hold({}, in_place_of=[name for name in self.held() if _area_in(name) == CHECKPOINTS])

    def begin(self, areas: Collection[str]) -> None:
        """Makes the bases of the job's present attempt, and lets go of what they are made from."""
        job, held = self._job, self.held()
        for area in (WORK, CHECKPOINTS):
            earlier = [name for name in held if _area_in(name) == area and _attempt_in(name) < job.attempt]
            if area in areas and earlier and f"{job.attempt}.{area}" not in held:
                attempt = max(map(_attempt_in, earlier))
                consistent, later = self._without_a_lost_tasks_peers(attempt, area, held)
                entries = self._as_base(area, attempt, consistent) + (later if area == WORK else [])
                self.hold({f"{job.attempt}.{area}": self._tree_of(entries)}, in_place_of=earlier)

    def finish(self) -> None:
        """The outputs are stored now, so only the checkpoints need keeping."""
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
        """The trees to go on from, and the files that are set aside.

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
            quiet = held.get(name + QUIET)
            before = {each.path: each for each in self.entries(quiet or held.get(f"{attempt}.{area}"))}
            later += [
                each._replace(path=f"{EARLIER}/{attempt}/{task}/{each.path}", work_path=None)
                for each in self.entries(consistent.pop(name, None))
                if each.is_file and not (each.path in before and is_unchanged(each, before[each.path]))
            ]
            consistent |= {name: quiet} if quiet else {}
        return consistent, later

    def _has_written(self, attempt: int, task: str, held: Mapping[str, str]) -> bool:
        """Whether its last copy holds a file that it was not given."""
        for area in (WORK, CHECKPOINTS):
            base = {each[:4] for each in self.entries(held.get(f"{attempt}.{area}"))}
            if any(
                each.is_file and each[:4] not in base
                for each in self.entries(held.get(name_of(attempt, task, area)))
            ):
                return True
        return False

    def _as_base(self, area: str, attempt: int, held: Mapping[str, str]) -> list[Entry]:
        """A checkpoint that lost a clash is dropped, as it would be overwritten on a volume."""
        return [
            each if each.work_path is not None else each._replace(path=as_earlier(each.path, attempt))
            for each in Merged(self.merged(area, held, {})).take_entries()
            if each.work_path is not None or (area == WORK and each.kind != "folder")
        ]

    def _tree_of(self, entries: list[Entry]) -> str:
        with self._stores.trees.staging() as staging:
            return self.add(staging, entries)

    def _selection(self, area: str, *, shares: bool) -> Selection:
        return (
            selection_of(self._job, has_common_disk=shares)
            if area == WORK
            else Selection(None, (), shares=False)
        )

    def _source(self, name: str, held: Mapping[str, str], live: Live) -> Source | None:
        if name in live or name not in held:
            return live.get(name)
        attempt, task = name.split(".")[:2]
        return StoredSource(self._stores.storage, self.entries(held[name]), task, int(attempt))


class _Resumed(Source):
    """Those files of a merge that a later attempt would get."""

    def __init__(self, merged: Merged) -> None:
        self._merged = merged

    def walk(self, merged: Merged) -> Iterator[Entry]:
        return (each for each in self._merged.entries if each.work_path is not None)

    def open(self, entry: Entry) -> IO[bytes]:
        return self._merged.open(entry)


def is_saved(name: str) -> bool:
    """Whether a held tree is one of those above, and not an input."""
    return name == CHECKPOINTS or name[0].isdigit()


def has_checkpoints(names: Iterable[str]) -> bool:
    """Whether ROTA_CHECKPOINT_DIR is among these trees, as it is for a job that ran with no volume."""
    return any(CHECKPOINTS in (name, _area_in(name)) for name in names)


def name_of(attempt: int, task: str, area: str) -> str:
    """The shared folders count as one more task's working folder."""
    return f"{attempt}.{SHARED}.{WORK}" if area == SHARED else f"{attempt}.{task}.{area}"


def _attempt_in(name: str) -> int:
    return int(name.partition(".")[0])


def _area_in(name: str) -> str:
    return name.removesuffix(QUIET).removesuffix(PENDING).rpartition(".")[2] if name[0].isdigit() else ""
