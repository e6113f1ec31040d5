"""Samples running tasks: what they use, whether they are idle, and what their logs have gained."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence

from rota.backends.capabilities import Sample, UsageSamples
from rota.backends.protocol import Backend
from rota.control.jobs import metrics
from rota.control.leader.worker import Worker
from rota.control.leader.workers import idleness
from rota.control.settings import MonitoringSettings
from rota.lifecycle import attempts
from rota.lifecycle.model import Job, RunKey
from rota.store.db.lease import LeaseTerm
from rota.store.jobs import queries
from rota.store.jobs.metrics import Stream
from rota.store.jobs.unit_of_work import job_transaction
from rota.store.stores import Stores
from rota.text import format_duration, plural

_log = logging.getLogger(__name__)
_KEY = "samples"
_SLOW_SAMPLE_SECONDS = 10.0

_Sizes = dict[Stream, int]


class Sampler(Worker):
    def __init__(
        self,
        stores: Stores,
        backend: Backend,
        term: LeaseTerm,
        settings: MonitoringSettings,
        on_change: Callable[[list[str]], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        super().__init__()
        self._stores, self._backend, self._term = stores, backend, term
        self._settings, self._on_change = settings, on_change
        self._running: dict[str, Job] = {}
        self._clock = clock
        # After a longer gap, a burst of work would vanish in a sample's mean.
        max_gap = 3 * settings.every + _SLOW_SAMPLE_SECONDS
        self._gpus = idleness.IdlePeriods[RunKey](max_gap)
        self._unused = idleness.IdlePeriods[str](max_gap)
        self._due_at = self._requeue_at = 0.0

    def notice(self, jobs: Sequence[Job]) -> None:
        was_idle = not self._running
        for job in jobs:
            is_partly_up = job.state == "starting" and any(task.state == "running" for task in job.tasks)
            if is_partly_up or (job.has_live_attempt and job.state == "running"):
                self._running[job.id] = job
            else:
                self._running.pop(job.id, None)
        if was_idle and self._running and self._clock() > self._due_at:
            self._due_at = self._clock() + self._settings.every
            self.work_queue.enqueue([_KEY])
        elif self._running and self._requeue_at > time.time() + self._settings.every:
            # The wall clock, which the work queue's timers follow, has stepped back.
            self.work_queue.enqueue([_KEY])

    def work_on(self, key: str) -> float | None:
        if self._clock() >= self._due_at:
            if not (jobs := list(self._running.values())):
                return None
            sizes = {job.id: metrics.sizes_of(self._stores, job) for job in jobs}
            self._record([job for job in jobs if job.state == "running"], sizes)
            for job in jobs:
                # A task may print metrics faster than they can be read.
                self._check_logs(job, sizes[job.id], seconds=self._settings.every / len(jobs))
            self._due_at = self._clock() + self._settings.every
        self._requeue_at = time.time() + self._due_at - self._clock()
        return self._requeue_at

    def _check_logs(self, job: Job, sizes: _Sizes, seconds: float) -> None:
        limit = self._settings.log_limit
        floods = [each.task for each, size in sizes.items() if each.attempt == job.attempt and size > limit]
        if not floods:
            metrics.store_new_points(self._stores, job, sizes, seconds)
            return
        with job_transaction(self._stores.database) as changes:
            self._term.fence(changes.connection)
            for current in changes.load([job.id]):
                if current.attempt == job.attempt:
                    attempts.stop_flood(current, floods[0], limit, time.time())
        self._on_change([job.id])

    def _record(self, jobs: list[Job], sizes: Mapping[str, _Sizes]) -> None:
        samples, now = self._sample(jobs), time.time()
        rows = [
            {"job": job.seq, "attempt": job.attempt, "task": task.name, "second": second}
            | {name: getattr(sample, name) for name in metrics.USAGE_FIELDS}
            for job in jobs
            for second in [round(now - (job.attempt_started_at or now), 3)]
            for task in job.tasks
            if (sample := samples.get(job.key_of(task)))
        ]
        warnings = self._idle_gpus(jobs, samples)
        watched = {job.id: job.attempt for job in jobs if job.spec.idle_timeout}
        if not (rows or watched):
            return
        with job_transaction(self._stores.database) as changes:
            self._term.fence(changes.connection)
            running = queries.running_seqs(changes.connection)
            changes.insert("samples", [row for row in rows if row["job"] in running])
            for job in changes.load(warnings):
                job.note(now, "warning", warnings[job.id])
                job.status.idle_gpus = warnings[job.id]
            # The jobs are loaded again, since any replica may have just noted their use.
            current = [job for job in changes.load(watched) if job.attempt == watched[job.id]]
            self._stop_unused(current, samples, sizes, now)
        if changes.changed:
            self._on_change(changes.changed)

    def _sample(self, jobs: list[Job]) -> Mapping[RunKey, Sample]:
        try:
            return self._backend.sample(jobs) if isinstance(self._backend, UsageSamples) else {}
        except Exception:
            # The logs must still be checked, and this sample must count as unknown.
            _log.exception("cannot sample the tasks")
            return {}

    def _idle_gpus(self, jobs: list[Job], samples: Mapping[RunKey, Sample]) -> dict[str, str]:
        """Returns a warning for each job that is due one. Each idle period gets only one."""
        idle = dict.fromkeys(key for key, sample in samples.items() if idleness.has_idle_gpus(sample))
        by_id, now, warnings = {job.id: job for job in jobs}, self._clock(), {}
        for key, period in self._gpus.update(idle, now).items():
            if (lasted := now - period.began) >= self._settings.gpu_idle_after and not period.has_warned:
                period.has_warned = True
                held = plural(by_id[key.job_id].spec.roles[key.role].resources.gpu, "GPU")
                seconds = format_duration(lasted)
                warnings[key.job_id] = f"{key.task} holds {held}, and has left that idle for {seconds}"
        return warnings

    def _stop_unused(
        self, jobs: list[Job], samples: Mapping[RunKey, Sample], sizes: Mapping[str, _Sizes], now: float
    ) -> None:
        quiet = {job.id: job for job in jobs if not idleness.is_at_work(job, samples)}
        unknown = {id: idleness.what_is_unknown(job, samples) for id, job in quiet.items()}
        signatures = {id: (job.attempt, job.used_at, sizes[id], unknown[id]) for id, job in quiet.items()}
        for id, period in self._unused.update(signatures, at := self._clock()).items():
            if at - period.began < (quiet[id].spec.idle_timeout or 0):
                continue
            if unknown[id] is None:
                attempts.stop_unused(quiet[id], now)
            elif not period.has_warned:
                period.has_warned = True
                advice = f"so `idle_timeout` does not end it; if it is unused, `rota cancel {id}`"
                quiet[id].note(now, "warning", f"Rota cannot measure {unknown[id]}, {advice}")
