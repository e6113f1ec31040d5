"""Makes, scores and counts the trials of sweeps. Each step is stored, so another leader can take over."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rota.control.leader.controllers.base import Controller
from rota.control.leader.controllers.objectives import Objectives
from rota.control.leader.controllers.trial_scores import TrialScorer
from rota.control.leader.worker import Worker
from rota.errors import RotaError, Unavailable
from rota.lifecycle import requests, setbacks, sweeps
from rota.lifecycle.model import Job, new_id
from rota.lifecycle.reasons import Reason
from rota.lifecycle.status import SweepStatus, TrialStatus
from rota.lifecycle.sweeps import Assessment
from rota.store.db.lease import LeaseTerm
from rota.store.jobs import children, inputs
from rota.store.jobs.unit_of_work import UnitOfWork, job_snapshot, job_transaction
from rota.store.stores import Stores
from rota.wire import FINAL_STATES

if TYPE_CHECKING:
    from rota.control.leader.controllers.search import Search

_log = logging.getLogger(__name__)
_CHECK_EVERY = 5
"""Running trials are checked for early stopping at this multiple of the storage's `linger`."""
_MAX_PER_STEP = 200
_LONG_QUEUE, _PAUSE = 100, 0.1
"""While this many trials are queued, none waits for the next step, so steps are rarer and larger."""


@dataclass
class _Memory:
    scorer: TrialScorer
    search: "Search | None"
    paused_until: float = 0


class SweepController(Worker, Controller):
    def __init__(self, stores: Stores, term: LeaseTerm, on_change: Callable[[list[str]], None]) -> None:
        super().__init__()
        self._stores, self._term, self._on_change = stores, term, on_change
        self._memories: dict[str, _Memory] = {}
        self._objectives = Objectives(stores)

    def notice(self, jobs: Sequence[Job]) -> None:
        ids = {job.id for job in jobs if job.kind == "sweep" and job.state in ("running", "stopping")}
        ids |= {job.uncounted_by for job in jobs if job.uncounted_by and job.is_final and job.kind == "trial"}
        # A paused sweep has a timer, so the thread need not wake for it.
        if due := [id for id in ids if not self._pause_left(id)]:
            self.work_queue.enqueue(due)

    def failed(self, key: str, error: Exception) -> None:
        """Records the error on its sweep, which shows it until the next step."""
        if isinstance(error, Unavailable):
            super().failed(key, error)
            return
        _log.error("cannot work on the sweep %s; trying again", key, exc_info=error, extra={"job": key})
        cause = str(error) if isinstance(error, RotaError) else setbacks.internal_error(error).text
        with suppress(Unavailable), job_transaction(self._stores.database) as changes:
            for sweep in changes.load([key]):
                sweep.blocked_by = None if sweep.is_final else f"{cause}; trying again"

    def work_on(self, key: str) -> float | None:
        if left := self._pause_left(key):
            return time.time() + left
        # The memory is put back only once the step is stored, since the step changes it.
        memory = self._memories.pop(key, None)
        with job_snapshot(self._stores.database) as snapshot:
            found = snapshot.load([key])
            if not found or (sweep := found[0]).is_final or sweep.inputs_pending or sweep.state == "review":
                return None
            plan, states = sweeps.plan_of(sweep), children.unqueued_states(snapshot.connection, key)
            ended = snapshot.load([id for id in states if states[id] in FINAL_STATES][:_MAX_PER_STEP])
            running = snapshot.load(id for id in states if plan.early_stopping and states[id] == "running")
        memory, status = memory or self._restore(sweep), SweepStatus.of(sweep)
        uncounted = status.made - status.ended
        assessments = memory.scorer.assess(sweep, ended, running)
        for trial in ended:
            _tell_the_search(sweep, memory, trial, assessments[trial.id])
        for trial in running:
            if not (each := assessments[trial.id]).stops and each.rungs == list(TrialStatus.of(trial).rungs):
                del assessments[trial.id]
        failed = sum(state == "failed" for state in states.values())
        count = min(sweeps.trials_to_make(sweep, uncounted - len(ended), failed), _MAX_PER_STEP)
        choose = memory.search.ask if memory.search else plan.grid_point
        points = [choose(number) for number in range(status.made, status.made + count)]
        if assessments or points or not uncounted or sweep.blocked_by:
            sweep = self._commit(key, assessments, ended, points)
        if not sweep.is_final and SweepStatus.of(sweep).made == status.made + count:
            self._memories[key] = memory
            if uncounted - len(states) > _LONG_QUEUE and len(ended) < _MAX_PER_STEP:
                memory.paused_until = time.monotonic() + _PAUSE
                return time.time() + _PAUSE
        is_watching = plan.early_stopping and sweep.state == "running"
        return time.time() + self._stores.storage.linger * _CHECK_EVERY if is_watching else None

    def _pause_left(self, id: str) -> float:
        memory = self._memories.get(id)
        return max(memory.paused_until - time.monotonic(), 0) if memory else 0

    def _restore(self, sweep: Job) -> _Memory:
        plan = sweeps.plan_of(sweep)
        with self._stores.database.read() as connection:
            needs_history = plan.early_stopping or plan.search == "tpe"
            earlier = children.children(connection, sweep.id) if needs_history else []
        memory = _Memory(TrialScorer(self._objectives, plan, earlier), None)
        if plan.search != "grid":
            from rota.control.leader.controllers.search import Search

            memory.search = Search(plan)
            for row in (row for row in earlier if row.uncounted_by is None):
                loss = None if row.score is None or row.state == "failed" else sweeps.loss_of(plan, row.score)
                memory.search.tell(row.status.number, row.status.params, loss)
        return memory

    def _commit(
        self, id: str, assessments: dict[str, Assessment], ended: list[Job], points: list[dict[str, Any]]
    ) -> Job:
        """Stores one step, and returns the sweep. It makes no trials if the sweep has stopped meanwhile."""
        with job_transaction(self._stores.database) as changes:
            self._term.fence(changes.connection)
            now, (sweep,) = time.time(), changes.load([id])
            sweep.blocked_by = None
            for trial in changes.load(assessments):
                sweeps.record(trial, assessment := assessments[trial.id])
                if assessment.stops and trial.state == "running":
                    sweeps.stop_early(trial, assessment, now)
            for trial in (counted := changes.load(each.id for each in ended)):
                sweeps.count(sweep, trial, assessments[trial.id])
            _cancel_if_given_up(changes, sweep, now)
            if sweep.state == "running" and not sweeps.lacks_its_metric(sweep):
                sweep.started_at = sweep.started_at or now
                trials = [sweeps.make_trial(sweep, new_id(), point, now) for point in points]
                changes.add([(trial, None) for trial in trials])
                inputs.hand_down(changes.connection, trials)
            best = changes.load([found["id"]] if (found := sweep.status.best_trial) else [])
            sweeps.conclude(sweep, next(iter(best), None), now)
        # A trial that has been counted needs no further pass, unless it is now due to be purged.
        settled = {trial.id for trial in counted if trial.removed_at is None}
        self._on_change([each for each in changes.changed if each not in settled])
        return sweep


def _tell_the_search(sweep: Job, memory: _Memory, trial: Job, assessment: Assessment) -> None:
    if memory.search:
        sweeps.record(trial, assessment)
        score, status = None if trial.state == "failed" else trial.score, TrialStatus.of(trial)
        loss = None if score is None else sweeps.loss_of(sweeps.plan_of(sweep), score)
        memory.search.tell(status.number, status.params, loss)


def _cancel_if_given_up(changes: UnitOfWork, sweep: Job, now: float) -> None:
    if sweeps.lacks_its_metric(sweep):
        why = "its sweep's first trials reported no metric"
    elif sweeps.is_over_budget(sweep):
        why = "its sweep has had too many failures"
    else:
        return
    # The end of these trials brings on the next step, which cancels more.
    for trial in changes.load(children.uncounted(changes.connection, sweep.id)[:_MAX_PER_STEP]):
        requests.end_early(trial, Reason("sweep_gave_up", why), now)
