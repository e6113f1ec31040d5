"""A thread of the leader's that does slow work away from the reconciler."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence

from rota import threads
from rota.control.inbox import Inbox
from rota.lifecycle.model import Job

_RETRY_SECONDS = 2.0


class Worker(ABC):
    def __init__(self) -> None:
        self.inbox = Inbox()
        self._is_closed = False

    def start(self) -> None:
        threads.keep_running(type(self).__name__.lower(), self._run)

    def close(self) -> None:
        """What that cuts short, the next leader does again."""
        self._is_closed = True
        self.inbox.touch()

    @abstractmethod
    def notice(self, jobs: Sequence[Job]) -> None:
        """The reconciler's thread calls this with the jobs of each pass."""

    @abstractmethod
    def work_on(self, key: str) -> float | None:
        """Returns when to look at it again, if nothing else happens."""

    def failed(self, key: str, error: Exception) -> None:
        """Reports an error of `work_on`, which is then called again."""
        threads.record_failure(type(self).__name__.lower(), error)

    def _run(self) -> None:
        while not self._is_closed:
            for key in self.inbox.take():
                try:
                    with threads.busy():
                        alarm = None if self._is_closed else self.work_on(key)
                except Exception as error:
                    self.failed(key, error)
                    alarm = time.time() + _RETRY_SECONDS
                self.inbox.set_alarm(key, alarm)
