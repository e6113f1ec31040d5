"""How the jobs of a simulation fared. Times are in seconds, and parts are from 0 to 1."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypedDict

from rota.scheduler.resources import WHOLE
from rota.simulator.replay import Outcome
from rota.simulator.workload import Workload

RUN_COLUMNS = ("name", "replica", "node", "devices", "start_s", "end_s")
_NAMED = 20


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
    """From submission to the first start."""
    delay_s: Spread | None
    """Completion time less duration, so with what preemptions cost."""
    completion_s: Spread | None
    within_guarantee: int
    longest_wait_within_guarantee_s: float | None
    gpu_hours: float | None
    gpus_held: float
    """On average or, when packing, at the end."""


class QueueFigures(Figures):
    name: str
    guarantee: float | None
    share: float
    """Of the GPU time that all used."""


class Report(Figures):
    gpus: int
    span_s: float | None
    """From the first submission to the last end."""
    utilisation: float
    queues: list[QueueFigures]
    never_ran: dict[str, str]
    """The first few, with why."""


def report_on(workload: Workload, outcomes: Sequence[Outcome], *, is_packed: bool) -> Report:
    start, end = span_of(outcomes)
    span = None if is_packed else end - start
    gpus, whole = sum(node.gpus for node in workload.nodes), _figures(outcomes, span)
    queues = []
    for name, own in by_queue(outcomes).items():
        figures, spec = _figures(own, span), workload.queues.get(name)
        share = _part(figures["gpus_held"], whole["gpus_held"])
        queues.append(
            QueueFigures(name=name, guarantee=spec.guarantee.gpu if spec else None, share=share, **figures)
        )
    return Report(
        gpus=gpus,
        span_s=span,
        utilisation=_part(whole["gpus_held"], gpus),
        **whole,
        queues=queues,
        never_ran=dict([(each.job.name, each.refusal) for each in outcomes if each.refusal][:_NAMED]),
    )


def runs_of(outcomes: Iterable[Outcome]) -> Iterator[tuple[object, ...]]:
    for outcome in outcomes:
        for placements, start, end in outcome.play.stretches:
            for replica, where in enumerate(placements):
                yield outcome.job.name, replica, where.node, "|".join(map(str, where.gpus)), start, end


def by_queue(outcomes: Iterable[Outcome]) -> dict[str, list[Outcome]]:
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[outcome.job.queue].append(outcome)
    return dict(sorted(groups.items()))


def span_of(outcomes: Sequence[Outcome]) -> tuple[float, float]:
    start = min(outcome.job.submitted_at for outcome in outcomes)
    return start, max(
        (each.play.stretches[-1].end for each in outcomes if each.play.stretches), default=start
    )


def gpus_of(outcome: Outcome) -> float:
    return outcome.play.request.shape.gpu / WHOLE


def _figures(outcomes: Sequence[Outcome], span: float | None) -> Figures:
    """With no span, nothing has ended."""
    ran = [outcome for outcome in outcomes if not outcome.refusal]
    ended = [] if span is None else ran
    waits = [each.play.stretches[0].start - each.job.submitted_at for each in ended]
    completions = [each.play.stretches[-1].end - each.job.submitted_at for each in ended]
    due = [wait for each, wait in zip(ended, waits, strict=True) if each.play.request.is_due]
    gpu_seconds = sum(
        gpus_of(each) * (end - start) for each in ended for _, start, end in each.play.stretches
    )
    return Figures(
        jobs=len(outcomes),
        ran=len(ran),
        preemptions=sum(len(each.play.stretches) - 1 for each in ran),
        wait_s=_spread(waits),
        delay_s=_spread(
            [max(whole - each.job.duration, 0) for each, whole in zip(ended, completions, strict=True)]
        ),
        completion_s=_spread(completions),
        within_guarantee=len(due),
        longest_wait_within_guarantee_s=round(max(due), 3) if due else None,
        gpu_hours=None if span is None else round(gpu_seconds / 3600, 6),
        gpus_held=round(sum(map(gpus_of, ran)), 3) if span is None else _part(gpu_seconds, span),
    )


def _spread(values: list[float]) -> Spread | None:
    if not values:
        return None
    values = sorted(values)
    figures = (
        statistics.fmean(values),
        statistics.median(values),
        values[math.ceil(0.95 * len(values)) - 1],
        values[-1],
    )
    mean, median, p95, most = (round(figure, 3) for figure in figures)
    return Spread(mean=mean, median=median, p95=p95, max=most)


def _part(some: float, whole: float) -> float:
    return round(some / whole, 6) if whole else 0
