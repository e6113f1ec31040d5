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
    """A field that is None matches anything."""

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
    """The nodes of all the job's tasks must have the same value of this label."""
    own_nodes_of: str | None = None
    """The job's queue is named here if it has nodes of its own."""
    barred: frozenset[str] = frozenset()
    """The job's queue or user may have no more of these GPU models, named as nodes name them."""


@lru_cache(maxsize=4096)
def is_model(asked: str, product: str) -> bool:
    """Matches a GPU model by whole words: `A100` is an `NVIDIA-A100-SXM4-80GB`, and `A10` is not.

    Adjacent words may be written as one, as in `1080ti` for a `GTX-1080-Ti`.
    """
    words = _words(product)
    runs = (words[at : at + length] for at in range(len(words)) for length in range(1, _LONGEST_RUN + 1))
    return set(_words(asked)) <= set(map("".join, runs))


def _words(name: str) -> list[str]:
    return re.split(r"[\s_-]+", name.lower())
