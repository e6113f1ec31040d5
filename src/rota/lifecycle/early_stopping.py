"""Decides which trials are behind the others, and whether stopping one would still save any training."""

import bisect
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from rota.spec.sweeps import EarlyStopping

Rung = float | Literal["passed"] | None
"""A trial has its loss at a rung, None if that was not finite, or `passed` if the rung has no point."""

_LENGTH_PARAM = re.compile("epoch|step|iter|round", re.IGNORECASE)
_REPORTS_THAT_SHOW_TRAINING = 2


class Reach(NamedTuple):
    """A trial's curve ends at this step, and has this many points."""

    step: float
    points: int


class Ladder:
    """Applies asynchronous successive halving: at each rung, only the best trials so far go on."""

    def __init__(self, rule: EarlyStopping, earlier: Iterable[Sequence[Rung]]) -> None:
        self._rule = rule
        self._losses: dict[int, list[float]] = {}
        for rungs in earlier:
            for rung, loss in enumerate(rungs):
                if not isinstance(loss, str):
                    self._enter(rung, loss)

    def climb(self, rungs: list[Rung], curve: Iterable[tuple[float, float]]) -> float | None:
        """Adds to `rungs` from a trial's steps and losses. Returns the step at which it fell behind.

        The trial climbs no further than that, or it could stop trials that beat it earlier.
        """
        due = self._step_of(len(rungs))
        for step, loss in curve:
            if due <= step < math.inf:
                # One point is compared once, or a first one at step 500 would have to win six times.
                while (due := self._step_of(len(rungs) + 1)) <= step:
                    rungs.append("passed")
                rungs.append(finite := loss if math.isfinite(loss) else None)
                if not self._enter(len(rungs) - 1, finite):
                    return step
        return None

    def _step_of(self, rung: int) -> int:
        return int(self._rule.min_steps * self._rule.reduction**rung)

    def _enter(self, rung: int, loss: float | None) -> bool:
        losses = self._losses.setdefault(rung, [])
        bisect.insort(losses, math.inf if loss is None else loss)
        return loss is not None and loss <= losses[max(len(losses) // self._rule.reduction - 1, 0)]


class Lengths:
    """Learns from a sweep's trials how long their training is.

    No script says that a point is its last, and a trial that is stopped after its last loses its model.
    """

    def __init__(self) -> None:
        self._furthest = Reach(-math.inf, 0)
        self._last_steps: set[float] = set()
        self._whole_counts: set[int] = set()

    def add(self, reach: Reach, *, is_whole: bool) -> None:
        self._furthest = Reach(max(self._furthest.step, reach.step), max(self._furthest.points, reach.points))
        if is_whole:
            self._last_steps.add(reach.step)
            self._whole_counts.add(reach.points)

    def has_more_to_do(self, reach: Reach, params: Mapping[str, Any], later_reports: int) -> bool:
        """`later_reports` counts the times that the trial has added points since it fell behind."""
        own_lengths = [value for name, value in params.items() if _LENGTH_PARAM.search(name)]
        if any(each in own_lengths for each in (reach.step, reach.step + 1, reach.points)):
            return False
        if reach.step in self._last_steps or reach.points in self._whole_counts:
            return False
        is_overtaken = reach.step < self._furthest.step and reach.points < self._furthest.points
        return is_overtaken or later_reports >= _REPORTS_THAT_SHOW_TRAINING
