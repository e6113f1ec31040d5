"""Which nodes a task may use, whatever room they have."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple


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
    """By whole words: `A100` is an `NVIDIA-A100-SXM4-80GB`, and `A10` is not."""
    return set(_words(asked)) <= set(_words(product))


def _words(name: str) -> list[str]:
    return re.split(r"[\s_-]+", name.lower())
