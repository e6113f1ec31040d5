"""What the pods of one attempt do together: share objects, and start at once."""

import asyncio
from collections.abc import Awaitable, Iterable

from rota.backends.kubernetes.link.api import path_of
from rota.backends.kubernetes.plan import secrets, ssh
from rota.backends.kubernetes.run.context import Context
from rota.backends.kubernetes.settings import Manifest
from rota.backends.protocol import Launch
from rota.lifecycle.model import Job, RunKey
from rota.spec.models import PORT_TOKEN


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
    def __init__(self, context: Context, job: Job, launch: Launch) -> None:
        self.job = job
        self.rendering = launch.rendering
        self.namespace: str = launch.rendering["namespace"]
        self.masked = [
            launch.secrets[name]
            for name in (*job.spec.secret_names, ssh.PRIVATE_KEY, PORT_TOKEN)
            if name in launch.secrets
        ]
        self.all_up, self.all_resolved = Barrier(), Barrier()
        self.hosts: dict[RunKey, str] = {}
        """Of the tasks that have not ended."""
        self._context = context
        self._secrets = launch.secrets
        self._users: set[object] = set()
        self._exists = False
        self._turn = asyncio.Lock()

    def join(self, user: object) -> None:
        self._users.add(user)

    async def create_shared(self) -> None:
        async with self._turn:
            if self._exists:
                return
            if self._context.site.only_namespace is None:
                await self._context.api.create_namespace(self.namespace)
            await self.create(self.rendering["shared"])
            self._exists = True

    async def leave(self, user: object) -> None:
        """The last to leave deletes what they shared, so a job that has ended has left nothing."""
        self._users.discard(user)
        async with self._turn:
            if not self._users:
                self._exists = False
                await self.delete(self.rendering["shared"])

    async def create(self, manifests: Iterable[Manifest]) -> None:
        revealed = (secrets.revealed(each, self.job, self._secrets) for each in manifests)
        await _all(map(self._context.api.create, revealed))

    async def delete(self, manifests: Iterable[Manifest]) -> None:
        paths = (f"{path_of(each)}/{each['metadata']['name']}" for each in manifests)
        await _all(map(self._context.api.delete, paths))


async def _all(steps: Iterable[Awaitable[None]]) -> None:
    """None is still under way when it raises."""
    for outcome in await asyncio.gather(*steps, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
