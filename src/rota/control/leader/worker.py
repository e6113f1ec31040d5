"""A worker is a thread of the leader that does slow work, so that the reconciler need not wait for it."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence

from rota import threads
from rota.control.leader.work_queue import WorkQueue
from rota.lifecycle.model import Job

_RETRY_SECONDS = 2.0


class Worker(ABC):
    def __init__(self) -> None:
        self.work_queue = WorkQueue()
        self._is_closed = False

    def start(self) -> None:
        threads.keep_running(type(self).__name__.lower(), self._run)

    def close(self) -> None:
        """Stops the thread. The next leader redoes unfinished work."""
        self._is_closed = True
        self.work_queue.enqueue()

    def notice(self, jobs: Sequence[Job]) -> None:  # noqa: B027 - a worker need not follow jobs
        """The reconciler's thread calls this with the jobs of each pass."""

    @abstractmethod
    def work_on(self, key: str) -> float | None:
        """Handles one key of the work queue. Returns when to do so again, if nothing else happens."""

    def failed(self, key: str, error: Exception) -> None:
        """Reports an error of `work_on`, which is then called again."""
        threads.record_failure(type(self).__name__.lower(), error)

    def _run(self) -> None:
        while not self._is_closed:
            for key in self.work_queue.take():
                try:
                    with threads.busy():
                        again_at = None if self._is_closed else self.work_on(key)
                except Exception as error:
                    self.failed(key, error)
                    again_at = time.time() + _RETRY_SECONDS
                self.work_queue.requeue_at(key, again_at)
