"""Reports how the jobs of a simulation fared. Times are in seconds, and parts are from 0 to 1."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypedDict

from rota.scheduler.resources import WHOLE
from rota.simulator.replay import Outcome
from rota.simulator.workload import Workload

RUN_COLUMNS = ("name", "replica", "node", "devices", "start_s", "end_s")
_MAX_NAMED = 20


class Spread(TypedDict):
    mean: float
    median: float
    p95: float
    max: float


class Figures(TypedDict):
    jobs: int
    ran: int
    preemptions: int
    wait_s: Spread | None
    """A wait lasts from submission to the first start."""
    delay_s: Spread | None
    """A delay is the completion time less the duration, so it includes what preemptions cost."""
    completion_s: Spread | None
    within_guarantee: int
    longest_wait_within_guarantee_s: float | None
    gpu_hours: float | None
    gpus_held: float
    """The amount is the average or, when packing, the one at the end."""


class QueueFigures(Figures):
    name: str
    guarantee: float | None
    share: float
    """The share is the queue's part of all the GPU time that was used."""


class Report(Figures):
    gpus: int
    span_s: float | None
    """The span lasts from the first submission to the last end."""
    utilisation: float
    queues: list[QueueFigures]
    never_ran: dict[str, str]
    """Maps the first few jobs that never ran to the reason."""


def report_on(workload: Workload, outcomes: Sequence[Outcome], *, is_packed: bool) -> Report:
    start, end = span_of(outcomes)
    span = None if is_packed else end - start
    gpus, whole = sum(node.gpus for node in workload.nodes), _figures(outcomes, span)
    queues = []
    for name, own in by_queue(outcomes).items():
        figures, spec = _figures(own, span), workload.queues.get(name)
        share = _part(figures["gpus_held"], whole["gpus_held"])
        guarantee = spec.guarantee.gpu if spec else None
        queues.append(QueueFigures(name=name, guarantee=guarantee, share=share, **figures))
    return Report(
        gpus=gpus,
        span_s=span,
        utilisation=_part(whole["gpus_held"], gpus),
        **whole,
        queues=queues,
        never_ran=dict([(each.job.name, each.refusal) for each in outcomes if each.refusal][:_MAX_NAMED]),
    )


def runs_of(outcomes: Iterable[Outcome]) -> Iterator[tuple[object, ...]]:
    for outcome in outcomes:
        for placements, start, end in outcome.simulated.runs:
            for replica, where in enumerate(placements):
                yield outcome.job.name, replica, where.node, "|".join(map(str, where.gpus)), start, end


def by_queue(outcomes: Iterable[Outcome]) -> dict[str, list[Outcome]]:
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[outcome.job.queue].append(outcome)
    return dict(sorted(groups.items()))


def span_of(outcomes: Sequence[Outcome]) -> tuple[float, float]:
    start = min(outcome.job.submitted_at for outcome in outcomes)
    ends = (each.simulated.runs[-1].end for each in outcomes if each.simulated.runs)
    return start, max(ends, default=start)


def gpus_of(outcome: Outcome) -> float:
    return outcome.simulated.request.shape.gpu / WHOLE


def _figures(outcomes: Sequence[Outcome], span: float | None) -> Figures:
    """Sums up the outcomes. `span` is None when packing, where no job ends."""
    ran = [outcome for outcome in outcomes if not outcome.refusal]
    ended = [] if span is None else ran
    waits = [each.simulated.runs[0].start - each.job.submitted_at for each in ended]
    completions = [each.simulated.runs[-1].end - each.job.submitted_at for each in ended]
    guaranteed = [
        wait for each, wait in zip(ended, waits, strict=True) if each.simulated.request.is_guaranteed
    ]
    gpu_seconds = sum(gpus_of(each) * (run.end - run.start) for each in ended for run in each.simulated.runs)
    delays = [max(whole - each.job.duration, 0) for each, whole in zip(ended, completions, strict=True)]
    return Figures(
        jobs=len(outcomes),
        ran=len(ran),
        preemptions=sum(len(each.simulated.runs) - 1 for each in ran),
        wait_s=_spread(waits),
        delay_s=_spread(delays),
        completion_s=_spread(completions),
        within_guarantee=len(guaranteed),
        longest_wait_within_guarantee_s=round(max(guaranteed), 3) if guaranteed else None,
        gpu_hours=None if span is None else round(gpu_seconds / 3600, 6),
        gpus_held=round(sum(map(gpus_of, ran)), 3) if span is None else _part(gpu_seconds, span),
    )


def _spread(values: list[float]) -> Spread | None:
    if not values:
        return None
    values = sorted(values)
    p95 = values[math.ceil(0.95 * len(values)) - 1]
    mean, median = statistics.fmean(values), statistics.median(values)
    return Spread(mean=round(mean, 3), median=round(median, 3), p95=round(p95, 3), max=round(values[-1], 3))


def _part(some: float, whole: float) -> float:
    return round(some / whole, 6) if whole else 0
