"""A sweep's trials: making them, stopping poor ones early, and ranking the rest."""

import bisect
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from rota.lifecycle import groups, reviews
from rota.lifecycle.endings import EXIT_CANCELLED, allows, finish
from rota.lifecycle.model import IN_LINE, Job
from rota.spec.scalars import as_text
from rota.spec.sweeps import EarlyStopping, Sweep
from rota.text import plural


class Verdict(NamedTuple):
    """On a trial, by what it has reported so far."""

    score: float | None
    rungs: list[float | None]
    """Its loss at each rung that it has reached. None is one that was not finite."""
    poor_at: float | None = None
    """The step at which it fell behind."""


def plan_of(sweep: Job) -> Sweep:
    assert sweep.spec.sweep
    return sweep.spec.sweep


def loss_of(plan: Sweep, score: float) -> float:
    """Less is better."""
    return -score if plan.metric and plan.metric.goal == "max" else score


class Ladder:
    """Asynchronous successive halving: at each rung, only the best of those that have got there go on."""

    def __init__(self, rule: EarlyStopping, earlier: Iterable[Sequence[float | None]]) -> None:
        self._rule = rule
        self._losses: dict[int, list[float]] = {}
        for rungs in earlier:
            for rung, loss in enumerate(rungs):
                self._enter(rung, loss)

    def climb(self, rungs: list[float | None], curve: Iterable[tuple[float, float]]) -> float | None:
        """Adds to `rungs` from a trial's steps and losses. Returns the step at which it fell behind.

        It gets no further than that, or a trial that is stopped could stop those that beat it.
        """
        for step, loss in curve:
            while math.isfinite(step) and step >= self._rule.min_steps * self._rule.reduction ** len(rungs):
                rungs.append(loss if math.isfinite(loss) else None)
                if not self._enter(len(rungs) - 1, rungs[-1]):
                    return step
        return None

    def _enter(self, rung: int, loss: float | None) -> bool:
        losses = self._losses.setdefault(rung, [])
        bisect.insort(losses, math.inf if loss is None else loss)
        return loss is not None and loss <= losses[max(len(losses) // self._rule.reduction - 1, 0)]


def room_for(sweep: Job, open_trials: int, failed: int = 0) -> int:
    """How many trials to make. `failed` are those that are yet to be counted."""
    plan, progress = plan_of(sweep), sweep.progress
    if sweep.state != "running" or not allows(plan.max_failures, progress.get("failed", 0) + failed - 1):
        return 0
    return max(min(plan.parallel - open_trials, plan.trials - progress.get("made", 0)), 0)


def make_trial(sweep: Job, id: str, params: Mapping[str, Any], now: float) -> Job:
    number = sweep.progress.get("made", 0)
    groups.change(sweep, made=number + 1)
    name = f"{sweep.name[:240]}-{number}"
    spec = sweep.spec.model_copy(
        update={"name": name, "params": {**sweep.spec.params, **params}, **_NOT_A_TRIALS}
    )
    trial = replace(
        sweep, id=id, name=name, spec=spec, submitted_at=now, kind="trial", new_events=[], tasks=[]
    )
    trial.parent = trial.reports_to = sweep.id
    trial.params, trial.progress, trial.gpus = spec.params, {"number": number, "params": dict(params)}, 0
    trial.state, trial.reason, trial.started_at, trial.score, trial.failure = (
        "queued",
        IN_LINE,
        None,
        None,
        None,
    )
    trial.approval = sweep.approval and sweep.approval | {"digest": reviews.digest_of(trial)}
    trial.note(now, "submitted", f"made by the sweep {sweep.id}")
    if problem := groups.problem_with_references(trial):
        finish(trial, "failed", f"could not start: {problem}", 1, now)
    return trial


def record(trial: Job, verdict: Verdict) -> None:
    is_sound = verdict.score is None or math.isfinite(verdict.score)
    trial.score = verdict.score if is_sound else None
    groups.change(trial, rungs=verdict.rungs, diverged=not is_sound)


def count(sweep: Job, trial: Job) -> None:
    plan, best = plan_of(sweep), sweep.progress.get("best")
    is_pruned = trial.state == "cancelled" and trial.progress.get("stopped_early")
    groups.count(sweep, trial, "stopped early" if is_pruned else None)
    if trial.state == "failed" and "first_failure" not in sweep.progress:
        groups.change(sweep, first_failure=f"{trial.name} failed: {trial.reason}")
    if trial.state != "succeeded" or trial.score is None:
        return
    own = loss_of(plan, trial.score), trial.progress["number"]
    if best is None or own < (loss_of(plan, best["score"]), best["number"]):
        sweep.score = trial.score
        groups.change(
            sweep,
            best={"id": trial.id, "score": trial.score}
            | {k: trial.progress[k] for k in ("number", "params")},
        )


def is_over_budget(sweep: Job) -> bool:
    return not allows(plan_of(sweep).max_failures, sweep.progress.get("failed", 0) - 1)


def conclude(sweep: Job, best: Job | None, now: float) -> None:
    """Ends it once no trial is open or still to come. It takes on the best one's outputs and values."""
    plan, progress = plan_of(sweep), sweep.progress
    is_spent = sweep.request == "cancel" or is_over_budget(sweep) or progress.get("made", 0) == plan.trials
    if not is_spent or progress.get("ended", 0) < progress.get("made", 0):
        sweep.reason = groups.describe_progress(sweep) if sweep.state == "running" else sweep.reason
        return
    if best:
        sweep.outputs, sweep.values = best.outputs, best.values
    tally, cause = groups.tally(progress), progress.get("first_failure", "")
    if sweep.request == "cancel":
        finish(sweep, "cancelled", sweep.reason, EXIT_CANCELLED, now)
    elif is_over_budget(sweep):
        allowed = plural(int(plan.max_failures), "failure")
        finish(sweep, "failed", f"it allows {allowed}, and had more: {cause} ({tally})", 1, now)
    elif not progress.get("succeeded"):
        finish(sweep, "failed", f"no trial succeeded{cause and f': {cause}'} ({tally})", 1, now)
    elif plan.metric and best is None:
        name = plan.metric.name
        finish(
            sweep,
            "failed",
            f"no trial ended with a finite {name}; print `::metric {name}=NUMBER` ({tally})",
            1,
            now,
        )
    elif plan.metric and best:
        params = " ".join(f"{name}={as_text(value)}" for name, value in best.progress["params"].items())
        finish(
            sweep,
            "succeeded",
            f"the best {plan.metric.name} is {best.score:.6g}, with {params} ({tally})",
            0,
            now,
        )
    else:
        finish(sweep, "succeeded", tally, 0, now)


_NOT_A_TRIALS: dict[str, Any] = {
    "sweep": None,
    "notify": [],
    "needs": [],
    "when": "succeeded",
    "manual": False,
}
