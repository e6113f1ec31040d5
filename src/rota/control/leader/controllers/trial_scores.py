"""Scores a sweep's trials by their metric, and decides which to stop early."""

import math
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row

from rota.control.leader.controllers.objectives import Objectives
from rota.lifecycle import sweeps
from rota.lifecycle.early_stopping import Ladder, Lengths, Reach
from rota.lifecycle.model import Job
from rota.lifecycle.status import TrialStatus
from rota.lifecycle.sweeps import Assessment
from rota.spec.sweeps import Sweep


class TrialScorer:
    def __init__(self, objectives: Objectives, plan: Sweep, earlier: Sequence[Row[Any]]) -> None:
        """`earlier` are the sweep's trials as they are stored, if it stops any early."""
        self._objectives, self._plan = objectives, plan
        rule = plan.early_stopping
        self._ladder = rule and Ladder(rule, (row.status.rungs for row in earlier))
        self._lengths = Lengths()
        for row in (row for row in earlier if row.status.reach):
            is_whole = row.state == "succeeded" and row.uncounted_by is None
            self._lengths.add(Reach(*row.status.reach), is_whole=is_whole)
        self._latest: dict[str, Assessment] = {}

    def assess(self, sweep: Job, ended: list[Job], running: list[Job]) -> dict[str, Assessment]:
        """Assesses the trials, by id. The caller must store every result, or discard this scorer."""
        assessments = {trial.id: self._assess(trial) for trial in (*ended, *running)}
        self._latest = {trial.id: assessments[trial.id] for trial in running}
        # Only now is it known how far all the others have come.
        for trial in running:
            if (found := assessments[trial.id]).stops and found.reach:
                stops = self._lengths.has_more_to_do(found.reach, trial.spec.params, found.later_reports)
                assessments[trial.id] = found._replace(stops=stops)
        silent = (each for each in ended if each.state == "succeeded" and assessments[each.id].score is None)
        if sweeps.needs_names(sweep) and (first := next(silent, None)):
            names = self._objectives.names_given_by(first)
            assessments[first.id] = assessments[first.id]._replace(names=names)
        return assessments

    def _assess(self, trial: Job) -> Assessment:
        status = TrialStatus.of(trial)
        plan, rungs, last = self._plan, list(status.rungs), self._latest.get(trial.id)
        if plan.metric is None:
            return Assessment(None, rungs)
        curve, has_grown, has_finished = self._objectives.read(trial, plan.metric.name)
        if last and not (has_grown or trial.is_final):
            return last._replace(stops=last.stops and not has_finished)
        score = sweeps.score_of(plan.metric, trial, curve)
        ends_non_finite = curve is not None and not all(map(math.isfinite, curve.points.values[-1:]))
        if not (self._ladder and curve and curve.has_true_steps):
            return Assessment(score, rungs, ends_non_finite=ends_non_finite)
        reach, later_reports = Reach(curve.points.steps[-1], len(curve.points)), 0
        self._lengths.add(reach, is_whole=trial.state == "succeeded")
        if (behind_at := status.behind_at) is not None:
            later_reports = last.later_reports + 1 if last else 0
        elif not status.stopped_early:
            behind_at = self._ladder.climb(rungs, sweeps.losses_of(plan, curve))
        stops = behind_at is not None and not (has_finished or trial.is_final)
        return Assessment(
            score, rungs, reach, behind_at, later_reports, stops, ends_non_finite=ends_non_finite
        )
