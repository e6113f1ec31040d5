"""When to search for victims again, after a long search has found none."""

import math
from weakref import WeakKeyDictionary

from rota.scheduler.gangs import Shape

SAMPLE = 192
"""Nodes. On a larger cluster a search looks at the likeliest, and at this many others, which take turns."""
_BETWEEN_SAMPLES = 1.0
_SHORTEST_REST, _LONGEST_REST = 30.0, 600.0


class Searches:
    def __init__(self) -> None:
        self.resting: dict[Shape, float] = {}
        """Until when."""
        self._failures: WeakKeyDictionary[Shape, int] = WeakKeyDictionary()

    def wake(self, now: float) -> None:
        self.resting = {shape: until for shape, until in self.resting.items() if until > now}

    def goes_on(self, shape: Shape, now: float) -> bool:
        """Whether its rest is only the pause before the next sample."""
        return self.resting.get(shape, math.inf) <= now + _BETWEEN_SAMPLES

    def turn_of(self, shape: Shape) -> int:
        """Which sample of the nodes comes next."""
        return self._failures.get(shape, 0)

    def succeed(self, shape: Shape) -> None:
        self._failures.pop(shape, None)

    def fail(self, shape: Shape, nodes: int, now: float) -> None:
        """The rest doubles each time that all its `nodes` have had their turn."""
        failures = self._failures[shape] = self.turn_of(shape) + 1
        rounds, into_round = divmod(failures, max(math.ceil(nodes / SAMPLE), 1))
        rest = min(_SHORTEST_REST * 2 ** min(rounds - 1, 8), _LONGEST_REST)
        self.resting[shape] = now + (_BETWEEN_SAMPLES if into_round else rest)
