"""A sweep's trials: making them, scoring them, and naming the best."""

import difflib
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

from rota.lifecycle import groups, reviews
from rota.lifecycle.early_stopping import Reach, Rung
from rota.lifecycle.endings import EXIT_CANCELLED, allows, finish
from rota.lifecycle.model import Job
from rota.lifecycle.reasons import IN_LINE, Reason, could_not_start
from rota.metrics.joining import Curve
from rota.metrics.points import REPORTED
from rota.spec.scalars import as_text
from rota.spec.sweeps import Objective, Sweep
from rota.text import plural

_NAMES_SHOWN = 20


class Verdict(NamedTuple):
    """On a trial, by what it has reported so far."""

    score: float | None
    rungs: list[Rung]
    reach: Reach | None = None
    behind_at: float | None = None
    """The step at which it fell behind the others."""
    later_reports: int = 0
    """How often it has added points since then."""
    stops: bool = False
    """It is behind, and still training."""
    names: Sequence[str] = ()
    """What it reported in place of the sweep's metric."""


def plan_of(sweep: Job) -> Sweep:
    assert sweep.spec.sweep
    return sweep.spec.sweep


def loss_of(plan: Sweep, score: float) -> float:
    """Less is better."""
    return -score if plan.metric and plan.metric.goal == "max" else score


def score_of(objective: Objective, trial: Job, curve: Curve | None) -> float | None:
    """A `::value` of the metric's name counts before any curve that Rota has found by itself."""
    if curve is None or curve.kind != REPORTED:
        with suppress(KeyError, ValueError, TypeError):
            return float(trial.values[objective.name])
    if curve is None:
        return None
    values, best = curve.points.values, max if objective.goal == "max" else min
    return (
        best(filter(math.isfinite, values), default=math.nan) if objective.summary == "best" else values[-1]
    )


def losses_of(plan: Sweep, curve: Curve) -> Iterator[tuple[float, float]]:
    """Yields each step with the loss that the trial would have if it ended there."""
    losses: Iterator[float] = (loss_of(plan, value) for value in curve.points.values)
    if plan.metric and plan.metric.summary == "best":
        losses = accumulate((each if math.isfinite(each) else math.inf for each in losses), min)
    return zip(curve.points.steps, losses, strict=True)


def room_for(sweep: Job, open_trials: int, failed: int = 0) -> int:
    """How many trials to make. `failed` are those that are yet to be counted."""
    plan, progress = plan_of(sweep), sweep.progress
    if sweep.state != "running" or lacks_its_metric(sweep):
        return 0
    if not allows(plan.max_failures, progress.get("failed", 0) + failed - 1):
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
    if metric := plan_of(sweep).metric:
        groups.change(trial, metric=metric.name)
    trial.state, trial.why = "queued", IN_LINE
    trial.started_at = trial.score = trial.failure = None
    trial.approval = sweep.approval and sweep.approval | {"digest": reviews.digest_of(trial)}
    trial.note(now, "submitted", f"made by the sweep {sweep.id}")
    if problem := groups.problem_with_references(trial):
        finish(trial, "failed", could_not_start(problem), 1, now)
    return trial


def record(trial: Job, verdict: Verdict) -> None:
    is_sound = verdict.score is None or math.isfinite(verdict.score)
    trial.score = verdict.score if is_sound else None
    groups.change(trial, rungs=verdict.rungs, diverged=not is_sound)
    if verdict.reach:
        groups.change(trial, reach=list(verdict.reach), behind_at=verdict.behind_at)


def count(sweep: Job, trial: Job, verdict: Verdict) -> None:
    plan, best = plan_of(sweep), sweep.progress.get("best")
    is_pruned = trial.state == "cancelled" and trial.progress.get("stopped_early")
    groups.count(sweep, trial, "stopped early" if is_pruned else None)
    if trial.state == "failed" and "first_failure" not in sweep.progress:
        groups.change(sweep, first_failure=f"{trial.name} failed: {trial.reason}")
    # Once it has given up and cancelled other trials, a late result must not pass for the best.
    if lacks_its_metric(sweep):
        return
    if plan.metric:
        _count_its_metric(sweep, trial, verdict)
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


def needs_names(sweep: Job) -> bool:
    """Whether it would use the names that a trial without its metric has reported."""
    return bool(plan_of(sweep).metric) and not (_has_seen_its_metric(sweep) or sweep.progress.get("names"))


def lacks_its_metric(sweep: Job) -> bool:
    """Whether its first trials have all ended, and none has reported the metric."""
    plan, progress = plan_of(sweep), sweep.progress
    have_ended = progress.get("first_ended", 0) >= _first_trials(plan)
    return have_ended and bool(progress.get("silent")) and not _has_seen_its_metric(sweep)


def _has_seen_its_metric(sweep: Job) -> bool:
    return "has_metric" in sweep.progress or "best" in sweep.progress


def _first_trials(plan: Sweep) -> int:
    return min(max(plan.parallel, 2), plan.trials)


def _count_its_metric(sweep: Job, trial: Job, verdict: Verdict) -> None:
    progress = sweep.progress
    if trial.progress["number"] < _first_trials(plan_of(sweep)):
        groups.change(sweep, first_ended=progress.get("first_ended", 0) + 1)
    if verdict.score is not None:
        groups.change(sweep, has_metric=True)
    elif trial.state == "succeeded":
        names = progress.get("names") or list(verdict.names)
        groups.change(sweep, silent=progress.get("silent", 0) + 1, names=names)


def _without_its_metric(sweep: Job, name: str) -> str:
    if not (names := sweep.progress.get("names")):
        cause, advice = f"its trials reported no {name}, nor any other number", "log it for TensorBoard"
        advice += f", or print `{name}: NUMBER` or `::metric {name}=NUMBER`"
    else:
        # The likeliest come first, since there may be too many to show.
        names = difflib.get_close_matches(name, names, len(names), cutoff=0)
        cause, advice = f"its trials reported no {name}", "name one of these in `sweep.metric`: "
        advice += ", ".join(f"`{each}`" for each in names[:_NAMES_SHOWN])
        advice += f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    if not sweep.code:
        advice += "; if they write it to a file, add `code: .`, which gives each a folder of its own"
    return f"{cause}; {advice}"


def conclude(sweep: Job, best: Job | None, now: float) -> None:
    """Ends it once no trial is open or still to come. It takes on the best one's outputs and values."""
    plan, progress = plan_of(sweep), sweep.progress
    has_given_up = sweep.request == "cancel" or is_over_budget(sweep) or lacks_its_metric(sweep)
    is_spent = has_given_up or progress.get("made", 0) == plan.trials
    if not is_spent or progress.get("ended", 0) < progress.get("made", 0):
        sweep.why = groups.describe_progress(sweep) if sweep.state == "running" else sweep.why
        return
    if best:
        sweep.outputs, sweep.values = best.outputs, best.values
        groups.change(sweep, spellings=best.progress.get("spellings", {}))
    if sweep.request == "cancel":
        finish(sweep, "cancelled", sweep.why, EXIT_CANCELLED, now)
    elif fault := _fault_of(sweep, best):
        finish(sweep, "failed", Reason(fault.code, f"{fault.text} ({groups.tally(progress)})"), 1, now)
    else:
        finish(sweep, "succeeded", Reason("complete", _result_of(sweep, best)), 0, now)


def _fault_of(sweep: Job, best: Job | None) -> Reason | None:
    plan, cause = plan_of(sweep), sweep.progress.get("first_failure", "")
    if is_over_budget(sweep):
        allowed = plural(int(plan.max_failures), "failure")
        return Reason("jobs_failed", f"it allows {allowed}, and had more: {cause}")
    if not sweep.progress.get("succeeded"):
        return Reason("jobs_failed", f"no trial succeeded{cause and f': {cause}'}")
    if plan.metric and not _has_seen_its_metric(sweep):
        return Reason("no_metric", _without_its_metric(sweep, plan.metric.name))
    if plan.metric and best is None:
        return Reason("no_metric", f"no trial succeeded with a finite {plan.metric.name}")
    return None


def _result_of(sweep: Job, best: Job | None) -> str:
    metric, tally = plan_of(sweep).metric, groups.tally(sweep.progress)
    if not (metric and best):
        return tally
    if silent := sweep.progress.get("silent"):
        tally += f"; {silent:,} reported no {metric.name}"
    params = " ".join(f"{name}={as_text(value)}" for name, value in best.progress["params"].items())
    return f"the best {metric.name} is {best.score:.6g}, with {params} ({tally})"


_NOT_A_TRIALS: dict[str, Any] = {
    "sweep": None,
    "notify": [],
    "needs": [],
    "when": "succeeded",
    "manual": False,
}
