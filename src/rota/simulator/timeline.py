from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from rota.simulator.replay import Outcome
from rota.simulator.report import by_queue, gpus_of, span_of


class Timeline(NamedTuple):
    """A timeline has means over equal steps of time or, when packing, of the jobs offered."""

    length: float
    held: dict[str, list[float]]
    waiting: list[float]
    """When packing, the GPUs of the jobs that were dropped count as waiting."""


def timeline_of(outcomes: Sequence[Outcome], steps: int, *, is_packed: bool) -> Timeline:
    start, end = (0, len(outcomes)) if is_packed else span_of(outcomes)

    def held(outcome: Outcome) -> list[tuple[float, float]]:
        runs, seq = outcome.simulated.runs, outcome.simulated.request.seq
        return [(seq, end) if is_packed else (each.start, each.end) for each in runs]

    def waited(outcome: Outcome) -> list[tuple[float, float]]:
        if is_packed:
            return [(outcome.simulated.request.seq, end)] if outcome.refusal else []
        runs = outcome.simulated.runs
        since = [outcome.job.submitted_at, *(each.end for each in runs)]
        return list(zip(since, (each.start for each in runs), strict=False))

    def means(spans: Iterable[tuple[float, float, float]]) -> list[float]:
        changes = [0.0] * (steps + 2)
        for gpus, *edges in spans:
            for edge, change in zip(edges, (gpus, -gpus), strict=True):
                step, into = divmod((edge - start) / ((end - start) or 1) * steps, 1)
                changes[int(step)] += change * (1 - into)
                changes[int(step) + 1] += change * into
        return [max(round(level, 6), 0) for level in accumulate(changes[:steps])]

    by_name = {
        queue: means((gpus_of(each), *span) for each in own for span in held(each))
        for queue, own in by_queue(outcomes).items()
    }
    waiting = means((gpus_of(each), *span) for each in outcomes for span in waited(each))
    return Timeline(end - start, by_name, waiting)
