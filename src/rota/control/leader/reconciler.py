"""Runs the leader's main loop: makes a pass over each batch of the work queue, and isolates failing jobs.

After an unexpected error, the jobs of the batch are taken one at a time. A job that meets the error again is
tried alone from then on, so that it delays no other.
"""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from rota import threads
from rota.control.leader.backoff import Backoff
from rota.control.leader.passes import Passes
from rota.control.leader.work_queue import Batch, WorkQueue
from rota.errors import Unavailable
from rota.lifecycle.facts import Fact

_log = logging.getLogger(__name__)
_MAX_TRIES = 5
_REMEMBER_TRIES_FOR = 60.0


class Reconciler:
    def __init__(
        self, work_queue: WorkQueue, lead: Callable[[], Passes], clock: Callable[[], float] = time.time
    ) -> None:
        """`lead` takes over the backend. It is called on the reconciler's thread, and again if it fails."""
        self.work_queue, self._lead, self._clock = work_queue, lead, clock
        self._passes: Passes | None = None
        self._thread: threading.Thread | None = None
        self._needs_recovery = True
        self._closing = threading.Event()
        self._isolated: Batch = {}
        """Each job whose pass fails maps to the facts that it has yet to take."""
        self._backoffs: dict[str, Backoff] = {}

    def start(self, after: "Reconciler | None") -> None:
        self._former = after
        self._thread = threads.keep_running("reconciler", self._run)

    def start_over(self) -> None:
        """Reads everything from the store again, since changes may have been missed."""
        self._needs_recovery = True
        self.work_queue.enqueue()

    def close(self) -> None:
        self._closing.set()
        self.work_queue.enqueue()

    def join(self) -> None:
        if self._thread:
            self._thread.join()

    def turn(self, *, wait: bool = True) -> None:
        """Handles one batch of the work queue. If it raises, the batch is back in the queue."""
        batch: Batch = {}
        try:
            with threads.busy():
                self._recovered()
            batch = self.work_queue.take(wait=wait)
            if not self._closing.is_set():
                with threads.busy():
                    self._handle(batch)
        except BaseException:
            self._needs_recovery = True
            self.work_queue.report([fact for facts in batch.values() for fact in facts])
            self.work_queue.enqueue(batch)
            raise

    def _run(self) -> None:
        if self._former:
            self._former.join()
            self._former = None
        while not self._closing.is_set():
            self.turn()
        passes, self._passes = self._passes, None
        if passes:
            passes.runner.close()

    def _recovered(self) -> Passes:
        self._passes = self._passes or self._lead()
        if self._needs_recovery:
            self._needs_recovery = False
            self._passes.recover()
        return self._passes

    def _handle(self, batch: Batch) -> None:
        for id in batch.keys() & self._isolated.keys():
            self._isolated[id] += batch.pop(id)
            if (due := self._backoffs[id].due) <= self._clock():
                self._pass_alone(id, self._isolated[id])
            else:
                self.work_queue.requeue_at(id, due)
        if error := self._error_of(partial(self._pass, batch)):
            _log.error("a pass was rolled back, and its jobs are taken one at a time", exc_info=error)
            # An error in a pass over no job is no job's fault, so it is raised.
            self._pass({}, self._recovered(), schedules=False)
            for id, facts in batch.items():
                self._pass_alone(id, facts)
            self._pass({}, self._recovered())

    def _pass(self, batch: Batch, passes: Passes, *, schedules: bool = True) -> None:
        starts = passes.decide(batch, schedules=schedules)
        if starts and (error := self._error_of(partial(Passes.begin, starts=starts))):
            _log.error("new attempts were rolled back, and are stored one at a time", exc_info=error)
            for start in starts:
                if error := self._error_of(partial(Passes.begin, starts=[start])):
                    self._isolate(start.job.id, [], error)

    def _pass_alone(self, id: str, facts: list[Fact]) -> None:
        if error := self._error_of(partial(self._pass, {id: facts}, schedules=False)):
            self._isolate(id, facts, error)
        else:
            self._isolated.pop(id, None)

    def _error_of(self, step: Callable[[Passes], None]) -> Exception | None:
        """Runs the step, and returns the unexpected error that it raised, if any."""
        passes = self._recovered()
        try:
            step(passes)
        except Unavailable:
            raise
        except Exception as error:
            self._needs_recovery = True
            return error
        return None

    def _isolate(self, id: str, facts: list[Fact], error: Exception) -> None:
        _log.error("cannot move job %s on; trying it alone", id, exc_info=error, extra={"job": id})
        now = self._clock()
        # A job may pass alone and then fail as it starts, so its tries are remembered for a while.
        self._backoffs = {
            key: each
            for key, each in self._backoffs.items()
            if key in self._isolated or each.due + _REMEMBER_TRIES_FOR > now
        }
        self._isolated.setdefault(id, facts)
        (backoff := self._backoffs.setdefault(id, Backoff())).failed(now)
        assert self._passes
        if self._passes.put_off(id, facts, error, backoff, is_last=backoff.tries >= _MAX_TRIES):
            backoff.due = now
        self.work_queue.requeue_at(id, backoff.due)
