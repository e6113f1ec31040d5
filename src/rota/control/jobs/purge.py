"""Does `rota rm --purge`: deletes a job for good, without waiting for its retention."""

import asyncio
import time
from concurrent.futures import Future

from anyio.to_thread import run_sync

from rota.control.cluster.job_sizes import measure
from rota.control.context import Context
from rota.control.identity.permissions import Caller
from rota.control.jobs.actions import Actions
from rota.errors import Conflict, Unavailable
from rota.store.jobs import purge, queries, space
from rota.text import format_bytes

_POLL_SECONDS = 1.0


class Purge:
    """Call `remove` and then `finish`. If the purge is given up before `start`, the job is only removed."""

    def __init__(self, context: Context, caller: Caller, reference: str) -> None:
        self._context, self._caller, self._database = context, caller, context.stores.database
        with self._database.read() as connection:
            self.id: str = queries.find(connection, reference, removed=None).id
        self._family = space.family_of(self.id)
        self.freed = 0
        self._was_open = False
        self._ids: list[str] = []
        self._uploads: list[str] = []
        self._digests: list[str] = []

    def remove(self, *, force: bool) -> None:
        """Measures the job and then removes it. With no retention, it is deleted as soon as it is removed."""
        self._measure()
        Actions(self._context, self._caller, self.id).remove(force=force, again=True)

    async def finish(self) -> None:
        """Waits for the job to stop, and then for its files to be deleted."""
        changes = self._context.changes
        with changes.listening(self.id) as listener:
            while not await run_sync(self.has_stopped):
                if changes.is_closed:
                    raise Unavailable(f"the server stops, and job {self.id} is only removed; purge it again")
                await listener.wait(_POLL_SECONDS)
        deleting = asyncio.wrap_future(await run_sync(self.start))
        while not (await asyncio.wait([deleting], timeout=_POLL_SECONDS))[0]:
            if changes.is_closed:
                raise Unavailable(f"the server stops; the next one finishes the purge of job {self.id}")
        try:
            deleting.result()
        except OSError as error:
            message = f"cannot delete all of job {self.id} yet, and will try again: {error}"
            raise Unavailable(message) from None

    def has_stopped(self) -> bool:
        with self._database.read() as connection:
            # A job that someone has restored meanwhile is refused by `start`.
            return not space.is_stopping(connection, self.id)

    def start(self) -> Future[None]:
        if self._was_open:
            self._measure()
        with self._database.write() as connection:
            if not space.are_all_removed(connection, self._family):
                raise Conflict(f"job {self.id} was restored meanwhile, so it is not purged")
            purge.begin_all(connection, self._family)
            space.make_due(connection, self._uploads, time.time())
            self._caller.audit(connection, "job.purge", self.id, format_bytes(self.freed))
        return self._context.retention.finish_now(self._ids, self._digests)

    def _measure(self) -> None:
        stores, family = self._context.stores, self._family
        changing = sum(size for _, size in measure(stores, self._context.backends, family))
        with self._database.read() as connection:
            members = space.members(connection, family)
            if not members:
                return
            self._ids = [row.id for row in members]
            self._was_open = any(row.ended_at is None for row in members)
            self._uploads = space.uploads_for(connection, family)
            self._digests = [*space.tree_digests(connection, family), *self._uploads]
            kept = space.kept_bytes(connection, family)
        going = space.only_used_by(family, self._uploads)
        self.freed = kept + changing + space.stored_bytes(self._database, stores.storage, going, alone=True)
