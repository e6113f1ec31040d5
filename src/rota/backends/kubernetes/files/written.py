"""What a job's tasks wrote, for those who download it, resume from it or store it. Every method blocks."""

import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from rota.backends.kubernetes.files.live import LivePods
from rota.backends.kubernetes.files.saved import Live, Saved, has_checkpoints
from rota.backends.kubernetes.files.volume import Volume
from rota.backends.kubernetes.plan import names
from rota.backends.kubernetes.plan.areas import CHECKPOINTS, WORK, plan_in
from rota.backends.kubernetes.plan.volumes import has_volume
from rota.backends.loop import Loop
from rota.backends.protocol import nothing_to_resume
from rota.backends.working import selection_of
from rota.lifecycle.model import Job, output_order
from rota.snapshot.tree import Entry
from rota.store import trees
from rota.store.jobs import load_renderings
from rota.store.layout import job_key
from rota.store.merging import Merged, Source
from rota.store.stored import StoredSource
from rota.store.stores import Stores
from rota.store.tars import TarSource, as_tar
from rota.store.working import to_resume_from


@dataclass(frozen=True)
class Written:
    loop: Loop
    pods: LivePods
    volume: Volume
    stores: Stores

    def outputs(self, job: Job) -> Merged:
        (held, live), saved = self._now(job), Saved(self.stores, job)
        sources = [*saved.outputs(held, live), *self._tars(job)]
        sources.sort(key=lambda source: -source.attempt)
        return Merged([*sources, *saved.merged(WORK, held, live)], is_final=job.outcome is not None)

    def checkpoints(self, job: Job) -> Merged:
        held, live = self._now(job)
        is_stored = has_checkpoints((*held, *live))
        if self._has_volume(job) and not is_stored:
            return Merged(self.loop.wait_for(self.volume.checkpoints(job)))
        return Saved(self.stores, job).checkpoints(held, live)

    def drop_outputs(self, job: Job) -> None:
        Saved(self.stores, job).finish()
        self.stores.storage.delete_folder(_tar_folder(job))
        if self._has_volume(job) and selection_of(job, has_common_disk=True).shared:
            self.loop.wait_for(self.volume.empty_shared(job))

    def copy_for_resuming(self, original: Job, clone: Job) -> list[str]:
        saved, has_any = Saved(self.stores, clone), False
        if original.outputs:
            work = Merged([StoredSource(self.stores.storage, self.stores.trees.entries(original.outputs))])
        else:
            work = self.outputs(original)
        copies = {WORK: (work, dict(to_resume_from(work.entries)))}
        is_stored = has_checkpoints(Saved(self.stores, original).held())
        if self._has_volume(original) and self._has_volume(clone) and not is_stored:
            has_any = self.loop.wait_for(self.volume.copy(original, clone))
        elif (checkpoints := self.checkpoints(original)).by_path and self._has_volume(clone):
            self.loop.wait_for(
                self.volume.receive(clone, None, as_tar(checkpoints.entries, checkpoints.open))
            )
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

    def forget(self, jobs: list[Job]) -> None:
        self.loop.wait_for(self.volume.empty(jobs))
        # A clone that was refused has no row, whose purge would let go of its trees.
        for job in (job for job in jobs if not job.seq):
            with self.stores.database.write() as connection:
                trees.let_go(connection, job.id, trees.held_by(connection, job.id), time.time())

    def _store(self, saved: Saved, merged: Merged, entries: dict[str, Entry]) -> str:
        with self.stores.trees.staging() as staging:
            kept = []
            for path, entry in entries.items():
                # A running job may delete an old checkpoint meanwhile.
                with suppress(FileNotFoundError):
                    if entry.is_file and not entry.content:
                        entry = staging.take(merged, entry, may_move=False)
                    kept.append(entry._replace(path=path, work_path=""))
            return saved.add(staging, kept, are_held=False)

    def _has_volume(self, job: Job) -> bool:
        return has_volume(self.volume.site.settings, job)

    def _now(self, job: Job) -> tuple[dict[str, str], Live]:
        keys = [job.key_of(task) for task in job.tasks if task.is_live]
        if not keys or job.spec.object:
            return Saved(self.stores, job).held(), {}
        with self.stores.database.read() as connection:
            rendering = load_renderings(connection, job.seq, job.attempt).get(job.attempt, {})
        return self.pods.folders(job, keys, plan_in(rendering))

    def _tars(self, job: Job) -> list[Source]:
        """With schema 0001, an open job kept a tar of ROTA_OUTPUT_DIR for each run."""
        if not (found := self.stores.storage.names_in(_tar_folder(job))):
            return []
        folder, restarts = TemporaryDirectory(dir=self.stores.scratch), dict[str, list[int]]()
        for name in found:
            with (
                suppress(FileNotFoundError),
                self.stores.storage.open(f"{_tar_folder(job)}/{name}") as tar,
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
