"""Creates a batch's objects before its first pod, and deletes them after its last.

A request to create a pod can land after its attempt has ended, if it went unanswered or came from an earlier
leader. A pod with a Secret of its own cannot start then, since the Secret is gone. A batch's Secret may still
be there, so such an attempt leaves a tombstone, which a late pod reads before it runs anything.
"""

import asyncio

from rota.backends.kubernetes.client.api import object_path
from rota.backends.kubernetes.context import Context
from rota.backends.kubernetes.render import batches, secrets
from rota.backends.kubernetes.settings import Manifest
from rota.lifecycle.model import Job


class Batch:
    def __init__(self, context: Context, objects: list[Manifest], all_joined: asyncio.Event) -> None:
        """`all_joined` is set once a new leader has seen every live attempt, and so every member."""
        self.name: str = objects[0]["metadata"]["name"]
        self.members: set[tuple[str, int]] = set()
        """Members are the attempts that need the objects, each as a job id and a number."""
        self._context, self.objects, self._all_joined = context, objects, all_joined
        self._secret = objects[0]
        self._exists = self.is_deleted = False
        self._was_begun: bool | None = None
        self._lock = asyncio.Lock()

    async def was_begun(self) -> bool:
        """Returns whether an earlier leader made the Secret, which comes before any pod."""
        async with self._lock:
            if self._was_begun is None:
                self._was_begun = await self._context.api.may_exist(object_path(self._secret))
            return self._was_begun

    async def create(self, job: Job) -> None:
        async with self._lock:
            if self._exists:
                return
            self.is_deleted = False
            await self._context.ensure_namespace(job)
            scripts = batches.startup_scripts()
            await self._context.api.create_all(secrets.revealed(each, job, scripts) for each in self.objects)
            self._exists = True

    async def leave(self, job: Job, *, may_get_a_late_pod: bool) -> None:
        """Removes a member. The last one deletes the objects, so that ended jobs leave nothing."""
        async with self._lock:
            self.members.discard((job.id, job.attempt))
            if not self.members and self._all_joined.is_set():
                self._exists = False
                await self._context.api.delete_all(self.objects)
                self.is_deleted = True
            elif may_get_a_late_pod and (uid := await self._context.api.uid_of(object_path(self._secret))):
                await self._context.api.create(batches.tombstone(job, self._secret, uid))
