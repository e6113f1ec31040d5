"""What the pods of one attempt do together: share objects, and start at once."""

import asyncio
from collections.abc import Awaitable, Iterable

from rota.backends.kubernetes.files.saving import AttemptFiles, off_the_loop
from rota.backends.kubernetes.files.volume import Volume
from rota.backends.kubernetes.link.api import path_of
from rota.backends.kubernetes.plan import masks, names, secrets, ssh
from rota.backends.kubernetes.plan.areas import plan_in
from rota.backends.kubernetes.plan.volumes import has_volume
from rota.backends.kubernetes.run.context import Context
from rota.backends.kubernetes.settings import Manifest
from rota.backends.masking import Masker
from rota.backends.protocol import Launch
from rota.errors import Conflict, Unavailable
from rota.lifecycle.model import Job, RunKey
from rota.spec.models import PORT_TOKEN
from rota.store.tars import as_tar


class Barrier:
    def __init__(self) -> None:
        self.missing: set[RunKey] = set()
        self._complete = asyncio.Event()

    def expect(self, key: RunKey) -> None:
        self.missing.add(key)
        self._complete.clear()

    def excuse(self, key: RunKey) -> None:
        self.missing.discard(key)
        if not self.missing:
            self._complete.set()

    async def meet(self, key: RunKey) -> None:
        self.excuse(key)
        await self._complete.wait()


class Gang:
    def __init__(self, context: Context, job: Job, launch: Launch, *, is_adopted: bool) -> None:
        """It is adopted if another leader, or an earlier server, began the attempt."""
        self.job = job
        self.rendering = launch.rendering
        self.namespace: str = launch.rendering["namespace"]
        self.masked = [
            launch.secrets[name]
            for name in (*job.spec.secret_names, *job.secret_variables, ssh.PRIVATE_KEY, PORT_TOKEN)
            if name in launch.secrets and name not in job.unmasked_variables
        ]
        self.masker = Masker(self.masked)
        """For whole texts; each stream needs its own."""
        self.all_up, self.all_resolved = Barrier(), Barrier()
        self.hosts: dict[RunKey, str] = {}
        """Of the tasks that have not ended."""
        self.files = AttemptFiles(context, job)
        self._context = context
        self._has_gathered = False
        self._gathering = asyncio.Lock()
        self._secrets = launch.secrets
        self._users: set[object] = set()
        self._exists = False
        self._adopted = {job.key_of(task) for task in job.tasks if is_adopted and task.not_before is None}
        self._was_begun: bool | None = None
        self._turn = asyncio.Lock()

    @property
    def running(self) -> list[RunKey]:
        return [user for user in self._users if isinstance(user, RunKey)]

    async def gather_files(self) -> None:
        """Merges what the last attempt's tasks saved."""
        async with self._gathering:
            if self.job.has_outputs and not self._has_gathered:
                await off_the_loop(lambda: self.files.saved.begin(plan_in(self.rendering)["areas"]))
                self._has_gathered = True

    def join(self, user: object) -> None:
        self._users.add(user)

    def has_adopted(self, key: RunKey) -> bool:
        return key in self._adopted

    async def may_have_had_a_pod(self, key: RunKey) -> bool:
        """From an earlier leader, who made the attempt's Secret before any."""
        if key not in self._adopted:
            return False
        async with self._turn:
            if self._was_begun is None:
                name = names.attempt_name(key.job_id, key.attempt)
                path = f"/api/v1/namespaces/{self.namespace}/secrets/{name}"
                self._was_begun = await self._context.api.may_exist(path)
            return self._was_begun

    async def create_shared(self) -> None:
        async with self._turn:
            if self._exists:
                return
            if self._context.site.only_namespace is None:
                await self._context.api.create_namespace(self.namespace)
            await self._prepare_the_volume()
            await self.create(self.rendering["shared"])
            self._exists = True

    async def _prepare_the_volume(self) -> None:
        context, job = self._context, self.job
        if job.attempt > 1 and "cut_off" in self.rendering and has_volume(context.site.settings, job):
            volume = Volume(context.site, context.api, context.cluster, context.stores)
            try:
                await volume.leave_behind(job, self.rendering["cut_off"])
                # It may have run with no volume until now.
                saved = self.files.saved
                if stored := await off_the_loop(saved.stored_checkpoints):
                    await volume.receive(job, self.rendering["cut_off"], as_tar(stored.entries, stored.open))
                    await off_the_loop(saved.let_go_of_checkpoints)
            except Conflict as error:
                raise Unavailable(str(error)) from None

    async def leave(self, user: object) -> None:
        """The last to leave deletes what they shared, so a job that has ended has left nothing."""
        self._users.discard(user)
        async with self._turn:
            if not self._users:
                self._exists = False
                await self.delete(self.rendering["shared"])

    async def create(self, manifests: Iterable[Manifest]) -> None:
        programs = await asyncio.to_thread(masks.programs, self.masked) if masks.is_needed(self.job) else {}
        revealed = (secrets.revealed(each, self.job, {**self._secrets, **programs}) for each in manifests)
        await _all(map(self._context.api.create, revealed))

    async def delete(self, manifests: Iterable[Manifest]) -> None:
        paths = (f"{path_of(each)}/{each['metadata']['name']}" for each in manifests)
        await _all(map(self._context.api.delete, paths))


async def _all(steps: Iterable[Awaitable[None]]) -> None:
    """None is still under way when it raises."""
    for outcome in await asyncio.gather(*steps, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
