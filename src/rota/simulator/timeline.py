"""GPUs held and waited for, step by step through a simulation, for plots."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from rota.simulator.replay import Outcome
from rota.simulator.report import by_queue, gpus_of, span_of


class Timeline(NamedTuple):
    """Means over equal steps, of time or, when packing, of the jobs offered."""

    length: float
    held: dict[str, list[float]]
    """By queue."""
    waiting: list[float]
    """When packing, the GPUs of the jobs that were dropped."""


def timeline_of(outcomes: Sequence[Outcome], steps: int, *, is_packed: bool) -> Timeline:
    start, end = (0, len(outcomes)) if is_packed else span_of(outcomes)

    def held(outcome: Outcome) -> list[tuple[float, float]]:
        stretches = outcome.play.stretches
        return [
            (outcome.play.request.seq, end) if is_packed else (each.start, each.end) for each in stretches
        ]

    def waited(outcome: Outcome) -> list[tuple[float, float]]:
        if is_packed:
            return [(outcome.play.request.seq, end)] * bool(outcome.refusal)
        stretches = outcome.play.stretches
        since = [outcome.job.submitted_at, *(each.end for each in stretches)]
        return list(zip(since, (each.start for each in stretches), strict=False))

    def means(spans: Iterable[tuple[float, float, float]]) -> list[float]:
        changes = [0.0] * (steps + 2)
        for gpus, *edges in spans:
            for edge, change in zip(edges, (gpus, -gpus), strict=True):
                step, into = divmod((edge - start) / ((end - start) or 1) * steps, 1)
                changes[int(step)] += change * (1 - into)
                changes[int(step) + 1] += change * into
        return [max(round(level, 6), 0) for level in accumulate(changes[:steps])]

    return Timeline(
        end - start,
        {
            queue: means((gpus_of(each), *span) for each in own for span in held(each))
            for queue, own in by_queue(outcomes).items()
        },
        means((gpus_of(each), *span) for each in outcomes for span in waited(each)),
    )
