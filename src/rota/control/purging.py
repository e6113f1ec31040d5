"""Does `rota rm --purge`: deletes a job for good, without waiting for its retention."""

import time
from concurrent.futures import Future

from sqlalchemy import exists, select

from rota.control.access import Caller
from rota.control.actions import Actions
from rota.control.engine import Engine
from rota.control.measuring import measure
from rota.errors import Conflict
from rota.store import purge, queries, space
from rota.store.tables import jobs
from rota.text import format_bytes


class Purge:
    """Call its methods in order. If the purge is given up before `start`, the job is only removed."""

    def __init__(self, engine: Engine, caller: Caller, reference: str) -> None:
        self._engine, self._caller, self._database = engine, caller, engine.stores.database
        with self._database.read() as connection:
            self.id: str = queries.find(connection, reference, removed=None).id
        self._family = space.family_of(self.id)
        self.freed = 0
        self._was_open = False
        self._ids: list[str] = []
        self._uploads: list[str] = []
        self._digests: list[str] = []

    def remove(self, *, force: bool) -> None:
        """The job is measured first, since with no retention the janitor deletes it once it is removed."""
        self._measure()
        Actions(self._engine, self._caller, self.id).remove(force=force, again=True)

    def has_stopped(self) -> bool:
        is_open = jobs.c.ended_at.is_(None) | jobs.c.reports_to.is_not(None)
        is_removed = exists().where(jobs.c.id == self.id, jobs.c.removed_at.is_not(None))
        with self._database.read() as connection:
            # A job that someone has restored meanwhile is refused by `start`.
            return not (
                connection.scalar(select(is_removed))
                and connection.scalar(select(exists().where(self._family, is_open)))
            )

    def start(self) -> Future[None]:
        if self._was_open:
            self._measure()
        with self._database.write() as connection:
            if connection.scalar(select(exists().where(self._family, jobs.c.removed_at.is_(None)))):
                raise Conflict(f"job {self.id} was restored meanwhile, so it is not purged")
            purge.begin(connection, self._ids)
            space.make_due(connection, self._uploads, time.time())
            self._caller.did(connection, "job.purge", self.id, format_bytes(self.freed))
        return self._engine.janitor.finish_now(self._ids, self._digests)

    def _measure(self) -> None:
        stores, family = self._engine.stores, self._family
        changing = sum(size for _, size in measure(stores, self._engine.backend, family))
        with self._database.read() as connection:
            members = connection.execute(select(jobs.c.id, jobs.c.ended_at).where(family)).all()
            if not members:
                return
            self._ids = [row.id for row in members]
            self._was_open = any(row.ended_at is None for row in members)
            self._uploads = space.uploads_for(connection, family)
            self._digests = [*connection.scalars(space.trees_of(family)), *self._uploads]
            kept = space.kept_bytes(connection, family)
        going = space.only_used_by(family, self._uploads)
        self.freed = kept + changing + space.stored_bytes(self._database, stores.storage, going, alone=True)
