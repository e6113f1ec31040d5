"""The mix of recent GPU requests, and how much of a node's free GPUs such requests could use.

The first measure is that of Weng et al., "Beware of Fragmentation", USENIX ATC 2023.
"""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from rota.scheduler.constraints import is_model
from rota.scheduler.resources import WHOLE, Need, Room

if TYPE_CHECKING:
    import numpy as np

    Vector = np.typing.NDArray[np.float64]

WINDOW = 5000
_MOST_SHAPES = 96
_DRIFT = 0.05
"""The part of the weights that must have moved for the nodes to be scored anew."""
_FILLED = 0.1
"""The weight of the second measure: what copies of one request could fill, with CPUs and memory counted."""


class Demand(NamedTuple):
    cpu: int
    memory: int
    gpu: int
    gpu_models: tuple[str, ...] = ()


class Supply(NamedTuple):
    """What is free on a node."""

    cpu: int
    memory: int
    gpu_model: str
    whole: int
    parts: tuple[int, ...]
    """Of each GPU that is partly used, in rising order."""

    @classmethod
    def of(cls, room: Room) -> "Supply":
        node = room.node
        whole = room.shares.count(WHOLE) if node.numbers_gpus else room.gpu // WHOLE
        parts = sorted(left for left in room.shares if 0 < left < WHOLE) if node.numbers_gpus else []
        return cls(max(room.cpu, 0), max(room.memory, 0), node.gpu_model, whole, tuple(parts))

    def after(self, need: Need, left: int) -> "Supply":
        """With the task on GPUs that had `left` free."""
        whole, parts = self.whole - need.devices * (left == WHOLE), self.parts
        if 0 < need.gpu < WHOLE:
            rest = [*parts, left - need.gpu]
            if left < WHOLE:
                rest.remove(left)
            parts = tuple(sorted(filter(None, rest)))
        return Supply(self.cpu - need.cpu, self.memory - need.memory, self.gpu_model, whole, parts)


def demand_of(need: Need) -> Demand:
    return Demand(need.cpu, need.memory, need.gpu, need.constraints.gpu_models)


class Mix:
    def __init__(self) -> None:
        self._recent: deque[Demand] = deque(maxlen=WINDOW)
        self._unlearnt = 0
        self._valuer = Valuer({})

    def see(self, demands: Iterable[Demand]) -> None:
        for demand in demands:
            if demand.gpu:
                self._recent.append(demand)
                self._unlearnt += 1

    def valuer(self) -> "Valuer":
        """The same one for as long as the mix stays much the same."""
        if self._unlearnt * 5 > len(self._recent):
            self._unlearnt = 0
            counts: Counter[Demand] = Counter()
            for demand, count in Counter(self._recent).items():
                counts[demand._replace(cpu=_rounded(demand.cpu), memory=_rounded(demand.memory))] += count
            common = counts.most_common(_MOST_SHAPES)
            total = sum(count for _, count in common)
            weights = {demand: count / total for demand, count in common}
            known = self._valuer.weights
            if sum(max(weight - known.get(demand, 0), 0) for demand, weight in weights.items()) > _DRIFT:
                self._valuer = Valuer(weights)
        return self._valuer


class Valuer:
    def __init__(self, weights: dict[Demand, float]) -> None:
        self.weights = weights
        self._use_of_gpus = lru_cache(maxsize=20_000)(self._work_out_use_of_gpus)
        self._suits = cache(self._work_out_suits)

    def worth(self, supplies: Sequence[Supply]) -> list[float]:
        """The GPUs, in thousandths, that a request drawn from the mix could use on each node."""
        if not self.weights:
            return [0.0] * len(supplies)
        # A server with one machine and no fractions never gets here, and so never loads NumPy.
        import numpy as np

        cpu, memory, gpu, weights = self._columns
        by_gpus = np.array([self._use_of_gpus(*supply[2:]) for supply in supplies])
        free = np.array([supply[:2] for supply in supplies], dtype=float)
        room_for = np.minimum(free[:, :1] / np.maximum(cpu, 1e-3), (free[:, 1:] + 1) / (memory + 1e-3))
        copies = np.minimum(by_gpus[:, 1], np.floor(room_for))
        usable = (1 - _FILLED) * by_gpus[:, 0] * (copies > 0) + _FILLED * copies * gpu
        return list((usable @ weights).tolist())

    @cached_property
    def _columns(self) -> "Vector":
        import numpy as np

        return np.array([(*demand[:3], weight) for demand, weight in self.weights.items()]).T.copy()

    def _work_out_suits(self, model: str) -> "Vector":
        import numpy as np

        lists = (demand.gpu_models for demand in self.weights)
        return np.array([not asked or any(is_model(each, model) for each in asked) for asked in lists], float)

    def _work_out_use_of_gpus(self, model: str, whole: int, parts: tuple[int, ...]) -> "Vector":
        """For each request: what is free on the GPUs that are not too full for it, and how often it fits."""
        import numpy as np

        gpu = self._columns[2]
        lefts = np.array(parts, float)[:, None]
        slots = lefts // gpu
        usable = whole * WHOLE + (lefts * (slots > 0)).sum(0)
        copies = np.where(gpu < WHOLE, whole * (WHOLE // gpu), whole * WHOLE // gpu) + slots.sum(0)
        return np.array([usable, copies * self._suits(model)])


def _rounded(amount: int) -> int:
    """Down to four binary digits, so that requests which differ by a hair count as one."""
    dropped = max(amount.bit_length() - 4, 0)
    return amount >> dropped << dropped
