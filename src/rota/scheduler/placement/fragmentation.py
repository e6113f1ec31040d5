"""Learns the mix of recent GPU requests, and scores how much of a node's free GPUs they could use.

The first measure is that of Weng et al., "Beware of Fragmentation", USENIX ATC 2023.
"""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from rota.scheduler.constraints import is_model
from rota.scheduler.resources import WHOLE, NodeState, ResourceRequest

if TYPE_CHECKING:
    import numpy as np

    Vector = np.typing.NDArray[np.float64]

WINDOW = 5000
_MAX_SHAPES = 96
_DRIFT = 0.05
"""The nodes are scored again once this part of the weights has moved."""
_FILLED = 0.1
"""The second measure has this weight. It is what copies of one request could fill, with CPUs and memory."""


class Demand(NamedTuple):
    cpu: int
    memory: int
    gpu: int
    gpu_models: tuple[str, ...] = ()


class Supply(NamedTuple):
    cpu: int
    memory: int
    gpu_model: str
    whole: int
    parts: tuple[int, ...]
    """Each GPU that is partly used has its free part here, in rising order."""

    @classmethod
    def of(cls, node_state: NodeState) -> "Supply":
        node = node_state.node
        whole = node_state.shares.count(WHOLE) if node.numbers_gpus else node_state.gpu // WHOLE
        parts = sorted(left for left in node_state.shares if 0 < left < WHOLE) if node.numbers_gpus else []
        return cls(max(node_state.cpu, 0), max(node_state.memory, 0), node.gpu_model, whole, tuple(parts))

    def after(self, need: ResourceRequest, left: int) -> "Supply":
        """Returns the supply after the task is placed on GPUs that had `left` free."""
        whole, parts = self.whole - (need.devices if left == WHOLE else 0), self.parts
        if 0 < need.gpu < WHOLE:
            rest = [*parts, left - need.gpu]
            if left < WHOLE:
                rest.remove(left)
            parts = tuple(sorted(filter(None, rest)))
        return Supply(self.cpu - need.cpu, self.memory - need.memory, self.gpu_model, whole, parts)


def demand_of(need: ResourceRequest) -> Demand:
    return Demand(need.cpu, need.memory, need.gpu, need.constraints.gpu_models)


class RequestMix:
    def __init__(self) -> None:
        self._recent: deque[Demand] = deque(maxlen=WINDOW)
        self._unseen = 0
        self._scorer = Scorer({})

    def see(self, demands: Iterable[Demand]) -> None:
        for demand in demands:
            if demand.gpu:
                self._recent.append(demand)
                self._unseen += 1

    def scorer(self) -> "Scorer":
        """Returns the same scorer for as long as the mix stays much the same."""
        if self._unseen * 5 > len(self._recent):
            self._unseen = 0
            counts: Counter[Demand] = Counter()
            for demand, count in Counter(self._recent).items():
                counts[demand._replace(cpu=_rounded(demand.cpu), memory=_rounded(demand.memory))] += count
            common = counts.most_common(_MAX_SHAPES)
            total = sum(count for _, count in common)
            weights = {demand: count / total for demand, count in common}
            known = self._scorer.weights
            if sum(max(weight - known.get(demand, 0), 0) for demand, weight in weights.items()) > _DRIFT:
                self._scorer = Scorer(weights)
        return self._scorer


class Scorer:
    def __init__(self, weights: dict[Demand, float]) -> None:
        self.weights = weights
        self._use_of_gpus = lru_cache(maxsize=20_000)(self._compute_use_of_gpus)
        self._suits = cache(self._compute_suits)

    def usable_gpus(self, supplies: Sequence[Supply]) -> list[float]:
        """Returns the GPUs, in thousandths, that a request drawn from the mix could use on each node."""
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

    def _compute_suits(self, model: str) -> "Vector":
        import numpy as np

        lists = (demand.gpu_models for demand in self.weights)
        return np.array([not asked or any(is_model(each, model) for each in asked) for asked in lists], float)

    def _compute_use_of_gpus(self, model: str, whole: int, parts: tuple[int, ...]) -> "Vector":
        """Returns, for each request, what is free on the GPUs that it fits, and how many copies fit."""
        import numpy as np

        gpu = self._columns[2]
        lefts = np.array(parts, float)[:, None]
        slots = lefts // gpu
        usable = whole * WHOLE + (lefts * (slots > 0)).sum(0)
        copies = np.where(gpu < WHOLE, whole * (WHOLE // gpu), whole * WHOLE // gpu) + slots.sum(0)
        return np.array([usable, copies * self._suits(model)])


def _rounded(amount: int) -> int:
    """Rounds down to four binary digits, so that nearly equal requests count as one."""
    dropped = max(amount.bit_length() - 4, 0)
    return amount >> dropped << dropped
