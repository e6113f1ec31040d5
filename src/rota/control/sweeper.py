"""Runs the sweeps. All that it decides is stored with the trials, so another leader can take over."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rota.control.judging import Judge
from rota.control.objectives import Objectives
from rota.control.worker import Worker
from rota.errors import RotaError, Unavailable
from rota.lifecycle import groups, requests, setbacks, sweeps
from rota.lifecycle.model import Job, new_id
from rota.lifecycle.reasons import Reason
from rota.lifecycle.sweeps import Verdict
from rota.store import groups as stored
from rota.store import inputs
from rota.store.jobs import Changes, Submission, changing, recall_jobs
from rota.store.lease import Term
from rota.store.stores import Stores
from rota.wire import FINAL_STATES

if TYPE_CHECKING:
    from rota.control.search import Search

_log = logging.getLogger(__name__)
_LOOKS_PER_LINGER = 0.2
_MOST_AT_ONCE = 200
_PLENTY, _REST = 100, 0.1
"""While so many trials wait to start, none waits for the sweeper, and it counts their ends in bulk."""


@dataclass
class _Memory:
    judge: Judge
    search: "Search | None"
    rests_until: float = 0


class Sweeper(Worker):
    def __init__(self, stores: Stores, term: Term, on_change: Callable[[list[str]], None]) -> None:
        super().__init__()
        self._stores, self._term, self._on_change = stores, term, on_change
        self._memories: dict[str, _Memory] = {}
        self._objectives = Objectives(stores)

    def notice(self, jobs: Sequence[Job]) -> None:
        own = [job.id for job in jobs if job.kind == "sweep" and job.state in ("running", "stopping")]
        ended = [job.reports_to for job in jobs if job.kind == "trial" and job.is_final and job.reports_to]
        if own or ended:
            self.inbox.touch([*own, *ended])

    def failed(self, key: str, error: Exception) -> None:
        """The error stays with its sweep, which says so until its next step."""
        if isinstance(error, Unavailable):
            super().failed(key, error)
            return
        _log.error("cannot work on the sweep %s; trying again", key, exc_info=error, extra={"job": key})
        cause = str(error) if isinstance(error, RotaError) else setbacks.internal_error(error).text
        with suppress(Unavailable), changing(self._stores.database) as changes:
            for sweep in changes.load([key]):
                sweep.obstacle = None if sweep.is_final else f"{cause}; trying again"

    def work_on(self, key: str) -> float | None:
        if key in self._memories and (rest := self._memories[key].rests_until - time.monotonic()) > 0:
            return time.time() + rest
        database = self._stores.database
        with database.read() as connection:
            states = stored.uncounted_states(connection, key)
            found = recall_jobs(database, connection, [key])
            is_watched = any(sweeps.plan_of(each).early_stopping for each in found)
            wanted = (*FINAL_STATES, "running") if is_watched else FINAL_STATES
            trials = recall_jobs(database, connection, (id for id in states if states[id] in wanted))
        # What a step that is not committed has changed in it is thrown away.
        memory = self._memories.pop(key, None)
        if not found or (sweep := found[0]).is_final or sweep.awaits or sweep.state == "review":
            return None
        plan, memory = sweeps.plan_of(sweep), memory or self._recall(sweep)
        trials.sort(key=lambda trial: trial.seq)
        ended = [trial for trial in trials if states[trial.id] in FINAL_STATES]
        watched = [trial for trial in trials if states[trial.id] == trial.state == "running"]
        verdicts = memory.judge.verdicts(sweep, ended, watched)
        for trial in ended:
            self._tell_the_search(sweep, memory, trial, verdicts[trial.id])
        news = [
            trial
            for trial in watched
            if verdicts[trial.id].stops or verdicts[trial.id].rungs != trial.progress.get("rungs", [])
        ]
        room = sweeps.room_for(
            sweep, len(states) - len(ended), sum(trial.state == "failed" for trial in ended)
        )
        numbers = range(made := sweep.progress.get("made", 0), made + min(room, _MOST_AT_ONCE))
        points = [
            memory.search.ask(number) if memory.search else plan.grid_point(number) for number in numbers
        ]
        is_whole = True
        if ended or news or points or not states or sweep.obstacle:
            with changing(self._stores.database) as changes:
                self._term.fence(changes.connection)
                (sweep,) = changes.load([key])
                sweep.obstacle = None
                is_whole = self._commit(
                    changes, sweep, {each.id: verdicts[each.id] for each in (*ended, *news)}, ended, points
                )
            self._on_change(changes.changed)
        if is_whole and not sweep.is_final:
            self._memories[key] = memory
            if sum(state == "queued" for state in states.values()) > _PLENTY:
                memory.rests_until = time.monotonic() + _REST
        is_watching = plan.early_stopping and sweep.state == "running"
        return time.time() + self._stores.storage.linger / _LOOKS_PER_LINGER if is_watching else None

    def _recall(self, sweep: Job) -> _Memory:
        plan = sweeps.plan_of(sweep)
        with self._stores.database.read() as connection:
            earlier = (
                stored.children(connection, sweep.id) if plan.early_stopping or plan.search == "tpe" else []
            )
        memory = _Memory(Judge(self._objectives, plan, earlier), None)
        if plan.search != "grid":
            from rota.control.search import Search

            memory.search = Search(plan)
            for row in (row for row in earlier if row.reports_to is None):
                loss = None if row.score is None or row.state == "failed" else sweeps.loss_of(plan, row.score)
                memory.search.tell(row.progress["number"], row.progress["params"], loss)
        return memory

    def _tell_the_search(self, sweep: Job, memory: _Memory, trial: Job, verdict: Verdict) -> None:
        if memory.search and trial.is_final:
            sweeps.record(trial, verdict)
            score = None if trial.state == "failed" else trial.score
            loss = None if score is None else sweeps.loss_of(sweeps.plan_of(sweep), score)
            memory.search.tell(trial.progress["number"], trial.progress["params"], loss)

    def _commit(
        self,
        changes: Changes,
        sweep: Job,
        verdicts: dict[str, Verdict],
        ended: list[Job],
        points: list[dict[str, Any]],
    ) -> bool:
        """Whether all the points became trials."""
        now = time.time()
        for trial in changes.load(verdicts):
            sweeps.record(trial, verdict := verdicts[trial.id])
            if verdict.stops and trial.state == "running":
                groups.change(trial, stopped_early=True)
                why = f"stopped early: it was behind the others at step {verdict.behind_at:,.10g}"
                requests.end_early(trial, Reason("stopped_early", why), now)
        for trial in changes.load(each.id for each in ended):
            sweeps.count(sweep, trial, verdicts[trial.id])
        if (lacks := sweeps.lacks_its_metric(sweep)) or sweeps.is_over_budget(sweep):
            why = (
                "its sweep's first trials reported no metric"
                if lacks
                else "its sweep has had too many failures"
            )
            for trial in changes.load(stored.uncounted(changes.connection, sweep.id)):
                requests.end_early(trial, Reason("sweep_gave_up", why), now)
        if is_whole := sweep.state == "running" and not lacks:
            sweep.started_at = sweep.started_at or now
            trials = [sweeps.make_trial(sweep, new_id(), point, now) for point in points]
            changes.add(
                [
                    (
                        trial,
                        Submission(f"sweep {sweep.id}", trial.spec.model_dump_json(exclude_defaults=True)),
                    )
                    for trial in trials
                ]
            )
            inputs.hand_down(changes.connection, trials)
        best = changes.load([sweep.progress["best"]["id"]] if "best" in sweep.progress else [])
        sweeps.conclude(sweep, next(iter(best), None), now)
        return is_whole or not points
