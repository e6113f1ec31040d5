"""Looks at running tasks now and then: what they use, their idle GPUs, and what their logs have gained."""

import time
from collections.abc import Callable, Sequence

from sqlalchemy import select

from rota.backends.protocol import Backend
from rota.control import series
from rota.control.settings import MonitoringSettings
from rota.control.worker import Worker
from rota.lifecycle import attempts
from rota.lifecycle.model import Job, RunKey
from rota.store.jobs import changing
from rota.store.lease import Term
from rota.store.stores import Stores
from rota.store.tables import jobs as jobs_table
from rota.text import format_duration, plural

_KEY = "samples"
_BUSY_CPUS = 0.2
_IDLE_PERCENT = 5


class Sampler(Worker):
    def __init__(
        self,
        stores: Stores,
        backend: Backend,
        term: Term,
        settings: MonitoringSettings,
        on_change: Callable[[list[str]], None],
    ) -> None:
        super().__init__()
        self._stores, self._backend, self._term, self._settings, self._on_change = (
            stores,
            backend,
            term,
            settings,
            on_change,
        )
        self._running: dict[str, Job] = {}
        self._idle_since: dict[RunKey, float] = {}
        self._due_at = 0.0

    def notice(self, jobs: Sequence[Job]) -> None:
        was_resting = not self._running
        for job in jobs:
            is_partly_up = job.state == "starting" and any(task.state == "running" for task in job.tasks)
            if is_partly_up or (job.has_live_attempt and job.state == "running"):
                self._running[job.id] = job
            else:
                self._running.pop(job.id, None)
        if was_resting and self._running and time.time() > self._due_at:
            self._due_at = time.time() + self._settings.every
            self.inbox.touch([_KEY])

    def work_on(self, key: str) -> float | None:
        if (now := time.time()) < self._due_at:
            return self._due_at
        if jobs := list(self._running.values()):
            self._record([job for job in jobs if job.state == "running"], now)
            for job in jobs:
                # A task may print metrics faster than they can be read.
                self._look_at_logs(job, seconds=self._settings.every / len(jobs))
            self._due_at = time.time() + self._settings.every
        return self._due_at if self._running else None

    def _look_at_logs(self, job: Job, seconds: float) -> None:
        sizes, limit = series.sizes_of(self._stores, job), self._settings.log_limit
        floods = [each.task for each, size in sizes.items() if each.attempt == job.attempt and size > limit]
        if not floods:
            series.store_new_points(self._stores, job, sizes, seconds)
            return
        with changing(self._stores.database) as changes:
            self._term.fence(changes.connection)
            for current in changes.load([job.id]):
                if current.attempt == job.attempt:
                    attempts.stop_flood(current, floods[0], limit, time.time())
        self._on_change([job.id])

    def _record(self, jobs: list[Job], now: float) -> None:
        used, idle_since = self._backend.sample(jobs), {}
        rows, warnings, busy = [], {}, set()
        for job, task in [(each, task) for each in jobs for task in each.tasks]:
            if (sample := used.get(key := job.key_of(task))) is None:
                continue
            second = round(now - (job.attempt_started_at or now), 3)
            rows.append(
                {
                    "job": job.seq,
                    "attempt": job.attempt,
                    "task": task.name,
                    "second": second,
                    **sample._asdict(),
                }
            )
            if job.spec.idle_timeout and (sample.cpu >= _BUSY_CPUS or (sample.gpu or 0) >= _IDLE_PERCENT):
                busy.add(job.id)
            if sample.gpu is not None and sample.gpu < _IDLE_PERCENT:
                idle_since[key] = self._idle_since.get(key, now)
                if (idle := now - idle_since[key]) >= self._settings.gpu_idle_after:
                    held = plural(job.spec.roles[task.role].resources.gpu, "GPU")
                    warnings[job.id] = (
                        f"{task.name} holds {held}, and has left that idle for {format_duration(idle)}"
                    )
                    # It is said once for each stretch.
                    idle_since[key] = float("inf")
        self._idle_since = idle_since
        if not rows:
            return
        with changing(self._stores.database) as changes:
            self._term.fence(changes.connection)
            running = set(
                changes.connection.scalars(select(jobs_table.c.seq).where(jobs_table.c.state == "running"))
            )
            changes.insert("samples", [row for row in rows if row["job"] in running])
            for job in changes.load(busy):
                job.used_at = now
            for job in changes.load(warnings):
                job.note(now, "warning", warnings[job.id])
        if warnings:
            self._on_change(list(warnings))
