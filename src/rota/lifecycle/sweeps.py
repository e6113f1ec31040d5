"""Makes a sweep's trials, scores them, and names the best."""

import difflib
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any, NamedTuple

from rota.lifecycle import groups, requests
from rota.lifecycle.early_stopping import Reach, Rung
from rota.lifecycle.endings import EXIT_CANCELLED, allows, finish
from rota.lifecycle.model import Job
from rota.lifecycle.reasons import Reason, could_not_start
from rota.lifecycle.status import BestTrial, SweepStatus, TrialStatus
from rota.metrics.joining import Curve
from rota.metrics.points import REPORTED
from rota.spec.models import NativeSpec
from rota.spec.sweeps import Objective, Sweep
from rota.spec.yaml.scalars import as_text
from rota.text import distinct_texts, plural

_NAMES_SHOWN = 20
_SWEEP_ONLY: dict[str, Any] = {"sweep": None, "notify": [], "needs": [], "when": "succeeded", "manual": False}
"""A trial has the defaults of these keys."""


class Assessment(NamedTuple):
    """An assessment says how a trial is doing, by what it has reported so far."""

    score: float | None
    rungs: list[Rung]
    reach: Reach | None = None
    behind_at: float | None = None
    """The trial fell behind the others at this step."""
    later_reports: int = 0
    """The trial has added points this many times since then."""
    stops: bool = False
    """The trial is behind and still training, so it is to be stopped."""
    names: Sequence[str] = ()
    """The trial reported these names, and not the sweep's metric."""
    ends_non_finite: bool = False
    """The curve's last point is NaN or infinite. With `summary: best`, the trial still has a score."""


def plan_of(sweep: Job) -> Sweep:
    assert sweep.spec.sweep
    return sweep.spec.sweep


def loss_of(plan: Sweep, score: float) -> float:
    """Turns a score into a loss, of which less is better."""
    return -score if plan.metric and plan.metric.goal == "max" else score


def score_of(objective: Objective, trial: Job, curve: Curve | None) -> float | None:
    """A `::value` of the metric's name counts before any curve that Rota has found by itself."""
    if curve is None or curve.kind != REPORTED:
        with suppress(KeyError, ValueError, TypeError):
            return float(trial.values[objective.name])
    if curve is None:
        return None
    values, best = curve.points.values, max if objective.goal == "max" else min
    if objective.summary == "best":
        return best(filter(math.isfinite, values), default=math.nan)
    return values[-1]


def losses_of(plan: Sweep, curve: Curve) -> Iterator[tuple[float, float]]:
    """Yields each step with the loss that the trial would have if it ended there."""
    losses: Iterator[float] = (loss_of(plan, value) for value in curve.points.values)
    if plan.metric and plan.metric.summary == "best":
        losses = accumulate((each if math.isfinite(each) else math.inf for each in losses), min)
    return zip(curve.points.steps, losses, strict=True)


def trials_to_make(sweep: Job, open_trials: int, failed: int = 0) -> int:
    """Returns how many trials may be made now. `failed` counts the failures that the status lacks."""
    plan, status = plan_of(sweep), SweepStatus.of(sweep)
    if sweep.state != "running" or lacks_its_metric(sweep):
        return 0
    if not allows(plan.max_failures, status.failed + failed - 1):
        return 0
    return max(min(plan.parallel - open_trials, plan.trials - status.made), 0)


def trial_spec(spec: NativeSpec, name: str, params: dict[str, Any]) -> NativeSpec:
    """Returns a trial's spec, which is not stored. It differs from its sweep's in these two values."""
    return spec.model_copy(update={"name": name, "params": params, **_SWEEP_ONLY})


def make_trial(sweep: Job, id: str, params: Mapping[str, Any], now: float) -> Job:
    status, metric = SweepStatus.of(sweep), plan_of(sweep).metric
    number, status.made = status.made, status.made + 1
    name = f"{sweep.name[:240]}-{number}"
    spec = trial_spec(sweep.spec, name, {**sweep.spec.params, **params})
    trial = sweep.copy(id=id, name=name, spec=spec)
    trial.status = TrialStatus(number=number, params=dict(params), metric=metric.name if metric else None)
    groups.adopt(sweep, trial, now)
    if problem := groups.problem_with_references(trial):
        finish(trial, "failed", could_not_start(problem), 1, now)
    return trial


def record(trial: Job, assessment: Assessment) -> None:
    is_finite = assessment.score is None or math.isfinite(assessment.score)
    trial.score = assessment.score if is_finite else None
    status = TrialStatus.of(trial)
    status.rungs, status.diverged = assessment.rungs or (), assessment.ends_non_finite or not is_finite
    if assessment.reach:
        status.reach, status.behind_at = list(assessment.reach), assessment.behind_at


def stop_early(trial: Job, assessment: Assessment, now: float) -> None:
    TrialStatus.of(trial).stopped_early = True
    why = f"stopped early: it was behind the others at step {assessment.behind_at:,.10g}"
    requests.end_early(trial, Reason("stopped_early", why), now)


def count(sweep: Job, trial: Job, assessment: Assessment) -> None:
    plan, status, its = plan_of(sweep), SweepStatus.of(sweep), TrialStatus.of(trial)
    is_pruned = trial.state == "cancelled" and its.stopped_early
    groups.count(sweep, trial, "stopped early" if is_pruned else None)
    status.diverged += its.diverged
    if trial.state == "failed" and not status.first_failure:
        status.first_failure = f"{trial.name} failed: {trial.reason}"
    # Once it has given up and cancelled other trials, a late result must not pass for the best.
    if lacks_its_metric(sweep):
        return
    if plan.metric:
        _count_its_metric(sweep, trial, assessment)
    if trial.state != "succeeded" or trial.score is None:
        return
    own, best = (loss_of(plan, trial.score), its.number), status.best
    if best is None or own < (loss_of(plan, best["score"]), best["number"]):
        sweep.score = trial.score
        status.best = BestTrial(id=trial.id, score=trial.score, number=its.number, params=its.params)


def is_over_budget(sweep: Job) -> bool:
    return not allows(plan_of(sweep).max_failures, SweepStatus.of(sweep).failed - 1)


def needs_names(sweep: Job) -> bool:
    """Returns whether the sweep would use the names that a trial without its metric has reported."""
    return bool(plan_of(sweep).metric) and not (_has_seen_its_metric(sweep) or SweepStatus.of(sweep).names)


def lacks_its_metric(sweep: Job) -> bool:
    """Returns whether the sweep's first trials have all ended, and none has reported the metric."""
    plan, status = plan_of(sweep), SweepStatus.of(sweep)
    have_ended = status.first_ended >= _first_trials(plan)
    return have_ended and status.silent > 0 and not _has_seen_its_metric(sweep)


def _has_seen_its_metric(sweep: Job) -> bool:
    status = SweepStatus.of(sweep)
    return status.has_metric or status.best is not None


def _first_trials(plan: Sweep) -> int:
    return min(max(plan.parallel, 2), plan.trials)


def _count_its_metric(sweep: Job, trial: Job, assessment: Assessment) -> None:
    status = SweepStatus.of(sweep)
    if TrialStatus.of(trial).number < _first_trials(plan_of(sweep)):
        status.first_ended += 1
    if assessment.score is not None:
        status.has_metric = True
    elif trial.state == "succeeded":
        status.silent += 1
        status.names = status.names or list(assessment.names)


def _without_its_metric(sweep: Job, name: str) -> str:
    if not (names := SweepStatus.of(sweep).names):
        cause, advice = f"its trials reported no {name}, nor any other number", "log it for TensorBoard"
        advice += f", or print `{name}: NUMBER` or `::metric {name}=NUMBER`"
    else:
        # The likeliest names come first, since there may be too many to show.
        names = difflib.get_close_matches(name, names, len(names), cutoff=0)
        cause, advice = f"its trials reported no {name}", "name one of these in `sweep.metric`: "
        advice += ", ".join(f"`{each}`" for each in names[:_NAMES_SHOWN])
        advice += f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    if not sweep.code:
        advice += "; if they write it to a file, add `code: .`, which gives each a folder of its own"
    return f"{cause}; {advice}"


def conclude(sweep: Job, best: Job | None, now: float) -> None:
    """Ends the sweep once no trial is open or still to come, with the best one's outputs and values."""
    plan, status = plan_of(sweep), SweepStatus.of(sweep)
    has_given_up = sweep.desired == "cancel" or is_over_budget(sweep) or lacks_its_metric(sweep)
    makes_no_more = has_given_up or status.made == plan.trials
    if not makes_no_more or status.ended < status.made:
        sweep.why = groups.describe_progress(sweep) if sweep.state == "running" else sweep.why
        return
    if best:
        sweep.outputs, sweep.values = best.outputs, best.values
        status.spellings = best.status.spellings
    if sweep.desired == "cancel":
        finish(sweep, "cancelled", sweep.why, EXIT_CANCELLED, now)
    elif fault := _fault_of(sweep, best):
        reason = Reason(fault.code, f"{fault.text} ({_outcomes_of(sweep)})")
        finish(sweep, "failed", reason, 1, now)
    else:
        finish(sweep, "succeeded", Reason("complete", _result_of(sweep, best)), 0, now)


def _fault_of(sweep: Job, best: Job | None) -> Reason | None:
    plan, cause = plan_of(sweep), SweepStatus.of(sweep).first_failure
    if is_over_budget(sweep):
        allowed = plural(int(plan.max_failures), "failure")
        return Reason("jobs_failed", f"it allows {allowed}, and had more: {cause}")
    if not SweepStatus.of(sweep).outcomes.get("succeeded"):
        return Reason("jobs_failed", f"no trial succeeded{cause and f': {cause}'}")
    if plan.metric and not _has_seen_its_metric(sweep):
        return Reason("no_metric", _without_its_metric(sweep, plan.metric.name))
    if plan.metric and best is None:
        return Reason("no_metric", f"no trial succeeded with a finite {plan.metric.name}")
    return None


def _outcomes_of(sweep: Job) -> str:
    outcomes, diverged = groups.describe_outcomes(sweep), SweepStatus.of(sweep).diverged
    return f"{outcomes}; {diverged:,} diverged in all" if diverged else outcomes


def _result_of(sweep: Job, best: Job | None) -> str:
    metric, outcomes = plan_of(sweep).metric, _outcomes_of(sweep)
    if not (metric and best):
        return outcomes
    if silent := SweepStatus.of(sweep).silent:
        outcomes += f"; {silent:,} reported no {metric.name}"
    params = " ".join(f"{name}={as_text(value)}" for name, value in TrialStatus.of(best).params.items())
    (score,) = distinct_texts([best.score or 0], 6)
    return f"the best {metric.name} is {score}, with {params} ({outcomes})"
