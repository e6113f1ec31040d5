"""Adds up how long jobs and GPUs have been seen idle. Whatever was not measured counts as use."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from rota.backends.capabilities import Sample
from rota.lifecycle.model import Job, RunKey

_BUSY_CPUS = 0.2
_BUSY_PERCENT = 5

Key = TypeVar("Key", bound=Hashable)


@dataclass
class IdlePeriod:
    began: float
    signature: object
    has_warned: bool = False


class IdlePeriods(Generic[Key]):
    """Counts on the monotonic clock, which neither a suspend nor a step of the wall clock moves."""

    def __init__(self, max_gap: float) -> None:
        self._max_gap = max_gap
        self._open: dict[Key, IdlePeriod] = {}
        self._at = 0.0

    def update(self, signatures: Mapping[Key, object], now: float) -> dict[Key, IdlePeriod]:
        """Returns the open periods. One lasts while its key is in every update, with the same signature."""
        before = self._open if now - self._at <= self._max_gap else {}
        self._at, self._open = now, {}
        for key, signature in signatures.items():
            known = before.get(key)
            self._open[key] = known if known and known.signature == signature else IdlePeriod(now, signature)
        return self._open


def has_idle_gpus(sample: Sample) -> bool:
    return sample.busiest_gpu is not None and sample.busiest_gpu < _BUSY_PERCENT


def is_at_work(job: Job, samples: Mapping[RunKey, Sample]) -> bool:
    own = filter(None, (samples.get(job.key_of(task)) for task in job.tasks))
    return any(s.cpu >= _BUSY_CPUS or s.is_active or (s.busiest_gpu or 0) >= _BUSY_PERCENT for s in own)


def what_is_unknown(job: Job, samples: Mapping[RunKey, Sample]) -> str | None:
    """Names something that could not be measured, and so may be busy."""
    for task in (each for each in job.tasks if each.is_live):
        sample = samples.get(job.key_of(task))
        # A task that has a reason is held up, as by a log that cannot be copied.
        if sample is None or sample.is_active is None or task.reason:
            return f"what {task.name} uses"
        if job.spec.roles[task.role].resources.gpu and sample.busiest_gpu is None:
            return f"the GPUs of {task.name}"
    return None
