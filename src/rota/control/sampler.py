"""Samples running tasks: what they use, whether they are idle, and what their logs have gained."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence

from sqlalchemy import select

from rota.backends.protocol import Backend, Sample
from rota.control import idleness, series
from rota.control.settings import MonitoringSettings
from rota.control.worker import Worker
from rota.lifecycle import attempts, groups
from rota.lifecycle.model import Job, RunKey
from rota.store.jobs import changing
from rota.store.lease import Term
from rota.store.metrics import Stream
from rota.store.stores import Stores
from rota.store.tables import jobs as jobs_table
from rota.text import format_duration, plural

_log = logging.getLogger(__name__)
_KEY = "samples"
_STORED = ("cpu", "memory", "gpu", "gpu_memory")
_SLOW_ANSWER = 10.0

_Sizes = dict[Stream, int]


class Sampler(Worker):
    def __init__(
        self,
        stores: Stores,
        backend: Backend,
        term: Term,
        settings: MonitoringSettings,
        on_change: Callable[[list[str]], None],
        clock: Callable[[], float] = time.monotonic,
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
        self._clock = clock
        # After a longer gap, a burst of work would vanish in a sample's mean.
        longest_gap = 3 * settings.every + _SLOW_ANSWER
        self._gpus = idleness.Stretches[RunKey](longest_gap)
        self._unused = idleness.Stretches[str](longest_gap)
        self._due_at = self._alarm = 0.0

    def notice(self, jobs: Sequence[Job]) -> None:
        was_resting = not self._running
        for job in jobs:
            is_partly_up = job.state == "starting" and any(task.state == "running" for task in job.tasks)
            if is_partly_up or (job.has_live_attempt and job.state == "running"):
                self._running[job.id] = job
            else:
                self._running.pop(job.id, None)
        if was_resting and self._running and self._clock() > self._due_at:
            self._due_at = self._clock() + self._settings.every
            self.inbox.touch([_KEY])
        elif self._running and self._alarm > time.time() + self._settings.every:
            # The wall clock, which alarms follow, has stepped back.
            self.inbox.touch([_KEY])

    def work_on(self, key: str) -> float | None:
        if self._clock() >= self._due_at:
            if not (jobs := list(self._running.values())):
                return None
            sizes = {job.id: series.sizes_of(self._stores, job) for job in jobs}
            self._record([job for job in jobs if job.state == "running"], sizes)
            for job in jobs:
                # A task may print metrics faster than they can be read.
                self._look_at_logs(job, sizes[job.id], seconds=self._settings.every / len(jobs))
            self._due_at = self._clock() + self._settings.every
        self._alarm = time.time() + self._due_at - self._clock()
        return self._alarm

    def _look_at_logs(self, job: Job, sizes: _Sizes, seconds: float) -> None:
        limit = self._settings.log_limit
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

    def _record(self, jobs: list[Job], sizes: Mapping[str, _Sizes]) -> None:
        samples, now = self._sample(jobs), time.time()
        rows = [
            {"job": job.seq, "attempt": job.attempt, "task": task.name, "second": second}
            | {name: getattr(sample, name) for name in _STORED}
            for job in jobs
            for second in [round(now - (job.attempt_started_at or now), 3)]
            for task in job.tasks
            if (sample := samples.get(job.key_of(task)))
        ]
        warnings = self._idle_gpus(jobs, samples)
        watched = {job.id: job.attempt for job in jobs if job.spec.idle_timeout}
        if not (rows or watched):
            return
        with changing(self._stores.database) as changes:
            self._term.fence(changes.connection)
            running = set(
                changes.connection.scalars(select(jobs_table.c.seq).where(jobs_table.c.state == "running"))
            )
            changes.insert("samples", [row for row in rows if row["job"] in running])
            for job in changes.load(warnings):
                job.note(now, "warning", warnings[job.id])
                groups.change(job, idle_gpus=warnings[job.id])
            # As they are stored, since any replica may have just noted their use.
            current = [job for job in changes.load(watched) if job.attempt == watched[job.id]]
            self._end_the_unused(current, samples, sizes, now)
        if changes.changed:
            self._on_change(changes.changed)

    def _sample(self, jobs: list[Job]) -> Mapping[RunKey, Sample]:
        try:
            return self._backend.sample(jobs)
        except Exception:
            # The logs must be looked at all the same, and this turn must count as unknown.
            _log.exception("cannot sample the tasks")
            return {}

    def _idle_gpus(self, jobs: list[Job], samples: Mapping[RunKey, Sample]) -> dict[str, str]:
        """Returns a warning for each job that is due one. It is said once for each stretch."""
        idle = dict.fromkeys(key for key, sample in samples.items() if idleness.has_idle_gpus(sample))
        by_id, now, warnings = {job.id: job for job in jobs}, self._clock(), {}
        for key, stretch in self._gpus.see(idle, now).items():
            if (lasted := now - stretch.began) >= self._settings.gpu_idle_after and not stretch.is_told:
                stretch.is_told = True
                held = plural(by_id[key.job_id].spec.roles[key.role].resources.gpu, "GPU")
                warnings[key.job_id] = (
                    f"{key.task} holds {held}, and has left that idle for {format_duration(lasted)}"
                )
        return warnings

    def _end_the_unused(
        self, jobs: list[Job], samples: Mapping[RunKey, Sample], sizes: Mapping[str, _Sizes], now: float
    ) -> None:
        quiet = {job.id: job for job in jobs if not idleness.is_at_work(job, samples)}
        unknown = {id: idleness.what_is_unknown(job, samples) for id, job in quiet.items()}
        marks = {id: (job.attempt, job.used_at, sizes[id], unknown[id]) for id, job in quiet.items()}
        for id, stretch in self._unused.see(marks, at := self._clock()).items():
            if at - stretch.began < (quiet[id].spec.idle_timeout or 0):
                continue
            if unknown[id] is None:
                attempts.stop_unused(quiet[id], now)
            elif not stretch.is_told:
                stretch.is_told = True
                advice = f"so `idle_timeout` does not end it; if it is unused, `rota cancel {id}`"
                quiet[id].note(now, "warning", f"Rota cannot measure {unknown[id]}, {advice}")
