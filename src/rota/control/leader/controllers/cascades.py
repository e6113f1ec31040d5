"""Keeps a job from starting against an unfinished request to its group, and finishes abandoned requests."""

import time
from collections.abc import Callable, Sequence

from rota.control.jobs import cascade
from rota.control.jobs.cascade import Cascades
from rota.control.leader.controllers.base import Controller, Pass
from rota.control.leader.worker import Worker
from rota.lifecycle.model import Job, Placement
from rota.store.db.database import Database
from rota.store.jobs import cascades

_ABANDONED_AFTER = 1.0
"""A cascade that has not moved for this many seconds is taken to have lost its caller."""


class CascadeController(Worker, Controller):
    _cascades: Cascades

    def __init__(self, database: Database, on_change: Callable[[Sequence[str]], None]) -> None:
        super().__init__()
        self._database, self._on_change = database, on_change
        self._watched: dict[str, tuple[list[cascades.Cascade], float]] = {}
        """Each top-level job maps to its cascades as they were last seen, and when to take them over."""

    def reconcile(self, current: Pass, jobs: Sequence[Job]) -> None:
        self._cascades = Cascades(current.changes, current.now)
        for job in jobs:
            if not job.has_tasks and (root := self._cascades.busy_root(job)):
                self.work_queue.enqueue([root])

    def reserve(self, job: Job, placements: list[Placement], now: float) -> bool:
        return self._stops(job)

    def may_begin(self, current: Pass, job: Job) -> bool:
        if self._cascades.changes is not current.changes:
            self._cascades = Cascades(current.changes, current.now)
        return not self._stops(job)

    def work_on(self, key: str) -> float | None:
        with self._database.read() as connection:
            pending = [each for each in cascades.load(connection).values() if each.root == key]
        earlier, due = self._watched.pop(key, ([], 0.0))
        if not pending:
            return None
        if pending != earlier:
            due = time.time() + _ABANDONED_AFTER
        if time.time() < due:
            self._watched[key] = pending, due
            return due
        while not self._is_closed and cascade.advance(self._database, key, self._on_change):
            pass
        return None

    def _stops(self, job: Job) -> bool:
        state = job.state
        self._cascades.catch_up(job)
        return job.state != state
