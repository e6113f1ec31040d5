"""What a job's tasks wrote: fetched from the storage, from live pods, or through an errand."""

import asyncio
import logging
import shutil
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from rota.backends.kubernetes import errands
from rota.backends.kubernetes.link.api import Api, Rejected, pod_path
from rota.backends.kubernetes.link.cluster import Cluster
from rota.backends.kubernetes.link.execute import execute
from rota.backends.kubernetes.plan import names, scripts
from rota.backends.kubernetes.plan.names import CHECKPOINTS, KEEPER, OUTPUTS, OWNER, Site
from rota.backends.kubernetes.run import status
from rota.backends.kubernetes.run.transfers import outputs_folder, outputs_name, pack
from rota.backends.protocol import nothing_to_resume
from rota.errors import Conflict, Unavailable
from rota.lifecycle.model import Job, output_order
from rota.store.jobs import in_batches
from rota.store.stores import Stores
from rota.store.tars import TarSource

_log = logging.getLogger(__name__)
_FOLDERS_TO_AN_ERRAND = 50


@dataclass(frozen=True)
class Written:
    site: Site
    api: Api
    cluster: Cluster
    stores: Stores

    async def outputs(self, job: Job) -> list[TarSource]:
        folder = TemporaryDirectory(dir=self.stores.scratch)
        # Pods first: one that goes meanwhile has put its tar in the storage by then.
        unreached = await self._from_live_pods(job, OUTPUTS, Path(folder.name))
        await asyncio.to_thread(self._from_storage, job, Path(folder.name))
        return self._sources(job, folder, OUTPUTS, unreached)

    async def checkpoints(self, job: Job) -> list[TarSource]:
        folder = TemporaryDirectory(dir=self.stores.scratch)
        if not errands.has_volume(self.site, job):
            return self._sources(
                job, folder, CHECKPOINTS, await self._from_live_pods(job, CHECKPOINTS, Path(folder.name))
            )
        async with self._errand(job, {"/from": job}) as pod:
            await self._pack(job, pod, "/from", tar := Path(folder.name, "tar"))
        return [TarSource(folder, tar.name, CHECKPOINTS)] if tar.stat().st_size else []

    async def copy_checkpoints(self, original: Job, clone: Job) -> None:
        for job in (original, clone):
            if not errands.has_volume(self.site, job):
                raise Conflict(
                    f"the queue {job.queue} has no volume for checkpoints; clone it without --resume"
                )
        manifest = errands.manifest_for(self.site, clone, {"/from": original, "/to": clone})
        waits = "wait" if any(each["name"] == OWNER for each in manifest["spec"]["containers"]) else ""
        if self.site.only_namespace is None:
            await self.api.create_namespace(self.site.namespace(clone))
        async with errands.errand(self.api, self.cluster, manifest) as pod:
            result = await execute(self.api, pod, KEEPER, scripts.COPY_CHECKPOINTS, [waits])
        if result.code == scripts.NOTHING_THERE:
            raise nothing_to_resume(original)
        if result.code:
            raise Conflict(f"cannot copy the checkpoints of job {original.id}: {result.said}")

    async def delete_checkpoints(self, jobs: Sequence[Job]) -> None:
        alike: dict[object, list[Job]] = {}
        for job in jobs:
            if errands.has_volume(self.site, job):
                alike.setdefault((job.owner, job.queue, job.spec.image), []).append(job)
        for batch in (
            batch for group in alike.values() for batch in in_batches(group, _FOLDERS_TO_AN_ERRAND)
        ):
            folders = {f"/gone/{job.id}": job for job in batch}
            try:
                async with self._errand(batch[0], folders) as pod:
                    await execute(self.api, pod, KEEPER, scripts.EMPTY, list(folders))
            except (Conflict, Rejected) as error:
                _log.warning(
                    "the checkpoints of %s stay on their volume: %s", [job.id for job in batch], error
                )

    async def _pack(self, job: Job, pod: str, folder: str, into: Path) -> None:
        result = await pack(self.api, pod, folder, into, self.site.settings.fetch_limit)
        if result.code > 128:
            raise Unavailable("its pod ended while it was being read")
        if result.code > 1:
            raise Conflict(f"cannot read all the files of job {job.id}: {result.said}")

    def _errand(self, job: Job, folders: Mapping[str, Job]) -> AbstractAsyncContextManager[str]:
        return errands.errand(self.api, self.cluster, errands.manifest_for(self.site, job, folders))

    async def _from_live_pods(self, job: Job, within: str, into: Path) -> dict[str, Unavailable]:
        """Returns those that could not be read."""
        unreached = {}
        for key in (job.key_of(task) for task in job.tasks if task.is_live):
            pod = self.cluster.pods.of(job.id).get(names.pod_name(key))
            if pod and status.runs(pod, KEEPER):
                tar = into / outputs_name(key)
                try:
                    path = pod_path(pod["metadata"]["namespace"], pod["metadata"]["name"])
                    await self._pack(job, path, within, tar)
                except Unavailable as error:
                    tar.unlink()
                    if not await self._is_leaving(job, names.pod_name(key)):
                        unreached[tar.name] = error
        return unreached

    async def _is_leaving(self, job: Job, name: str) -> bool:
        await asyncio.sleep(0.5)
        pod = self.cluster.pods.of(job.id).get(name)
        return not self.cluster.trouble and (pod is None or not status.runs(pod, names.TASK_CONTAINER))

    def _from_storage(self, job: Job, into: Path) -> None:
        folder = outputs_folder(job.id)
        for name in self.stores.storage.names_in(folder):
            # Once the job has ended they move into the store, where the caller looks next.
            with (
                suppress(FileNotFoundError),
                self.stores.storage.open(f"{folder}/{name}") as tar,
                (into / name).open("wb") as copy,
            ):
                shutil.copyfileobj(tar, copy, 1024**2)

    def _sources(
        self, job: Job, folder: TemporaryDirectory[str], root: str, unreached: dict[str, Unavailable]
    ) -> list[TarSource]:
        restarts: dict[str, list[int]] = {}
        for tar in Path(folder.name).iterdir():
            unreached.pop(tar.name, None)
            if tar.stat().st_size:
                task, _, restart = tar.name.rpartition(".")
                restarts.setdefault(task, []).append(int(restart))
        for error in unreached.values():
            raise Unavailable(f"cannot read the files of a running task of job {job.id}: {error}")
        return [
            TarSource(folder, f"{attempt}.{task}.{restart}", root, task, attempt)
            for attempt, task in output_order(job)
            for restart in sorted(restarts.get(f"{attempt}.{task}", ()), reverse=True)
        ]
