"""Adds up how long jobs and GPUs have been seen idle. Whatever was not measured counts as use."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from rota.backends.protocol import Sample
from rota.lifecycle.model import Job, RunKey, Task

_BUSY_CPUS = 0.2
_BUSY_PERCENT = 5

Key = TypeVar("Key", bound=Hashable)


@dataclass
class Stretch:
    began: float
    mark: object
    is_told: bool = False


class Stretches(Generic[Key]):
    """Counts on the monotonic clock, which neither a suspend nor a step of the wall clock moves."""

    def __init__(self, longest_gap: float) -> None:
        self._longest_gap = longest_gap
        self._open: dict[Key, Stretch] = {}
        self._at = 0.0

    def see(self, marks: Mapping[Key, object], now: float) -> dict[Key, Stretch]:
        """A stretch lasts for as long as its key comes at every turn, with the same mark."""
        before = self._open if now - self._at <= self._longest_gap else {}
        self._at, self._open = now, {}
        for key, mark in marks.items():
            known = before.get(key)
            self._open[key] = known if known and known.mark == mark else Stretch(now, mark)
        return self._open


def has_idle_gpus(sample: Sample) -> bool:
    return sample.busiest_gpu is not None and sample.busiest_gpu < _BUSY_PERCENT


def is_at_work(job: Job, samples: Mapping[RunKey, Sample]) -> bool:
    own = (samples.get(job.key_of(task)) for task in job.tasks)
    return any(
        each.cpu >= _BUSY_CPUS or each.is_active or (each.busiest_gpu or 0) >= _BUSY_PERCENT
        for each in own
        if each
    )


def what_is_unknown(job: Job, samples: Mapping[RunKey, Sample]) -> str | None:
    """Names something that may be at work unseen."""
    unknown = (_unknown_of(job, task, samples.get(job.key_of(task))) for task in job.tasks if task.is_live)
    return next(filter(None, unknown), None)


def _unknown_of(job: Job, task: Task, sample: Sample | None) -> str | None:
    # A task that has a reason is held up, as by a log that cannot be copied.
    if sample is None or sample.is_active is None or task.reason:
        return f"what {task.name} uses"
    if job.spec.roles[task.role].resources.gpu and sample.busiest_gpu is None:
        return f"the GPUs of {task.name}"
    return None
