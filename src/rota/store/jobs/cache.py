"""Keeps recent jobs as they were committed, since reading one back costs more than a pass spends on it."""

import threading
from collections.abc import Iterable

from rota.lifecycle.model import Job

_MAX_JOBS = 2000
_MAX_TASKS = 16


class JobCache:
    """A job is used only if the store has the same `version`, so other servers may write too."""

    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._lock = threading.Lock()

    def has(self, id: str) -> bool:
        return id in self._jobs

    def get(self, id: str, version: int) -> Job | None:
        """Returns a job that the caller must not change."""
        job = self._jobs.get(id)
        return job if job and job.version == version else None

    def keep(self, jobs: Iterable[Job]) -> None:
        """Takes jobs that have been committed, and that nothing changes afterwards."""
        with self._lock:
            for job in jobs:
                self._jobs.pop(job.id, None)
                # A federation status is edited in depth, and an approval is checked against what is stored.
                is_fit = not (job.federation_spec or job.approval) and len(job.tasks) <= _MAX_TASKS
                if is_fit and (job.uncounted_by or not job.is_final):
                    self._jobs[job.id] = job
                if len(self._jobs) > _MAX_JOBS:
                    del self._jobs[next(iter(self._jobs))]
