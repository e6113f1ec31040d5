"""Reaches a job's folders on the volume for checkpoints, through helper pods.

A pod on a node that was cut off may still run, and its mount follows a folder that is renamed. So the next
attempt gets a copy of the checkpoints in a new folder. A record in the storage says which folder has them.
"""

import asyncio
import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from rota.backends.kubernetes import helper_pods
from rota.backends.kubernetes.client.api import Api, Rejected
from rota.backends.kubernetes.client.cluster import Cluster
from rota.backends.kubernetes.client.exec import Result, execute
from rota.backends.kubernetes.helper_pods import Folders
from rota.backends.kubernetes.render import scripts
from rota.backends.kubernetes.render.names import CHECKPOINTS, SIDECAR, ClusterConfig
from rota.backends.kubernetes.render.volumes import checkpoint_folder, has_volume, shared_folder
from rota.backends.working_folder import selection_of
from rota.errors import Conflict, Unavailable
from rota.lifecycle.model import Job
from rota.store.db.batches import in_batches
from rota.store.files.layout import volume_key
from rota.store.files.storage import read_json
from rota.store.files.tars import TarSource
from rota.store.stores import Stores
from rota.text import format_bytes

_log = logging.getLogger(__name__)
_JOBS_PER_HELPER_POD = 25


@dataclass(frozen=True)
class Volume:
    config: ClusterConfig
    api: Api
    cluster: Cluster
    stores: Stores

    async def checkpoints(self, job: Job) -> list[TarSource]:
        folder, limit = TemporaryDirectory(dir=self.stores.scratch), self.config.settings.fetch_limit

        async def take(data: bytes) -> None:
            await asyncio.to_thread(file.write, data)
            if file.tell() > limit:
                raise Conflict(
                    f"the checkpoints of job {job.id} are larger than {format_bytes(limit)}, the site's "
                    f"`kubernetes.fetch_limit`; have it raised, or read {present} on their volume"
                )

        present = await self._present_folder(job)
        async with self._helper_pod(job, {"/from": (job, present)}) as pod:
            with (tar := Path(folder.name, "tar")).open("wb") as file:
                result = await execute(self.api, pod, SIDECAR, scripts.PACK, ["/from"], take=take)
        if result.code > 128:
            raise Unavailable("its pod ended while it was being read")
        if result.code > 1:
            raise Conflict(f"cannot read all the files of job {job.id}: {result.output}")
        return [TarSource(folder, tar.name, CHECKPOINTS)] if tar.stat().st_size else []

    async def copy(self, original: Job, clone: Job) -> bool:
        """Copies a job's checkpoints to its clone, and returns whether there were any."""
        source = original, await self._present_folder(original)
        result = await self._fill(clone, None, scripts.COPY_CHECKPOINTS, {"/from": source})
        if result.code not in (0, scripts.NOTHING_THERE):
            raise Conflict(f"cannot copy the checkpoints of job {original.id}: {result.output}")
        return not result.code

    async def receive(self, job: Job, cut_off: int | None, tar: Iterator[bytes]) -> None:
        """Puts checkpoints that were kept in the storage on the volume."""
        result = await self._fill(job, cut_off, scripts.RECEIVE_CHECKPOINTS, {}, tar)
        if result.code:
            raise Conflict(f"cannot put the checkpoints of job {job.id} on their volume: {result.output}")

    async def move_checkpoints(self, job: Job, cut_off: int | None) -> None:
        """Moves the checkpoints to the folder that follows the attempt `cut_off`, unless they are there."""
        if (present := await self._present_folder(job)) == checkpoint_folder(job, cut_off):
            return
        folders = {"/from": (job, present), "/to": (job, checkpoint_folder(job, cut_off))}
        async with self._helper_pod(job, folders) as pod:
            result = await execute(self.api, pod, SIDECAR, scripts.COPY_CHECKPOINTS)
            if result.code not in (0, scripts.NOTHING_THERE):
                problem = "its checkpoints cannot be copied out of a lost node's reach"
                raise Unavailable(f"{problem}: {result.output}")
            await asyncio.to_thread(self.stores.storage.put, volume_key(job.id), json.dumps(cut_off).encode())
            await execute(self.api, pod, SIDECAR, scripts.EMPTY, ["/from"])

    async def empty_shared(self, job: Job) -> None:
        await self._empty([job], {f"/gone/{job.id}": (job, shared_folder(job))})

    async def empty(self, jobs: Sequence[Job]) -> None:
        alike: dict[object, list[Job]] = {}
        for job in jobs:
            if has_volume(self.config.settings, job):
                alike.setdefault((job.owner, job.queue, job.spec.image), []).append(job)
        for batch in (batch for group in alike.values() for batch in in_batches(group, _JOBS_PER_HELPER_POD)):
            folders: dict[str, tuple[Job, str]] = {}
            for job in batch:
                own = {checkpoint_folder(job, None), checkpoint_folder(job, job.cut_off)}
                own |= {await self._present_folder(job)} if job.cut_off else set()
                own |= {shared_folder(job)} if selection_of(job, has_common_disk=True).shared else set()
                folders |= {f"/gone/{folder}": (job, folder) for folder in own}
            await self._empty(batch, folders)

    async def _empty(self, jobs: Sequence[Job], folders: Folders) -> None:
        try:
            async with self._helper_pod(jobs[0], folders) as pod:
                await execute(self.api, pod, SIDECAR, scripts.EMPTY, list(folders))
        except (Conflict, Rejected) as error:
            _log.warning("files of %s stay on their volume: %s", [job.id for job in jobs], error)

    async def _fill(
        self, job: Job, cut_off: int | None, script: str, others: Folders, feed: Iterator[bytes] | None = None
    ) -> Result:
        folders = {**others, "/to": (job, checkpoint_folder(job, cut_off))}
        if self.config.only_namespace is None:
            await self.api.create_namespace(self.config.namespace(job))
        async with self._helper_pod(job, folders) as pod:
            return await execute(self.api, pod, SIDECAR, script, feed=feed)

    async def _present_folder(self, job: Job) -> str:
        cut_off = await asyncio.to_thread(read_json, self.stores.storage, volume_key(job.id))
        return checkpoint_folder(job, cut_off)

    def _helper_pod(self, job: Job, folders: Folders) -> AbstractAsyncContextManager[str]:
        manifest = helper_pods.manifest_for(self.config, job, folders)
        return helper_pods.running(self.api, self.cluster, manifest)
