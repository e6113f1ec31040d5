"""Recent jobs as they were last stored. Reading one back costs more than all else that is done with it."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from rota.lifecycle.model import Job, Task

_MOST_JOBS = 2000
_MOST_DONE = 200
_MOST_TASKS = 16
_Item = TypeVar("_Item", Job, Task)


def _copy(item: _Item) -> _Item:
    twin = object.__new__(type(item))
    twin.__dict__ = item.__dict__.copy()
    return twin


def twin_of(job: Job) -> Job:
    twin = _copy(job)
    twin.tasks, twin.new_events = [_copy(task) for task in job.tasks], []
    return twin


class RecentJobs:
    """Only for a database that no other server writes to."""

    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._uncommitted: dict[str, Job] = {}
        self._done: deque[str] = deque()
        self._lock = threading.Lock()

    @contextmanager
    def in_step(self) -> Iterator[None]:
        """Around a write transaction, so that nobody sees anything of it before it is committed."""
        with self._lock:
            try:
                yield
            except BaseException:
                self._jobs = {}
                raise
            else:
                for job in self._uncommitted.values():
                    self._publish(job)
            finally:
                self._uncommitted = {}

    def get(self, id: str) -> Job | None:
        job = self._jobs.get(id)
        return job and twin_of(job)

    def peek(self, id: str) -> Job | None:
        """Only to be read. It is the same object for as long as the job is not stored again."""
        return self._jobs.get(id)

    def keep(self, job: Job) -> None:
        """It is not changed afterwards."""
        self._jobs.pop(job.id, None)
        self._uncommitted[job.id] = job

    def _publish(self, job: Job) -> None:
        # A federated job's accord is changed in place, and a removed job is purged behind its back.
        # An approval is checked against what the database holds.
        if job.pact or job.approval or job.removed_at is not None or len(job.tasks) > _MOST_TASKS:
            return
        self._jobs[job.id] = job
        if job.is_final:
            self._done.append(job.id)
        if len(self._done) > _MOST_DONE:
            self._jobs.pop(self._done.popleft(), None)
        if len(self._jobs) > _MOST_JOBS:
            del self._jobs[next(iter(self._jobs))]
