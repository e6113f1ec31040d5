"""Scores a sweep's trials by their metric, and decides which to stop early."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row

from rota.control.objectives import Objectives
from rota.lifecycle import sweeps
from rota.lifecycle.early_stopping import Ladder, Lengths, Reach
from rota.lifecycle.model import Job
from rota.lifecycle.sweeps import Verdict
from rota.spec.sweeps import Sweep


class Judge:
    def __init__(self, objectives: Objectives, plan: Sweep, earlier: Sequence[Row[Any]]) -> None:
        """`earlier` are the sweep's trials as they are stored, if it stops any early."""
        self._objectives, self._plan = objectives, plan
        rule = plan.early_stopping
        self._ladder = rule and Ladder(rule, (row.progress.get("rungs", ()) for row in earlier))
        self._lengths = Lengths()
        for row in (row for row in earlier if "reach" in row.progress):
            is_whole = row.state == "succeeded" and row.reports_to is None
            self._lengths.add(Reach(*row.progress["reach"]), is_whole=is_whole)
        self._latest: dict[str, Verdict] = {}

    def verdicts(self, sweep: Job, ended: list[Job], running: list[Job]) -> dict[str, Verdict]:
        """By the trials' ids. Each must be stored, or this judge be thrown away."""
        verdicts = {trial.id: self._verdict_on(trial) for trial in (*ended, *running)}
        self._latest = {trial.id: verdicts[trial.id] for trial in running}
        # Only now is it known how far all the others have come.
        for trial in running:
            if (verdict := verdicts[trial.id]).stops and verdict.reach:
                stops = self._lengths.has_more_to_do(verdict.reach, trial.spec.params, verdict.later_reports)
                verdicts[trial.id] = verdict._replace(stops=stops)
        silent = (each for each in ended if each.state == "succeeded" and verdicts[each.id].score is None)
        if sweeps.needs_names(sweep) and (first := next(silent, None)):
            verdicts[first.id] = verdicts[first.id]._replace(names=self._objectives.names_given_by(first))
        return verdicts

    def _verdict_on(self, trial: Job) -> Verdict:
        plan, rungs, last = self._plan, list(trial.progress.get("rungs", ())), self._latest.get(trial.id)
        if plan.metric is None:
            return Verdict(None, rungs)
        curve, has_grown, has_finished = self._objectives.read(trial, plan.metric.name)
        if last and not (has_grown or trial.is_final):
            return last._replace(stops=last.stops and not has_finished)
        score = sweeps.score_of(plan.metric, trial, curve)
        if not (self._ladder and curve and curve.has_true_steps):
            return Verdict(score, rungs)
        reach, later_reports = Reach(curve.points.steps[-1], len(curve.points)), 0
        self._lengths.add(reach, is_whole=trial.state == "succeeded")
        if (behind_at := trial.progress.get("behind_at")) is not None:
            later_reports = last.later_reports + 1 if last else 0
        elif not trial.progress.get("stopped_early"):
            behind_at = self._ladder.climb(rungs, sweeps.losses_of(plan, curve))
        stops = behind_at is not None and not (has_finished or trial.is_final)
        return Verdict(score, rungs, reach, behind_at, later_reports, stops)
