"""Gives a job's files to those who download, resume from or store them. Every method blocks."""

import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from rota.aio import Loop
from rota.backends.capabilities import FileArea, Files, nothing_to_resume
from rota.backends.kubernetes.files.live import LivePods
from rota.backends.kubernetes.files.saved import Live, SavedFiles, has_checkpoints
from rota.backends.kubernetes.files.volume import Volume
from rota.backends.kubernetes.render import names
from rota.backends.kubernetes.render.areas import CHECKPOINTS, WORK, plan_in
from rota.backends.kubernetes.render.volumes import has_volume
from rota.backends.working_folder import selection_of
from rota.lifecycle.model import Job, output_order
from rota.snapshot.tree import Entry
from rota.store.files import trees
from rota.store.files.layout import job_key
from rota.store.files.overlay import FileOverlay, Source
from rota.store.files.stored import StoredSource
from rota.store.files.tars import TarSource, as_tar
from rota.store.files.working_folders import to_resume_from
from rota.store.jobs.renderings import load_renderings
from rota.store.stores import Stores


class JobFiles(Files):
    def __init__(self, loop: Loop, pods: LivePods, volume: Volume, stores: Stores) -> None:
        self._loop, self._pods, self._volume, self._stores = loop, pods, volume, stores

    def task_files(self, job: Job, area: FileArea) -> FileOverlay:
        return self._outputs(job) if area == "outputs" else self._checkpoints(job)

    def keeps_checkpoints(self, job: Job) -> bool:
        """Rota does not make an object's pods, so it cannot copy their files."""
        return not job.spec.object or self._has_volume(job)

    def _outputs(self, job: Job) -> FileOverlay:
        (held, live), saved = self._now(job), SavedFiles(self._stores, job)
        sources = [*saved.outputs(held, live), *self._tars(job)]
        sources.sort(key=lambda source: -source.attempt)
        is_final = job.pending_state is not None
        return FileOverlay([*sources, *saved.merged(WORK, held, live)], is_final=is_final)

    def _checkpoints(self, job: Job) -> FileOverlay:
        held, live = self._now(job)
        is_stored = has_checkpoints((*held, *live))
        if self._has_volume(job) and not is_stored:
            return FileOverlay(self._loop.wait_for(self._volume.checkpoints(job)))
        return SavedFiles(self._stores, job).checkpoints(held, live)

    def drop_outputs(self, job: Job) -> None:
        SavedFiles(self._stores, job).finish()
        self._stores.storage.delete_folder(_tar_folder(job))
        if self._has_volume(job) and selection_of(job, has_common_disk=True).shared:
            self._loop.wait_for(self._volume.empty_shared(job))

    def copy_checkpoints(self, original: Job, clone: Job) -> list[str]:
        saved, has_any = SavedFiles(self._stores, clone), False
        if original.outputs:
            stored = self._stores.trees.entries(original.outputs)
            work = FileOverlay([StoredSource(self._stores.storage, stored)])
        else:
            work = self._outputs(original)
        copies = {WORK: (work, dict(to_resume_from(work.entries)))}
        is_stored = has_checkpoints(SavedFiles(self._stores, original).held())
        if self._has_volume(original) and self._has_volume(clone) and not is_stored:
            has_any = self._loop.wait_for(self._volume.copy(original, clone))
        elif (checkpoints := self._checkpoints(original)).by_path and self._has_volume(clone):
            tar = as_tar(checkpoints.entries, checkpoints.open)
            self._loop.wait_for(self._volume.receive(clone, None, tar))
            has_any = True
        else:
            copies[CHECKPOINTS] = checkpoints, dict(checkpoints.by_path)
        for area, (merged, entries) in copies.items():
            if entries:
                saved.hold({f"0.{area}": self._store(saved, merged, entries)})
                clone.has_outputs = has_any = True
        if not has_any:
            raise nothing_to_resume(original)
        return []

    def purge(self, jobs: Sequence[Job]) -> None:
        self._loop.wait_for(self._volume.empty(jobs))
        # A clone that was refused has no row, whose purge would let go of its trees.
        for job in (job for job in jobs if not job.seq):
            with self._stores.database.write() as connection:
                trees.release(connection, job.id, trees.held_by(connection, job.id), time.time())

    def _store(self, saved: SavedFiles, merged: FileOverlay, entries: dict[str, Entry]) -> str:
        with self._stores.trees.staging() as staging:
            kept = []
            for path, entry in entries.items():
                # A running job may delete an old checkpoint meanwhile.
                with suppress(FileNotFoundError):
                    if entry.is_file and not entry.content:
                        entry = staging.take(merged, entry, may_move=False)
                    kept.append(entry._replace(path=path, work_path=""))
            return saved.add(staging, kept, are_held=False)

    def _has_volume(self, job: Job) -> bool:
        return has_volume(self._volume.config.settings, job)

    def _now(self, job: Job) -> tuple[dict[str, str], Live]:
        keys = [job.key_of(task) for task in job.tasks if task.is_live]
        if not keys or job.spec.object:
            return SavedFiles(self._stores, job).held(), {}
        with self._stores.database.read() as connection:
            rendering = load_renderings(connection, job.seq, job.attempt).get(job.attempt, {})
        return self._pods.folders(job, keys, plan_in(rendering))

    def _tars(self, job: Job) -> list[Source]:
        """Returns the tars of ROTA_OUTPUT_DIR that an open job kept for each run under schema 0001."""
        if not (found := self._stores.storage.names_in(_tar_folder(job))):
            return []
        folder, restarts = TemporaryDirectory(dir=self._stores.scratch), dict[str, list[int]]()
        for name in found:
            with (
                suppress(FileNotFoundError),
                self._stores.storage.open(f"{_tar_folder(job)}/{name}") as tar,
                Path(folder.name, name).open("wb") as copy,
            ):
                shutil.copyfileobj(tar, copy, 1024**2)
                task, _, restart = name.rpartition(".")
                restarts.setdefault(task, []).append(int(restart))
        return [
            TarSource(folder, f"{attempt}.{task}.{restart}", names.OUTPUTS, task, attempt)
            for attempt, task in output_order(job)
            for restart in sorted(restarts.get(f"{attempt}.{task}", ()), reverse=True)
        ]


def _tar_folder(job: Job) -> str:
    return f"{job_key(job.id)}/outputs"
