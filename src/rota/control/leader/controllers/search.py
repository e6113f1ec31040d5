"""Chooses the params of a sweep's trials with Optuna. It is imported only for a search that is not a grid."""

import zlib
from collections.abc import Mapping
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from rota.spec.sweeps import Space, Sweep

optuna.logging.set_verbosity(optuna.logging.ERROR)


class Search:
    """A choice follows from the seed, the trial's number and, for TPE, the results that it has been told."""

    def __init__(self, plan: Sweep) -> None:
        self._plan, self._study = plan, optuna.create_study()
        self._distributions = {name: _distribution(space) for name, space in plan.params.items()}
        self._asked: dict[int, optuna.Trial] = {}

    def ask(self, number: int) -> dict[str, Any]:
        seed = zlib.crc32(f"{self._plan.seed} {number}".encode())
        if self._plan.search == "random":
            study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
            drawn = study.ask(self._distributions).params
        else:
            # Trials that are still open count as poor, so that parallel ones do not crowd one spot.
            self._study.sampler = optuna.samplers.TPESampler(seed=seed, constant_liar=True)
            self._asked[number] = self._study.ask(self._distributions)
            drawn = self._asked[number].params
        spaces = self._plan.params
        return {name: space.at(drawn[name]) if space.count else drawn[name] for name, space in spaces.items()}

    def tell(self, number: int, params: Mapping[str, Any], loss: float | None) -> None:
        """Records a result. With no loss, the trial failed or diverged, and its params are avoided."""
        if self._plan.search != "tpe":
            return
        value = float("inf") if loss is None else loss
        if asked := self._asked.pop(number, None):
            self._study.tell(asked, value)
        else:
            drawn = {name: _drawn(space, params[name]) for name, space in self._plan.params.items()}
            trial = optuna.trial.create_trial(params=drawn, distributions=self._distributions, value=value)
            self._study.add_trial(trial)


def _distribution(space: Space) -> BaseDistribution:
    if space.values:
        return CategoricalDistribution(range(len(space.values)))
    if space.count:
        return IntDistribution(0, space.count - 1)
    if space.integer:
        return IntDistribution(int(space.min or 0), int(space.max or 0), log=space.log)
    return FloatDistribution(space.min or 0, space.max or 0, log=space.log)


def _drawn(space: Space, value: Any) -> Any:
    """Returns the value as Optuna drew it, which for lists and steps is its position."""
    if space.values:
        return space.values.index(value)
    return round((value - space.start) / space.step) if space.step else value
