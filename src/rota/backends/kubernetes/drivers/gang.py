"""Coordinates the pods of one attempt, which share objects and start together."""

import asyncio
from collections.abc import Iterable

from rota.backends.kubernetes.context import Context
from rota.backends.kubernetes.drivers.batches import Batch
from rota.backends.kubernetes.files.saving import AttemptFiles, in_transfer_thread
from rota.backends.kubernetes.files.volume import Volume
from rota.backends.kubernetes.render import masks, names, secrets, ssh
from rota.backends.kubernetes.render.areas import plan_in
from rota.backends.kubernetes.render.volumes import has_volume
from rota.backends.kubernetes.settings import Manifest
from rota.backends.masking import Masker
from rota.backends.protocol import Launch
from rota.errors import Conflict, Unavailable
from rota.lifecycle.model import Job, RunKey
from rota.spec.models import PORT_TOKEN
from rota.store.files.tars import as_tar


class Barrier:
    def __init__(self) -> None:
        self.missing: set[RunKey] = set()
        self._complete = asyncio.Event()

    def expect(self, key: RunKey) -> None:
        self.missing.add(key)
        self._complete.clear()

    def arrive(self, key: RunKey) -> None:
        self.missing.discard(key)
        if not self.missing:
            self._complete.set()

    async def arrive_and_wait(self, key: RunKey) -> None:
        self.arrive(key)
        await self._complete.wait()


class Gang:
    def __init__(
        self, context: Context, job: Job, launch: Launch, batch: Batch | None, *, is_adopted: bool
    ) -> None:
        """An attempt is adopted if another leader, or an earlier server, began it."""
        self.job, self.batch = job, batch
        self.unanswered_creates = 0
        """The API server may yet carry out this many requests for a pod."""
        self.rendering = launch.rendering
        self.namespace: str = launch.rendering["namespace"]
        self.masked = [
            launch.secrets[name]
            for name in (*job.spec.secret_names, *job.secret_variables, ssh.PRIVATE_KEY, PORT_TOKEN)
            if name in launch.secrets and name not in job.unmasked_variables
        ]
        self.masker = Masker(self.masked)
        """This masker is for whole texts. Each stream needs its own."""
        self.all_up, self.all_resolved = Barrier(), Barrier()
        self.hosts: dict[RunKey, str] = {}
        """Only the tasks that have not ended are listed."""
        self.files = AttemptFiles(context, job)
        self._context = context
        self._has_gathered = False
        self._gathering = asyncio.Lock()
        self._secrets = launch.secrets
        self._users: set[object] = set()
        self._exists = False
        self.adopted = {job.key_of(task) for task in job.tasks if is_adopted and task.not_before is None}
        self._was_begun: bool | None = None
        self._lock = asyncio.Lock()
        if batch:
            batch.members.add((job.id, job.attempt))

    @property
    def running(self) -> list[RunKey]:
        return [user for user in self._users if isinstance(user, RunKey)]

    async def gather_files(self) -> None:
        """Merges what the last attempt's tasks saved."""
        async with self._gathering:
            if self.job.has_outputs and not self._has_gathered:
                await in_transfer_thread(lambda: self.files.saved.begin(plan_in(self.rendering)["areas"]))
                self._has_gathered = True

    def join(self, user: object) -> None:
        self._users.add(user)

    async def may_have_had_a_pod(self, key: RunKey) -> bool:
        """Returns whether an earlier leader made the attempt's Secret, which comes before any pod."""
        if key not in self.adopted:
            return False
        if self.batch:
            return await self.batch.was_begun()
        async with self._lock:
            if self._was_begun is None:
                name = names.attempt_name(key.job_id, key.attempt)
                path = f"/api/v1/namespaces/{self.namespace}/secrets/{name}"
                self._was_begun = await self._context.api.may_exist(path)
            return self._was_begun

    async def create_shared(self) -> None:
        async with self._lock:
            if self._exists:
                return
            await (self.batch.create(self.job) if self.batch else self._context.ensure_namespace(self.job))
            await self._prepare_the_volume()
            await self.create(self.rendering["shared"])
            self._exists = True

    async def _prepare_the_volume(self) -> None:
        context, job = self._context, self.job
        if job.attempt > 1 and "cut_off" in self.rendering and has_volume(context.config.settings, job):
            volume = Volume(context.config, context.api, context.cluster, context.stores)
            try:
                await volume.move_checkpoints(job, self.rendering["cut_off"])
                # The job may have run with no volume until now.
                saved = self.files.saved
                stored = await in_transfer_thread(lambda: saved.checkpoints(saved.held(), {}))
                if stored.by_path:
                    await volume.receive(job, self.rendering["cut_off"], as_tar(stored.entries, stored.open))
                    await in_transfer_thread(saved.release_checkpoints)
            except Conflict as error:
                raise Unavailable(str(error)) from None

    async def leave(self, user: object) -> None:
        """Removes a user. The last one deletes the shared objects, so that an ended job leaves nothing."""
        self._users.discard(user)
        async with self._lock:
            if not self._users:
                self._exists = False
                await self._context.api.delete_all(self.rendering["shared"])
                if self.batch:
                    is_uncertain = bool(self.adopted or self.unanswered_creates)
                    await self.batch.leave(self.job, may_get_a_late_pod=is_uncertain)

    async def create(self, manifests: Iterable[Manifest]) -> None:
        programs = await asyncio.to_thread(masks.programs, self.masked) if masks.is_needed(self.job) else {}
        revealed = (secrets.revealed(each, self.job, {**self._secrets, **programs}) for each in manifests)
        await self._context.api.create_all(revealed)
