"""Which nodes a task may use, whatever room they have."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

_LONGEST_RUN = 6


class Taint(NamedTuple):
    key: str
    value: str = ""
    effect: str = "NoSchedule"


class Tolerance(NamedTuple):
    """None matches anything."""

    key: str | None
    value: str | None = None
    effect: str | None = None

    def covers(self, taint: Taint) -> bool:
        return all(own is None or own == its for own, its in zip(self, taint, strict=True))


@dataclass(frozen=True)
class Constraints:
    labels: tuple[tuple[str, str], ...] = ()
    gpu_models: tuple[str, ...] = ()
    tolerances: tuple[Tolerance, ...] = ()
    together: str | None = None
    """A label that the nodes of all the job's tasks must have one value of."""
    own_nodes_of: str | None = None
    """The job's queue, if that has nodes of its own."""
    barred: frozenset[str] = frozenset()
    """GPU models, as nodes name them, of which the job's queue or user may have no more."""


@lru_cache(maxsize=4096)
def is_model(asked: str, product: str) -> bool:
    """By whole words: `A100` is an `NVIDIA-A100-SXM4-80GB`, and `A10` is not.

    Neighbours may be written as one word, as in `1080ti` for a `GTX-1080-Ti`.
    """
    words = _words(product)
    runs = (words[at : at + length] for at in range(len(words)) for length in range(1, _LONGEST_RUN + 1))
    return set(_words(asked)) <= set(map("".join, runs))


def _words(name: str) -> list[str]:
    return re.split(r"[\s_-]+", name.lower())
