"""Delays the next search for victims after a long search has found none."""

import math
from weakref import WeakKeyDictionary

from rota.scheduler.requests import Shape

SAMPLE = 192
"""On a large cluster, a search looks at the likeliest nodes and at a rotating sample of this many."""
_BETWEEN_SAMPLES = 1.0
_MIN_PAUSE, _MAX_PAUSE = 30.0, 600.0


class SearchBackoff:
    def __init__(self) -> None:
        self.paused_until: dict[Shape, float] = {}
        """No search is made for a shape until its time here."""
        self._failures: WeakKeyDictionary[Shape, int] = WeakKeyDictionary()

    def wake(self, now: float) -> None:
        self.paused_until = {shape: until for shape, until in self.paused_until.items() if until > now}

    def is_between_samples(self, shape: Shape, now: float) -> bool:
        """Returns whether the shape's pause is only the short one before the next sample."""
        return self.paused_until.get(shape, math.inf) <= now + _BETWEEN_SAMPLES

    def next_sample(self, shape: Shape) -> int:
        return self._failures.get(shape, 0)

    def succeed(self, shape: Shape) -> None:
        self._failures.pop(shape, None)

    def fail(self, shape: Shape, nodes: int, now: float) -> None:
        """Pauses the search. The pause doubles each time that all its `nodes` have been sampled."""
        failures = self._failures[shape] = self.next_sample(shape) + 1
        rounds, into_round = divmod(failures, max(math.ceil(nodes / SAMPLE), 1))
        rest = min(_MIN_PAUSE * 2 ** min(rounds - 1, 8), _MAX_PAUSE)
        self.paused_until[shape] = now + (_BETWEEN_SAMPLES if into_round else rest)
